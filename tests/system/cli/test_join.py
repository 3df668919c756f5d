"""`corering run --join`: commands in the session of a collector that is already running."""

import json
import os

import pytest
from harness import CORERING, corering, events, info, need_tool, program
from mpi_jobs import Mpi
from sampling import need_perf_events

TWO_PROGRAMS = f"{program('stress')} 1 5; {program('stress')} 1 5"


def join(session, *words, **options):
    return session.run(CORERING, "run", "--join", *words, cwd=session.folder, **options)


def jobs(session):
    return json.loads(corering("report", session.trace, "--json").stdout)["jobs"]


def test_each_command_is_a_job_that_can_be_read_at_once(session):
    session.start("output: {flush_interval: 60s}")
    join(session, "--", "sh", "-c", TWO_PROGRAMS)
    assert (info(session.trace)["processes"], len(jobs(session))) == (2, 1)
    assert join(session, "--", "sh", "-c", f"{TWO_PROGRAMS}; exit 7", status=7).stderr == ""
    assert (info(session.trace)["processes"], len(jobs(session))) == (4, 2)
    assert "not closed" not in corering("report", session.trace, "--job", "last").stdout
    assert session.collector.poll() is None


def test_adapters_need_no_ld_preload(session):
    session.start()
    corering("run", "--join", "-s", session.name, "--trace", "io", "--", "cat", __file__)
    assert "read" in {event["name"] for event in events(session.trace)}


def test_samples_go_to_the_running_collectors_trace(session):
    session.start()
    result = join(session, "--trace", "cpu", "--", "sh", "-c",
                  "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done", status=None)
    if result.returncode and "--trace cpu: " in result.stderr:
        pytest.skip(f"needs a kernel that allows sampling: {result.stderr}")
    assert json.loads(corering("report", session.trace, "--json").stdout)["functions"]


def test_the_ranks_of_a_launch_are_one_job(session):
    need_tool("mpirun.mpich")
    session.start()
    session.run("mpirun.mpich", "-n", 2, CORERING, "run", "--join", "--", program("stress"), 1, 5)
    join(session, "--", "mpirun.mpich", "-n", 2, program("stress"), 1, 5)
    assert len(jobs(session)) == 2
    assert len({(event["pid"], event["rank"]) for event in events(session.trace)}) == 4


@pytest.mark.parametrize("adapters", ["cpu", "auto"])
def test_what_only_the_sampler_sees_belongs_to_its_run_or_launch(session, adapters):
    need_perf_events()
    mpi = Mpi("openmpi", session.folder)
    mpi.env.update(session.env)
    joined = [CORERING, "run", "--join", "--trace", adapters, "--"]
    session.start()
    session.run(*joined, "sh", "-c", f"{TWO_PROGRAMS}; sleep 0.01; true")
    for _ in range(2):
        mpi.launch("-n", 2, *joined, "sh", "-c", "sleep 0.01; true")
    mpi.run(*joined, *mpi.launcher, "-n", 2, mpi.program("ring"), 4)
    listed = json.loads(corering("jobs", session.trace, "--json").stdout)
    assert len(listed) == 4 and listed[-1]["command"] == "ring"
    assert [job["id"] for job in jobs(session)] == [job["id"] for job in listed]


@pytest.mark.parametrize("was_killed", [False, True])
def test_without_a_collector_the_command_is_not_run(session, was_killed):
    if was_killed:
        session.start()
        session.kill()
    said = join(session, "--", "touch", "ran", status=1).stderr
    assert f'no collector is running for session "{session.name}"' in said
    assert "ran" not in os.listdir(session.folder)


def test_options_for_a_collector_of_its_own_are_refused(session):
    assert "running collector" in join(session, "-o", "new", "--", "true", status=2).stderr
    assert "needs --join" in corering("run", "-s", "some", "--", "true", status=2).stderr
