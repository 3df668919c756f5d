"""Slowdowns, hangs and growing memory: in the report, and while the job runs."""

import os
import signal
import subprocess

import pytest

from harness import CORERING, TIMEOUT, corering, wait_until
from live import Viewer
from sampling import need_perf_events
from scripting import COLLECTIVE, COMMUNICATING, IO, Script, finding, report
from stock_programs import build

pytestmark = pytest.mark.needs_cores

KINDS = {"slowdown", "hung", "growing_memory"}


def alarms(result):
    return [row for row in result["findings"] if row["kind"] in KINDS]


def test_a_slowdown_has_its_time_and_cause_in_every_tool(session):
    script = Script()
    ranks = script.ranks(2, Allreduce=COMMUNICATING)
    begins = []
    for step in range(28):
        begins.append([rank.begin("step") for rank in ranks][0])
        ranks[0].span("forces", 25)
        ranks[0].begin("Allreduce", 0, step, 2, -1, 8, 8, fields=COLLECTIVE)
        ranks[1].span("rebuild", 90 if step >= 15 else 0)
        ranks[1].begin("Allreduce", 0, step, 2, -1, 8, 8, fields=COLLECTIVE)
        for rank in ranks:
            rank.end("Allreduce")
            rank.end("step")
    session.start()
    script.run(session)
    viewer = Viewer(session)
    live, = wait_until(lambda: viewer.ask("status")["findings"], "the page's finding")
    session.stop()
    result = report(session.trace)

    found = result["findings"][0]
    assert (found["kind"], found["shape"], found["rank"], found["name"]) == (
        "slowdown", "sudden", 1, "rebuild")
    assert found["at_ns"] == live["at_ns"]
    steps, = result["steps"]
    assert (steps["name"], steps["count"]) == ("step", 28)
    starts = [point["from_ns"] for point in steps["times"]]
    assert abs(starts.index(found["at_ns"]) - 15) <= 2
    assert [change["at_ns"] for change in steps["changes"]] == [found["at_ns"]]
    assert starts[-1] - starts[0] == begins[-2] - begins[0]

    wait_until(lambda: [row["text"] for row in viewer.ask("status")["findings"]] == [found["text"]],
               "the report's sentence on the page")
    assert found["text"] in corering("top", session.trace, "--once").stdout
    series = (f'corering_finding_since_seconds{{job_id="{found["job"]}",kind="slowdown",'
              'shape="sudden",worker="rank 1"}')
    assert viewer.metrics()[series] == found["at_ns"] / 1e9
    viewer.stop()
    assert not alarms(report(session.trace, "--until", f"{starts[14]}ns"))


def test_jobs_that_stop_or_leak(session):
    """They run side by side, since each takes seconds to show."""
    need_perf_events()
    program = build(session.folder / "steps", "steps.c", "-pthread")
    expected = {"deadlock": "Deadlock since", "spin": 'is running in "retry_for_ever"',
                "leak": "keeps growing", "idle": ""}
    jobs, pids = {}, {}

    def top(fault):
        return corering("top", session.folder / fault, "--once", status=None).stdout

    try:
        for fault in expected:
            jobs[fault] = session.spawn(CORERING, "run", "-o", session.folder / fault, "--trace",
                                        "cpu,pthread", "--", program, fault,
                                        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            pids[fault] = int(jobs[fault].stdout.readline())
        wait_until(lambda: expected["spin"] in top("spin"), "the spinning thread")
        wait_until(lambda: "DEADLOCK?" in top("deadlock"), "the deadlock")
        wait_until(lambda: expected["leak"] in top("leak"), "the leak")
        assert "No progress" not in top("idle")
    finally:
        for fault, pid in pids.items():
            os.kill(pid, signal.SIGKILL)
            jobs[fault].wait(TIMEOUT)

    results = {fault: report(session.folder / fault) for fault in expected}
    assert not alarms(results["idle"])
    deadlock, spin = results["deadlock"]["findings"][0], results["spin"]["findings"][0]
    assert deadlock["kind"] == "hung" and deadlock["text"].startswith(expected["deadlock"])
    assert len({row["worker"]["tid"] for row in deadlock["cycle"]}) == 2
    assert "lock" not in {row["kind"] for row in results["deadlock"]["findings"]}, "one cause"
    assert {row["lock"].split("+")[0] for row in deadlock["cycle"]} == {"locks"}
    assert all("(steps.c:" in row["site"] for row in deadlock["cycle"])
    assert (spin["kind"], spin["function"]) == ("hung", "retry_for_ever")
    waiter, = spin["waiters"]
    assert waiter["worker"]["tid"] == pids["spin"] != spin["worker"]["tid"]
    leak = finding(results["leak"], "growing_memory")
    steps, = results["leak"]["steps"]
    leaked = sum(point["count"] for point in steps["times"]
                 if leak["from_ns"] <= point["from_ns"] < leak["to_ns"]) * (200 << 10)
    assert 0.7 < (leak["after_bytes"] - leak["before_bytes"]) / leaked < 1.3


def test_the_rank_that_is_missing_from_a_communicator_is_named(session):
    script = Script()
    ranks = script.ranks(4, Barrier=COMMUNICATING)
    for rank in ranks[1:]:
        rank.span("Barrier", 0, 7, 0, 3, -1, 0, 0, fields=COLLECTIVE)
    ranks[2].begin("solve")
    for rank in ranks[1], ranks[3]:
        rank.begin("Barrier", 7, 1, 3, -1, 0, 0, fields=COLLECTIVE)
    ranks[0].delay(2200)
    for rank in ranks:
        rank.delay(0)  # A process ends after its last line.
    hung, = alarms(script.play(session))

    assert (hung["kind"], hung["rank"], hung["name"], hung["waiting"]) == ("hung", 2, "solve", 2)
    assert not alarms(report(session.trace, "--until", "2.1s"))


def stalling_ranks(session, always_ms, span, **activities):
    """Rank 1 is late by `always_ms` in every step, and by 120 ms more in every 16th."""
    script = Script()
    ranks = script.ranks(2, Allreduce=COMMUNICATING, **activities)
    for step in range(72):
        for rank in ranks:
            rank.begin("step")
        ranks[0].span("forces", 2)
        ranks[0].begin("Allreduce", 0, step, 2, -1, 8, 8, fields=COLLECTIVE)
        ranks[1].span("forces", always_ms)
        if step % 16 == 4:
            ranks[1].span(span, 120)
        ranks[1].begin("Allreduce", 0, step, 2, -1, 8, 8, fields=COLLECTIVE)
        for rank in ranks:
            rank.end("Allreduce")
            rank.end("step")
    return script.play(session)["findings"]


@pytest.mark.parametrize("span, activities", [("rebuild", {}), ("save", {"save": IO})])
def test_stalls_take_the_place_of_the_waits_that_they_cause(session, span, activities):
    first, *others = stalling_ranks(session, 0, span, **activities)
    assert (first.get("shape"), first["rank"], first["name"]) == ("stalls", 1, span)
    assert not {"late", "io"} & {row["kind"] for row in others}


def test_a_rank_that_is_always_late_comes_before_its_stalls(session):
    late, stalls = stalling_ranks(session, 9, "rebuild")[:2]
    assert (late["kind"], late["rank"], stalls.get("shape")) == ("late", 1, "stalls")
    assert late["gain_ns"] > stalls["gain_ns"]
