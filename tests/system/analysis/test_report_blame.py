"""A wait is followed to its cause, and each cause gives one finding."""

import os

import pytest

from harness import corering
from sampling import need_perf_events
from scripting import (COLLECTIVE, COMMUNICATING, IO, LOCK, PEER, WAITING, Script, finding, length,
                       report)
from stock_programs import build, line_of

pytestmark = pytest.mark.needs_cores
MPI = dict.fromkeys(["MPI_Recv", "MPI_Isend", "MPI_Wait", "MPI_Waitall", "MPI_Ibarrier"],
                    COMMUNICATING)


def causes(result):
    return [row for row in result["findings"] if row["kind"] != "hot_spot"]


def deliver(sender, receiver):
    """To a receiver that is waiting."""
    sent = sender.send("m", receiver.process, 8)
    receiver.receive("m", sender.process, 8)
    receiver.end("MPI_Recv")
    return sent


def test_a_delay_is_blamed_even_if_it_was_over_before_the_wait_began(session):
    script = Script()
    waiter, late = script.ranks(2, write=IO, **MPI)
    waiter.begin("solve")
    late.span("write", 150)
    waiter.end("solve")
    late.begin("solve")
    waiter.begin("MPI_Recv", 1, 0, 0, fields=PEER)
    late.delay(100)
    late.end("solve")
    deliver(late, waiter)
    first = script.play(session)["findings"][0]
    assert (first["kind"], first["rank"], first["name"]) == ("io", 1, "write")
    assert first["lost_ns"] > 200e6, "the writing, and the wait for it"


def test_without_samples_the_span_is_named(session):
    script = Script()
    waiter, late = script.ranks(2, **MPI)
    for rank in waiter, late:
        rank.begin("common")
    late.delay(150)
    for rank in waiter, late:
        rank.end("common")
    begin = waiter.begin("MPI_Recv", 1, 0, 0, fields=PEER)
    late.span("extra", 100)
    sent = deliver(late, waiter)
    first = finding(script.play(session), "late")
    assert (first["rank"], first["span"]) == (1, "extra")
    assert first["gain_ns"] == sent - begin


def test_a_holder_that_waits_passes_the_blame_on(session):
    script = Script()
    first, second = script.workers(2, lock=WAITING, **MPI)
    slow = script.ranks(2)[1]
    first.begin("MPI_Recv", 1, 0, 0, fields=PEER)
    second.begin("lock", first.tid, 0xabc0, fields=LOCK)
    work = slow.span("work", 200)
    deliver(slow, first)
    second.end("lock")
    found = causes(script.play(session))[0]
    assert (found["kind"], found["rank"]) == ("late", 1)
    assert found["lost_ns"] > 1.9 * length(work).low


def test_a_wait_for_a_non_blocking_collective(session):
    script = Script()
    early, late = script.ranks(2, **MPI)
    early.span("MPI_Ibarrier", 0, 0, 0, 2, -1, 0, 0, fields=COLLECTIVE)
    begin = early.begin("MPI_Wait")
    late.span("work", 100)
    arrival, _ = late.span("MPI_Ibarrier", 0, 0, 0, 2, -1, 0, 0, fields=COLLECTIVE)
    early.end("MPI_Wait")
    found = finding(script.play(session), "late")
    assert (found["rank"], found["name"]) == (1, "MPI_Ibarrier")
    assert found["lost_ns"] == arrival - begin


def test_a_wait_for_several_receivers(session):
    script = Script()
    sender, quick, late = script.ranks(3, **MPI)
    for receiver in quick, late:
        sender.begin("MPI_Isend", receiver.process, 0, 0, fields=PEER)
        sender.send("m", receiver.process, 8)
        sender.end("MPI_Isend")
    sender.begin("MPI_Waitall", -1, -1, 0, fields=PEER)
    for receiver, ms in (quick, 0), (late, 100):
        receiver.span("work", ms)
        receiver.begin("MPI_Recv", 0, 0, 0, fields=PEER)
        receiver.receive("m", 0, 8)
        receiver.end("MPI_Recv")
    sender.end("MPI_Waitall")
    assert finding(script.play(session), "late")["rank"] == 2


def test_a_long_wait_is_still_followed_after_many_short_calls(session):
    script = Script()
    waiter, late = script.ranks(2, write=IO, **MPI)
    begin = waiter.begin("MPI_Recv", 1, 0, 0, fields=PEER)
    writing = late.span("write", 100)
    for _ in range(200):
        late.span("write", 0)
    sent = deliver(late, waiter)
    lost = finding(script.play(session), "io")["lost_ns"]
    assert 1.9 * length(writing).low < lost < 2.1 * (sent - begin).high


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return build(tmp_path_factory.mktemp("waits") / "waits", "waits.c", "-pthread")


def traced(folder, adapters, *command):
    corering("run", "-o", folder / "trace", "--trace", adapters, "--", *command)
    return report(folder / "trace")


def test_a_lock_has_its_name_and_its_place(tmp_path, waits):
    result = traced(tmp_path, "pthread", waits, "lock")
    found = finding(result, "lock")
    site = f"update_table (waits.c:{line_of('waits.c', 'locking')})"
    assert f"table_lock in {site}" in found["text"]
    assert (result["locks"][0]["variable"], result["locks"][0]["site"]) == ("table_lock", site)


def test_a_sleep_that_holds_others_up_has_its_place(tmp_path, waits):
    found = finding(traced(tmp_path, "pthread", waits, "sleep"), "blocked")
    assert "back_off" in found["name"] and found["worker"]["tid"] == found["worker"]["pid"]


def test_a_consumer_waits_for_whoever_signals(tmp_path, waits):
    found = finding(traced(tmp_path, "pthread", waits, "producer"), "slow_stage")
    assert found["worker"]["tid"] == found["worker"]["pid"]


def test_an_idle_server_is_idle(tmp_path, waits):
    kinds = {row["kind"] for row in causes(traced(tmp_path, "pthread", waits, "server"))}
    assert not kinds & {"blocked", "slow_stage", "waiting", "hung"}


def test_the_slow_stage_of_a_pipeline(tmp_path):
    need_perf_events()
    (tmp_path / "in").write_bytes(os.urandom(12 << 20))
    result = traced(tmp_path, "cpu", "sh", "-c", 'cat "$0" | gzip | cksum', tmp_path / "in")
    first = result["findings"][0]
    assert first["kind"] in ("slow_stage", "preempted") and "(gzip)" in first["worker"]["label"]
