"""Jobs under a real Slurm. .ci/slurm.step runs this in namespaces of its own."""

import itertools
import json
import os
import pty
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import CORERING, corering, events, info, need_tool, run, wait_until
from mpi_jobs import Mpi, match
from mpi_jobs import events as mpi_events

CORES = os.cpu_count()
FILES = {"early": 11111, "late": 22222}
CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
TmpFS={0}
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
ReturnToService=2
{1} NodeAddr=127.0.0.1
PartitionName=all Nodes=localhost Default=YES
"""
# For a rank: the cores of the collector, of the sampler and of itself.
CORES_IN_USE = f"""{CORERING} ctl status | sed -n 's/.*running, pid \\([0-9]*\\).*/\\1/p' |
    while read pid; do taskset -p $pid; done; taskset -p $$"""
UNTIL_SIGNALLED = """trap 'cat late >/dev/null; exit' TERM
    cat early >/dev/null; touch ready$SLURM_PROCID; while :; do sleep 1 & wait; done"""


@pytest.fixture(scope="module", autouse=True)
def cluster():
    for tool in "munged", "slurmctld", "slurmd", "srun":
        need_tool(tool)
    assert os.getppid() == 1, "run this through .ci/slurm.step"
    folder = Path(tempfile.mkdtemp())  # Short, for the sockets in it.
    folder.chmod(0o755)
    (folder / "key").write_bytes(os.urandom(128))
    (folder / "key").chmod(0o600)
    for name in "state", "spool":
        (folder / name).mkdir()
    for name in [name for name in os.environ if name.startswith("SLURM")]:
        del os.environ[name]
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    node = run("slurmd", "-C").stdout.splitlines()[0]
    (folder / "slurm.conf").write_text(CONFIG.format(folder, node))
    daemons = [subprocess.Popen(
        ["munged", "-F", "-f", f"--key-file={folder}/key", f"--socket={folder}/munge.socket",
         f"--pid-file={folder}/munged.pid", f"--seed-file={folder}/seed"])]
    wait_until((folder / "munge.socket").exists, "munged")
    daemons += [subprocess.Popen([daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
    wait_until(lambda: run("sinfo", "-ho", "%t", status=None).stdout == "idle\n", "the node", 30)
    yield
    for daemon in daemons:
        daemon.kill()
        daemon.wait()
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMPI_MCA_oob_tcp_if_include", "lo")
    for name, size in FILES.items():
        Path(name).write_bytes(bytes(size))
    yield
    run("scancel", "--user=root")


def submit(script, *options):
    return run("sbatch", "--parsable", "-o", "output", "--open-mode=append", *options,
               input="#!/bin/bash\n" + script).stdout.strip()


def output_of(job):
    wait_until(lambda: not run("squeue", "-hj", job).stdout, "the job to end")
    return Path("output").read_text()


@pytest.mark.parametrize("family,interface", [("openmpi", "pmix"), ("mpich", "pmi2")])
def test_srun_with_mpi(tmp_path, family, interface):
    mpi = Mpi(family, tmp_path)
    mpi.launcher = ["srun", "--overcommit", f"--mpi={interface}"]
    mpi.record(3, mpi.program("ring"), 5)
    found = mpi_events(mpi.trace)
    assert {(sent["rank"], received["rank"]) for sent, received in match(found)} == set(
        itertools.permutations(range(3), 2))
    assert info(mpi.trace)["complete"]


def test_each_profile_under_srun_has_one_folder_and_one_report(tmp_path):
    mpi = Mpi("openmpi", tmp_path)
    for folder in "profile-1", "profile-2":
        result = mpi.run("srun", "-n2", "--overcommit", "--mpi=pmix", CORERING, "profile", "--",
                         mpi.program("ring"), 5)
        assert {event["rank"] for event in events(folder, kind="send")} == {0, 1}
        heading = corering("report", folder).stdout.splitlines()[0]
        assert (result.stdout + result.stderr).count(heading) == 1
    assert len(list(tmp_path.glob("profile-*"))) == 2


@pytest.mark.parametrize("command", ["srun true", "sh -c 'srun true; srun true'"])
def test_a_profile_of_srun_itself_says_where_corering_belongs(command):
    said = run("sh", "-c", f"{CORERING} profile -- {command}").stderr
    assert said.count("corering-sampler: the tasks of srun") == 1
    assert "Put corering behind srun" in " ".join(corering("report", "profile-1").stdout.split())


def telling_cores():
    Path("cores").write_text(f"({CORES_IN_USE}) >cores.$$")
    return f"{CORERING} run --trace cpu -- sh cores"


def cores_told():
    return [tuple(int(line.split()[-1].replace(",", ""), 16)
                  for line in report.read_text().splitlines()) for report in Path().glob("cores.*")]


@pytest.mark.skipif(CORES < 2, reason="needs two cores")
@pytest.mark.parametrize("tasks,launch", [
    (2, "srun --cpu-bind=threads"), (2, "srun -n1 --exact --cpu-bind=threads"),
    (1, "srun --cpu-bind=threads"),
    (2, "mpirun.openmpi --allow-run-as-root -n 1 --bind-to hwthread"),
    (2, "mpirun.mpich -launcher fork -n 2 -bind-to hwthread"),
    (1, "mpirun.mpich -launcher fork -n 1")])
def test_collector_and_sampler_have_the_allocation_and_no_more(tasks, launch):
    said = output_of(submit(f"taskset -p $$\n{launch} {telling_cores()}", f"-n{tasks}"))
    allocation = int(re.search("mask: (.*)", said)[1].replace(",", ""), 16)
    assert bin(allocation).count("1") >= tasks
    assert cores_told(), said
    for collector, sampler, rank in cores_told():
        assert collector == sampler == allocation
        assert bin(rank).count("1") == 1 or tasks == 1


@pytest.mark.skipif(CORES < 2, reason="needs two cores")
@pytest.mark.parametrize("options", [
    "-n1 --cpu-bind=threads", "-n2 --cpu-bind=threads", "-n2 --cpu-bind=map_cpu:1,0",
    "-n1 --exclusive --cpu-bind=threads", "-n2 --exclusive --cpu-bind=rank"])
def test_they_have_the_allocation_on_a_host_without_the_batch_script(options):
    run("srun", *options.split(), "sh", "-c", telling_cores())
    ranks = sum({rank for _, _, rank in cores_told()})
    allocation = 2**CORES - 1 if "--exclusive" in options else ranks
    assert {told[:2] for told in cores_told()} == {(allocation, allocation)}


def files_read(trace):
    """The files of in_own_folder() are known by their sizes."""
    names = {size: name for name, size in FILES.items()}
    sizes = [event["args"]["bytes"] for event in events(trace, kind="end")
             if event["name"] == "read"]
    return sorted(names[size] for size in sizes if size in names)


def reading(file, folder="trace"):
    return f"{CORERING} run -o {folder} --trace io -- cat {file} >/dev/null"


def test_the_steps_of_a_job_do_not_merge():
    said = output_of(submit(f"""srun -O -n2 {reading("early")}
        srun -O -n2 {reading("late")}
        srun -O -n2 {reading("late", "second")}"""))
    assert said.count("another job's trace") == 2
    assert (files_read("trace"), files_read("second")) == (["early"] * 2, ["late"] * 2)


def test_the_tasks_of_an_array_do_not_merge():
    said = output_of(submit(f"""srun -O -n2 {reading("early", "own$SLURM_ARRAY_TASK_ID")}
        srun -O -n2 {reading("late")}""", "--array=0-1"))
    assert said.count("another job's trace") == 2
    assert files_read("own0") == files_read("own1") == ["early"] * 2
    assert files_read("trace") == ["late"] * 2


def test_runs_in_an_interactive_shell_do_not_merge_but_its_steps_are_whole():
    Path("wrapper").write_text(reading("early", "step") + "; true")
    script = f"""[ $SLURM_PROCID = 0 ] || exit 0
        {reading("early")}; {reading("late")} 2>refusal; srun --overlap -O -n2 sh wrapper"""
    terminal, other_end = pty.openpty()
    subprocess.run(["srun", "-O", "-n2", "--pty", "bash", "-c", script], check=True, timeout=60,
                   stdin=other_end, stdout=other_end)
    os.close(terminal)
    os.close(other_end)
    assert "another job's trace" in Path("refusal").read_text()
    assert (files_read("trace"), files_read("step")) == (["early"], ["early"] * 2)


def test_a_requeued_job_is_a_new_one_to_a_standing_collector(session):
    session.start()
    command = f"{CORERING} run --join -s {session.name} --trace io -- cat early >/dev/null"
    job = submit(f"srun -O -n2 {command}\nsrun -O -n2 --mpi=pmix {command}")
    output_of(job)
    run("scontrol", "requeue", job)
    time.sleep(2)  # slurmd refuses a job that starts in the second in which it last ended.
    run("scontrol", "update", f"job={job}", "StartTime=now")
    said = output_of(job)
    session.stop()
    jobs = json.loads(corering("jobs", session.trace, "--json").stdout)
    assert [job["processes"] for job in jobs] == [2] * 4, said


@pytest.mark.parametrize("ending,words", [("scancel", "CANCELLED"), ("limit", "TIME LIMIT")])
def test_a_job_that_is_ended_leaves_a_complete_trace(ending, words):
    Path("rank").write_text(UNTIL_SIGNALLED)
    job = submit(f"srun -O -n2 {CORERING} run --trace io,cpu -- sh rank", "--time=5")
    wait_until(lambda: len(list(Path().glob("ready*"))) == 2, "the ranks")
    if ending == "scancel":
        run("scancel", job)
    else:
        run("scontrol", "update", f"job={job}", "EndTime=now+1")
    assert words in output_of(job)
    assert info("trace")["complete"]
    assert files_read("trace").count("early") == 2 and "late" in files_read("trace")
