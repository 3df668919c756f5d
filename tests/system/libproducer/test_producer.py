"""libcorering with a live collector: on every path, and in awkward programs."""

import os
import platform
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from core import (EMULATOR, PATHS, Script, assert_accounted_for, assert_exactly_once, outline, play,
                  traced)
from harness import assert_balanced, events, info, need_root, wait_until

native = pytest.mark.skipif(bool(EMULATOR), reason="an emulator cannot do this")


@pytest.fixture(autouse=True)
def common_clock(session):
    """An emulated CPU's counter is not the one that the collector reads."""
    def with_monotonic_clock(text, write=session.config):
        text = text.replace("clock: auto, ", "").replace("clock: monotonic, ", "")
        text = text if "rings: {" in text else text + "\nrings: {}"
        return write(text.replace("rings: {", "rings: {clock: monotonic, "))

    if EMULATOR:
        session.config = with_monotonic_clock


@pytest.fixture(params=["spare rings"] if EMULATOR else PATHS)
def path(request, session):
    session.env.update(PATHS[request.param])
    return request.param.removeprefix("own ")


def halt(session):
    session.collector.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, session.collector.pid, os.WSTOPPED)


def awkward(session, *words, **options):
    return session.record(*traced("awkward"), *words, **options)


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
@pytest.mark.parametrize("threads,each", [(1, 80000), (8, 16000), (200, 800)])
def test_every_event_once_and_in_order(session, path, clock, threads, each):
    session.start(f"rings: {{size: 64KiB, clock: {clock}, wait_timeout: 60s}}")
    programs = [session.spawn(*traced("stress"), threads, each) for _ in range(2)]
    assert [process.wait() for process in programs] == [0, 0]
    session.stop()
    assert_exactly_once(session.trace, 2 * threads * each)
    found = info(session.trace)
    assert (found["threads"], found["processes"], found["hosts"]) == (2 * threads, 2, 1)
    assert path in found["streams"][0]["recorded_through"]
    assert clock == "auto" or found["streams"][0]["clock"] == "monotonic"


def test_every_call(session, path):
    found = session.record(*traced("every_call"))
    named = {(event["kind"], event["name"]): event for event in found}

    def args(kind, name):
        return named[kind, name]["args"]

    assert outline(found[:19]) == [
        "phase phase", "measure_start measurement", "begin scope", "begin span", "mark mark",
        "end span", "counter low", "counter high", "gauge third", "gauge nan", "begin made",
        "mark made", "counter made", "gauge made", "end made", "note note", "mark three", "mark #4",
        "end scope"]
    assert [event["value"] for event in found[6:10]] == [-2**63, 2**63 - 1, 1 / 3, None]
    assert named["note", "note"]["text"] == "hello"
    assert {event["rank"] for event in found} == {5}

    assert args("mark", "all") == {"i": -1, "u": 2**64 - 1, "f": 0.5, "p": "0x1000", "s": "x",
                                   "way": 1}
    assert named["mark", "all"]["labels"] == {"way": "on we go"}
    assert args("mark", "converted") == {"f": 3.0, "i": 2, "s": "", "missing": 0}
    assert args("mark", "emitted") == {"a": 5, "b": "b", "c": ""}
    assert "args" not in named["mark", "faulty"]
    assert "bytes:number" in session.result.stderr
    assert "bytes:number" in info(session.trace)["notices"][0]

    started, ended = named["mark", "started"]["time_ns"], named["mark", "ended"]["time_ns"]
    interval, kernel = args("interval", "interval"), args("interval", "kernel")
    assert named["end", "with"]["time_ns"] - 5000 < interval["start"] < started + 5000
    assert ended - 5000 < interval["end"] < named["interval", "interval"]["time_ns"] + 5000
    assert ended - started >= 20_000_000
    assert kernel["end"] - kernel["start"] == pytest.approx(1e6, rel=1e-3) and kernel["grid"] == 64
    assert named["interval", "note"]["text"] == "over"
    assert args("counter", "counter_at") == args("correction", "started") == {"at": kernel["start"]}
    assert args("gauge", "gauge_at") == {"at": None}

    begin, end = named["begin", "moves"], named["end", "moves"]
    assert begin["track"] == end["track"] == 1 and begin["tid"] != end["tid"]
    assert args("steal", "task") == {"track": 1, "worker": 0, "bytes": 64} and end["worker"] == 1
    assert [event["name"] for event in found if event["kind"] == "state"] == [
        "seeking", "busy", "seeking"]
    assert args("data_read", "task") == {"address": "0x10", "bytes": 8, "producer_cpu": 1,
                                         "produced": None}
    assert args("flow_in", "flow") == args("flow_out", "flow") != {"id": 0}
    assert args("receive", "message") == {"peer": 1, "bytes": 2, "tag": 3, "channel": 4, "id": 5}
    assert [event["args"]["peer"] for event in found if event["kind"] == "multicast"] == [6, 7]
    assert named["counter", "memory_in_use"]["value"] == 123
    assert named["counter", "minor_page_faults"]["value"] > 0
    assert not any(event.get("truncated") for event in found)
    assert "thief" in [thread["name"] for thread in info(session.trace)["thread_list"]]


def test_without_a_collector_nothing_happens(session):
    result = session.run(*traced("every_call"))
    assert (result.stdout, result.stderr) == ("", "")
    assert session.run(*traced("awkward"), "lazy_arguments").stdout == "0\n"
    assert not session.segment.exists()


@pytest.mark.parametrize("config,evaluated", [("", 3), ("events: {exclude: [la*]}", 0)])
def test_arguments_are_evaluated_once_and_only_if_the_name_is_on(session, config, evaluated):
    assert len(awkward(session, "lazy_arguments", config=config)) == evaluated
    assert session.result.stdout == f"{evaluated}\n"


@native
@pytest.mark.parametrize("config,size", [
    ("size: 64KiB", 64 << 10),
    ("size: 64KiB, per_core: [{cores: '%d', size: 1MiB}]", 1 << 20)])
def test_a_stalled_ring_holds_what_its_size_says(session, config, size):
    core = max(os.sched_getaffinity(0))
    session.start("rings: {on_full: drop, %s}" % config.replace("%d", str(core)))
    halt(session)
    Script(session).do(f"pin {core}", "count 100000 n").finish()
    session.collector.send_signal(signal.SIGCONT)
    said = session.stop()
    found = info(session.trace)
    ring = found["streams"][0]["rings"][core]
    assert (found["events"], found["dropped"]) == (size // 24, 100000 - size // 24)
    assert (ring["size"], ring["peak_fill"]) == (size, size // 24 * 24)
    assert f"{found['dropped']} dropped" in said and "rings.size" in said and "on_full" in said
    assert events(session.trace)[-1]["value"] == found["dropped"]


def test_drops_appear_where_they_happened_and_spans_stay_true(session, path):
    session.start("rings: {size: 4KiB, on_full: drop}")
    script = Script(session).do(f"pin {min(os.sched_getaffinity(0))}", "begin 1 outer", "begin 2 f")
    session.ctl("flush")
    halt(session)
    script.do("mark 2000 filler", "end 1 f", "begin 1 f")
    session.collector.send_signal(signal.SIGCONT)
    session.ctl("flush")
    script.do("mark 1 after", "end 2 f", "mark 1 between", "end 1 outer").finish()
    session.stop()
    found = events(session.trace)
    assert [line for line in outline(found) if line != "mark filler"] == [
        "begin outer", "begin f", "begin f", "dropped", "end f!", "mark after", "end f",
        "mark between", "end outer"]
    totals = info(session.trace)
    assert totals["events"] + totals["dropped"] == 2010


def test_dropping_under_load_is_counted_exactly(session, path):
    session.start("rings: {size: 4KiB, on_full: drop}")
    session.run(*traced("stress"), 8, 40000)
    # A slow program may not have filled its rings yet.
    halt(session)
    session.run(*traced("stress"), 1, 8000)
    session.collector.send_signal(signal.SIGCONT)
    session.stop()
    assert_accounted_for(session.trace, 328000)


def test_waits_are_in_the_trace_and_the_summary(session, path):
    session.start("rings: {size: 4KiB, wait_timeout: 60s}")
    script = Script(session).do("count 1 n")
    halt(session)
    print("count 19999 n", file=script.process.stdin, flush=True)
    status = Path(f"/proc/{script.process.pid}/status")
    wait_until(lambda: "(sleeping)" in status.read_text(), "the ring to fill")
    session.collector.send_signal(signal.SIGCONT)
    script.finish()
    said = session.stop()
    waits, totals = events(session.trace, kind="wait"), info(session.trace)
    assert sum(wait["args"]["count"] for wait in waits) == totals["waits"] > 0
    assert sum(wait["value"] for wait in waits) == totals["wait_ns"] > 0
    assert f"20000 events, 0 dropped, {totals['waits']} waits" in said
    assert "rings.size (now 4 KiB" in said


def test_long_names_and_notes_are_cut_visibly(session):
    play(session, "mark 1 " + "é" * 600, "mark 1 " + "n" * 1024, "note 0 " + "t" * 5000)
    cut, whole, note = events(session.trace)
    assert re.fullmatch(r"é{503}\.\.\.#\d+\.\.\.", cut["name"])
    assert whole["name"] == "n" * 1024
    assert note["text"] == "t" * 2045 + "..."


def test_a_full_name_table_overflows_and_is_reset_once_nobody_is_attached(session):
    session.start()
    Script(session).do("names 66000 n").finish()
    wait_until(lambda: "names      2 of" in session.ctl("status").stdout, "the reset")
    Script(session).do("mark 1 fresh").finish()
    session.stop()
    names = [event["name"] for event in events(session.trace, kind="mark")]
    assert names == [f"n{i}" for i in range(65534)] + ["(too many names)"] * 466 + ["fresh"]


def test_spans_past_the_depth_limit_are_truncated(session):
    play(session, "begin 20000 f", "end 20000 f")
    assert_balanced(events(session.trace))
    found = info(session.trace)
    assert (found["events"], found["truncated_spans"]) == (40000, 16384)


@native
def test_fork(session, path):
    found = awkward(session, "forks")
    assert outline(found) == ["begin parent", "counter child", "counter child", "counter after",
                              "end parent"]
    assert all(event["value"] == event["pid"] == event["tid"] for event in found[1:4])


@native
def test_a_child_without_atfork_handlers_never_records_as_its_parent(session, path):
    one_core = {min(os.sched_getaffinity(0))}
    found = session.record(*traced("awkward"), "forks_and_joins_first",
                           preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert len(found) == 6 and all(event["value"] == event["pid"] for event in found)


def test_daemon(session, path):
    session.start()
    session.run(*traced("awkward"), "becomes_daemon")
    wait_until(lambda: len(events(session.trace)) == 2, "the daemon's event")
    before, after = events(session.trace)
    assert (before["name"], after["name"]) == ("before", "after") and before["pid"] != after["pid"]


@native
def test_exec_from_a_thread(session, path):
    found = awkward(session, "execs")
    assert sorted(outline(found)) == ["begin execs", "begin main", "counter pid", "end execs!",
                                      "end main!"]
    assert len({event["pid"] for event in found}) == 1
    assert info(session.trace)["processes"] == 2


def test_signal_handlers(session, path):
    found = awkward(session, "signals", config="rings: {size: 256KiB, wait_timeout: 60s}")
    count, handled = map(int, session.result.stdout.split())
    assert [event["value"] for event in found if event["name"] == "main"] == list(range(count))
    assert [event["value"] for event in found if event["name"] == "handled"] == list(range(handled))
    assert_balanced(found)


def test_constructors_destructors_and_atexit(session, path):
    found = awkward(session, "edges", config="output: {flush_interval: 10ms}")
    assert outline(found) == ["mark constructor", "mark thread",
                              *["begin thread destructor", "end thread destructor"] * 3,
                              "mark atexit", "mark destructor"]
    assert info(session.trace)["threads"] == 2


@native
def test_closing_every_descriptor(session, path):
    found = awkward(session, "closes_everything")
    assert outline(found) == ["begin open throughout", "counter pid", "end open throughout"]


@native
def test_100000_short_threads(session):
    session.start("rings: {wait_timeout: 60s}")
    session.run(*traced("awkward"), "many_threads", 100000)
    session.stop()
    found = info(session.trace)
    assert (found["events"], found["threads"], found["dropped"]) == (100000, 100000, 0)


@native
def test_1000_short_processes(session):
    found = awkward(session, "many_processes", 1000)
    assert Counter(outline(found)) == {"begin process": 1000, "end process": 1000}
    assert info(session.trace)["processes"] == 1000


@native
def test_equal_pids_in_separate_namespaces(session):
    need_root("make pid namespaces")
    session.start()
    programs = [session.spawn("unshare", "--pid", "--fork", *traced("stress"), 2, 8000, 100)
                for _ in range(3)]
    assert [process.wait() for process in programs] == [0, 0, 0]
    session.stop()
    found = info(session.trace)
    assert (found["processes"], found["threads"], found["truncated_spans"]) == (3, 6, 0)
    assert {(thread["pid"], thread["events"]) for thread in found["thread_list"]} == {(1, 8000)}


def test_longjmp(session):
    assert outline(awkward(session, "jumps")) == [
        "begin outer", "begin left", "begin left too", "end left too!", "end left!", "end outer"]


def test_changing_affinity(session, path):
    found = awkward(session, "migrates")
    assert [event["args"]["i"] for event in found] == list(range(300))
    # Without rseq, arm64 has only a system call to tell the CPU.
    is_known = path == "rseq" or (platform.machine() == "x86_64" and not EMULATOR)
    assert all(event["cpu"] == (event["args"]["cpu"] if is_known else -1) for event in found)


def test_a_thread_named_after_its_first_event(session):
    awkward(session, "renames")
    assert info(session.trace)["thread_list"][0]["name"] == "named late"


def test_pausing_a_thread_or_the_process(session, path):
    found = awkward(session, "pauses")
    assert [event["value"] for event in found if event["name"] == "own"] == [0, 3]
    assert [event["value"] for event in found if event["name"] == "other"] == [0, 1, 3]


@pytest.mark.parametrize("reach", [0, 1])
def test_pausing_inside_spans_keeps_them_balanced(session, reach):
    play(session, "begin 2 f", f"pause {reach}", "begin 1 f", "end 2 f", "mark 1 hidden",
         "begin 1 f", f"unpause {reach}", "end 1 f", "mark 1 inside", "end 1 f")
    assert outline(events(session.trace)) == [
        "begin f", "begin f", "pause", "end f", "resume", "mark inside", "end f"]
