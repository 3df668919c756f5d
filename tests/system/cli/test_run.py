"""`corering run`: the command is left alone, and nothing is left behind."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from core import Stress, assert_exactly_once, outline, verify
from harness import BUILD, CORERING, corering, events, info, program, wait_until


def run_in(session, *command, **options):
    return corering("run", "-o", session.trace, "--", *command, **options)


def segment_of(trace):
    return Path(f"/dev/shm/corering-{os.geteuid()}-{info(trace)['streams'][0]['session']}")


def collector_pid(trace):
    status = corering("ctl", trace, "status", status=None).stdout
    found = re.search(r"running, pid (\d+)", status)
    return found and int(found[1])


def test_input_output_and_status_are_the_commands(session):
    result = run_in(session, "sh", "-c", "cat; ls /proc/$$/fd; exit 7", input="hello\n", status=7)
    assert result.stdout.split() == ["hello", "0", "1", "2"]
    assert info(session.trace)["complete"] and not segment_of(session.trace).exists()


def test_the_example_computes_the_same_with_and_without_tracing(session):
    heat = [BUILD / "examples/heat", 3, 33]
    output = run_in(session, *heat).stdout
    assert output == session.run(*heat).stdout and output.startswith("centre 25.0000")
    sweeps = int(output.split()[3])
    assert [event["value"] for event in events(session.trace, "--name", "sweep")] == list(
        range(1, sweeps + 1))
    assert len(events(session.trace, "--name", "relax")) == 3 * 2 * 2 * sweeps


def test_signals_are_not_blocked_or_ignored_for_the_command(session):
    masks = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert run_in(session, *masks).stdout == session.run(*masks).stdout


def test_failures_leave_the_folder_free(session):
    assert "not found" in run_in(session, "no-such-program", status=127).stderr
    bad = session.config("rings: {sise: 1M}")
    assert "sise" in corering("run", "-c", bad, "-o", session.trace, "true", status=2).stderr
    corering("run", "-o", session.trace, status=2)
    run_in(session, "true")
    assert "another job's trace" in run_in(session, "true", status=1).stderr


def test_the_configs_folder_is_used(session):
    config = session.config("output: {directory: 'from config'}")
    corering("run", "-c", config, "--", program("stress"), 1, 8, cwd=session.folder)
    assert_exactly_once(session.folder / "from config", 8)


def start_job(session, trace=None):
    trace = trace or session.trace
    job = session.spawn(CORERING, "run", "-o", trace, "-c",
                        session.config("rings: {wait_timeout: 1m}"),
                        "--", program("stress"), 2, 0, 10, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE, start_new_session=True)
    wait_until(lambda: "counter" in corering("print", trace, status=None).stdout,
               "the job's events")
    return job


@pytest.mark.parametrize("target", ["run", "group", "group and collector"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_signals_end_the_command_and_leave_a_complete_trace(session, target, number):
    job = start_job(session)
    if target == "group and collector":
        os.kill(collector_pid(session.trace), number)
    (os.kill if target == "run" else os.killpg)(job.pid, number)
    assert job.wait(60) == 128 + number
    assert info(session.trace)["complete"] and not segment_of(session.trace).exists()
    assert all(tally.recorded == tally.next for tally in verify(session.trace).values())


def test_sigkill_to_the_group_leaves_a_complete_trace(session):
    job = start_job(session)
    os.killpg(job.pid, signal.SIGKILL)
    wait_until(lambda: not segment_of(session.trace).exists(), "the collector to finish")
    assert info(session.trace)["complete"]


def test_a_killed_collector_is_replaced(session):
    job = start_job(session)
    first = collector_pid(session.trace)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: collector_pid(session.trace) not in (None, first), "another collector")
    os.kill(collector_pid(session.trace), signal.SIGKILL)
    assert_exactly_once(session.trace, int(job.communicate()[0]))
    assert not segment_of(session.trace).exists()


def test_two_jobs_never_mix(session):
    traces = [session.folder / name for name in "ab"]
    jobs = [start_job(session, trace) for trace in traces]
    for trace, job in zip(traces, jobs):
        assert_exactly_once(trace, int(job.communicate()[0]))


def test_programs_left_running_are_traced_to_their_end(session):
    run_in(session, program("awkward"), "becomes_daemon")
    wait_until(lambda: info(session.trace)["complete"], "the trace to close")
    assert outline(events(session.trace)) == ["mark before", "mark after"]
    wait_until(lambda: not segment_of(session.trace).exists(), "the segment to go")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["run", "group"])
def test_a_signal_reaches_the_command_once(session, send):
    count = ("import os, signal, sys; r, w = os.pipe2(os.O_NONBLOCK); signal.set_wakeup_fd(w);"
             "signal.signal(signal.SIGUSR1, lambda *_: print('got', flush=True));"
             "print('up', flush=True); sys.stdin.read(); print(len(os.read(r, 99)))")
    job = session.spawn(CORERING, "run", "-o", session.trace, "--", sys.executable, "-c", count,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    job.stdout.readline()
    for _ in range(2):
        time.sleep(0.5)
        send(job.pid, signal.SIGUSR1)
        job.stdout.readline()
    time.sleep(0.5)
    assert job.communicate()[0].split()[-1] == "2"


def test_a_crash_is_named_and_an_interrupt_is_passed_up(session):
    assert "Segmentation" in run_in(session, program("awkward"), "crashes", status=139).stderr
    corering("run", "-o", session.folder / "other", "sh", "-c", "kill -INT $$",
             status=-signal.SIGINT, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def test_closed_standard_descriptors_do_no_harm(session):
    session.run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", CORERING, "run", "-o", session.trace, "--",
                program("stress"), 1, 800)
    assert_exactly_once(session.trace, 800)


def test_a_child_that_execs_after_the_command_has_ended(session):
    job = session.spawn(CORERING, "run", "-o", session.trace, "--", program("awkward"),
                        "leaves_child_to_exec", stdin=subprocess.PIPE)
    assert job.wait(60) == 0 and not info(session.trace)["complete"]
    job.stdin.close()
    wait_until(lambda: not segment_of(session.trace).exists(), "the segment to go")
    assert sorted(outline(events(session.trace))) == ["begin execs", "counter pid", "end execs!",
                                                      "mark before"]


def test_a_job_that_is_suspended_with_its_collector_drops_nothing(session):
    """As by a batch system, for longer than wait_timeout, and while threads wait for room."""
    session.start("rings: {size: 4KiB, wait_timeout: 1500ms}")
    stress = Stress(session, 2, 0)
    wait_until(lambda: stress.total() > 1000, "events")
    session.collector.send_signal(signal.SIGSTOP)
    time.sleep(0.05)
    stress.process.send_signal(signal.SIGSTOP)
    time.sleep(2)
    stress.process.send_signal(signal.SIGCONT)
    time.sleep(0.05)
    session.collector.send_signal(signal.SIGCONT)
    emitted = stress.finish()
    session.stop()
    assert_exactly_once(session.trace, emitted)
    assert info(session.trace)["waits"] > 0
