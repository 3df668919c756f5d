"""Spinning and polling are waiting, helper threads are no workers, and jobs are kept apart."""

import pytest

from harness import CORERING, COLLECTORD, corering, program, run
from mpi_jobs import Mpi
from sampling import need_perf_events
from scripting import by, report

pytestmark = pytest.mark.needs_cores


def sample(folder, how, idle_loops=""):
    need_perf_events()
    (folder / "config.yaml").write_text(
        f"rings: {{size: 64KiB}}\nsampling: {{hertz: 999, idle_loops: [{idle_loops}]}}")
    run(CORERING, "run", "-c", folder / "config.yaml", "-o", folder / "trace", "--trace", "cpu",
        "--", program("waiting"), how)
    (folder / "config.yaml").unlink()
    return next(row for row in report(folder / "trace")["workers"] if row["tid"] != row["pid"])


@pytest.mark.parametrize("how, idle_loops, part", [
    ("spin_lock", "", "spinning_ns"), ("yields", "", "polling_ns"),
    ("flag", "other, 'await_*'", "spinning_ns")])
def test_an_idle_loop_that_only_the_samples_saw_is_waiting(tmp_path, how, idle_loops, part):
    waiter = sample(tmp_path, how, idle_loops)
    # On a crowded core, a thread that yields may run too little to be sampled.
    if waiter["running_ns"] < 50e6:
        pytest.skip("other work kept the thread off its core")
    assert waiter["working_ns"] < 0.4 * waiter["running_ns"] < waiter[part]


@pytest.mark.parametrize("how", ["works", "flag"])
def test_other_loops_are_work(tmp_path, how):
    worker = sample(tmp_path, how)
    assert worker["spinning_ns"] == worker["polling_ns"] == 0 < worker["working_ns"]


@pytest.mark.parametrize("loops, message", [
    (r'"a\nb"', "expected the name of a function"),
    (", ".join(["a" * 100] * 21), "shorter than 2 KiB")])
def test_bad_idle_loops_are_refused(tmp_path, loops, message):
    (tmp_path / "config.yaml").write_text(f"sampling: {{idle_loops: [{loops}]}}")
    result = run(COLLECTORD, "-c", tmp_path / "config.yaml", "-o", tmp_path / "trace", status=None)
    assert result.returncode and "sampling.idle_loops" in result.stderr and message in result.stderr


@pytest.mark.parametrize("how, adapters", [
    ("spins", "mpi,io"), ("naps", "mpi"), ("works", "mpi"), ("naps", "mpi,cpu")])
def test_polling_is_waiting_and_work_between_polls_is_work(tmp_path, how, adapters):
    if "cpu" in adapters:
        need_perf_events()
    mpi = Mpi("openmpi", tmp_path)
    output = mpi.record(2, mpi.program("polling"), how, adapters=adapters).stdout
    polled_ns, worked_ns = map(int, output.split())
    result = report(mpi.trace)
    poller = by("label", result["workers"])["rank 0"]

    assert result["efficiency"]["workers"] == 2 and len(result["jobs"]) == 1
    if "cpu" in adapters:
        assert poller["working_ns"] < 0.4 * polled_ns
    else:
        # Without a sampler, time off the core before and after the polls counts as work.
        assert poller["polling_ns"] == pytest.approx(polled_ns - worked_ns, abs=0.3 * polled_ns)
    if how != "works":
        wait = result["late_senders"][0]
        assert wait["late"]["rank"] == 1 and wait["wait_ns"] > 0.5 * polled_ns
    if "io" in adapters:
        helpers = [row for row in result["workers"] if not row["is_worker"]]
        assert helpers and all(row["working_ns"] == 0 < row["unknown_ns"] for row in helpers)
        assert "--trace cpu" in result["unknown"]["workers"][0]


def workers_by_job(trace):
    result = report(trace)
    assert (result["efficiency"] is None) == (len(result["jobs"]) > 1)
    assert len({job["id"] for job in result["jobs"]}) == len(result["jobs"])
    return [job["efficiency"]["workers"] for job in result["jobs"]]


def test_unrelated_processes_are_jobs_unless_they_share_a_name(session):
    session.start()
    for name in "", "a", "b", "a", "":
        session.run(program("family"), 0, env={**session.env, "CORERING_JOB": name})
    session.stop()
    assert workers_by_job(session.trace) == [1, 2, 1, 1]

    jobs = report(session.trace)["jobs"]
    assert {job["command"] for job in jobs} == {"family"}
    assert all(job["efficiency"]["parallel_efficiency"] > 0.99 for job in jobs[2:])
    later = report(session.trace, "--from", f"{jobs[2]['from_ns']}ns")["jobs"]
    assert later[-1]["id"] == jobs[-1]["id"]
    assert jobs[3]["id"] in corering("report", session.trace).stdout.split("of each job")[1]


@pytest.mark.parametrize("pmix", [{}, {"PMIX_NAMESPACE": "slurm.pmix.7.0"}])
def test_commands_in_an_interactive_slurm_shell_are_jobs_and_a_step_is_one(session, pmix):
    step = {**session.env, "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4",
            **pmix}
    requeued, shell = {**step, "SLURM_RESTART_COUNT": "1"}, {**step, "SLURM_PTY_PORT": "4000"}
    session.start()
    for env in step, step, requeued, requeued, shell, shell:
        session.run(program("family"), 0, env=env)
    session.stop()
    assert workers_by_job(session.trace) == [2, 2, 1, 1]


def test_a_process_and_its_descendants_are_one_job(session):
    session.start()
    for generations in 2, 1:
        session.run(program("family"), generations)
    session.stop()
    assert workers_by_job(session.trace) == [3, 2]


def test_all_that_a_run_starts_is_one_job(tmp_path):
    run(CORERING, "run", "-o", tmp_path / "trace", "--", "sh", "-c", '"$0" 0; "$0" 1',
        program("family"))
    assert workers_by_job(tmp_path / "trace") == [3]
