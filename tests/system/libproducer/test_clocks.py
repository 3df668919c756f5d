"""Clocks that cannot be believed: cores that disagree, and time that passes in a suspension."""

import os
import signal
import time
from pathlib import Path

import pytest

from core import PATHS, Script, Stress, assert_exactly_once
from harness import CORERING, assert_balanced, events, info, need_root, program, run, wait_until

HOPS = 50
two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@two_cores
@pytest.mark.parametrize("extra", PATHS.values(), ids=list(PATHS))
@pytest.mark.parametrize("skew_ms", [0, -500, 500, 30000])
def test_threads_keep_their_order_when_cores_disagree(session, extra, skew_ms):
    session.env.update(extra)
    found = session.record(program("skewed"), skew_ms * 1000000, HOPS,
                           config="rings: {size: 4KiB, clock: monotonic, wait_timeout: 60s}")
    totals = info(session.trace)
    assert_balanced(found)
    assert [totals[key] for key in ("events", "dropped", "truncated_spans", "unmatched_ends",
                                    "threads")] == [4 * 3 * HOPS, 0, 0, 0, 4]
    for tid in {event["tid"] for event in found if event["name"] == "hop"}:
        own = [event for event in found if event["tid"] == tid and event["kind"] != "wait"]
        assert [event["kind"] for event in own] == ["begin", "counter", "end"] * HOPS
        assert [event["value"] for event in own[1::3]] == list(range(HOPS))
    times = [event["time_ns"] for event in found]
    assert times == sorted(times)
    assert ["clocks disagree" in notice for notice in totals["notices"]] == [True] * bool(skew_ms)


def test_a_counter_that_the_kernel_stops_trusting(session):
    need_root("hide the clock source")
    real = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    source = session.folder / "source"
    source.write_text(real.read_text())
    session.start("rings: {size: 256KiB, wait_timeout: 60s}\noutput: {flush_interval: 20ms}",
                  wrapper=["unshare", "--mount", "sh", "-c",
                           f'mount --bind "$0" {real} && exec "$@"', source])
    if info(session.trace)["streams"][0]["clock"] == "monotonic":
        pytest.skip("needs a counter that the kernel trusts")
    stress = Stress(session)
    session.ctl("flush")
    session.ctl("flush")
    source.write_text("hpet\n")
    wait_until(lambda: "no longer trusts" in session.log.read_text(), "the message")
    goal = stress.total() + 50000
    wait_until(lambda: stress.total() > goal, "the program to go on")
    emitted = stress.finish()
    session.stop()
    assert_exactly_once(session.trace, emitted)
    assert len(info(session.trace)["notices"]) == 1


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_time_namespaces_do_not_move_events(session, clock):
    def shifted(seconds):
        return ["unshare", "--time", "--fork", f"--monotonic={seconds}"]

    need_root("make time namespaces")
    if not Path("/proc/self/timens_offsets").exists():
        pytest.skip("needs a kernel with time namespaces")
    began = time.time_ns()
    run(*shifted(500), CORERING, "run", "-o", session.trace, "-c",
        session.config(f"rings: {{size: 64KiB, clock: {clock}}}"), "--", "sh", "-c",
        'for prefix in "$1" "$2" ""; do $prefix "$0" one_event; done', program("awkward"),
        " ".join(shifted(9000)), " ".join(shifted(-5)))
    times = [event["time_ns"] for event in events(session.trace)]
    assert len(times) == 3 and 0 < times[0] < times[1] < times[2] < time.time_ns() - began


def halt(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def is_waiting(process):
    return "(sleeping)" in Path(f"/proc/{process.pid}/status").read_text()


@two_cores
def test_a_wait_that_begins_after_a_suspension_starts_with_time_left(session):
    """The thread wakes on another core, fills that ring too, and so waits anew."""
    first, second = sorted(os.sched_getaffinity(0))[:2]
    session.start("rings: {size: 4KiB, wait_timeout: 1500ms}")
    script = Script(session).do(f"pin {first}", "count 1 n")
    halt(session.collector)
    print("count 1999 n", file=script.process.stdin, flush=True)
    wait_until(lambda: is_waiting(script.process), "the ring to fill")
    halt(script.process)
    time.sleep(1.6)
    run("taskset", "-pc", second, script.process.pid)
    script.process.send_signal(signal.SIGCONT)
    time.sleep(0.1)
    session.collector.send_signal(signal.SIGCONT)
    script.finish()
    session.stop()
    assert [event["value"] for event in events(session.trace, kind="counter")] == [0, *range(1999)]
