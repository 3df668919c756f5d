"""Intervals and values with times of their own belong to when they happened."""

import json
import math
import shutil
from types import SimpleNamespace

import pytest

from building import build
from harness import ROOT, Session, corering, events, info, program
from live import Viewer
from scripting import by, report


def record(folder, fillers):
    session = Session(folder)
    try:
        session.start("output: {rotate_size: 1MiB}")
        session.run(program("latecomer"), fillers)
        session.stop()
    finally:
        session.close()
    found = events(session.trace, "--name", "[!f]*")
    across, = (event for event in found if event["name"] == "across")
    phases = {event["name"]: event["time_ns"] for event in found if event["kind"] == "phase"}
    return SimpleNamespace(trace=session.trace, events=found, phases=phases, pid=across["pid"],
                           early=across["args"]["start"], middle=across["args"]["end"])


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    return record(tmp_path_factory.mktemp("late"), 600_000)


def extent(event):
    args = event.get("args", {})
    if event["kind"] == "interval":
        return args["start"], args["end"]
    return (args.get("at", event["time_ns"]),) * 2


def happened_in(found, start, end):
    def kept(event):
        first, last = extent(event)
        return first is None or last is None or (first <= end and last >= start)
    return [event for event in found if kept(event)]


def intervals(trace, *options):
    return {name: (row["count"], row["total_ns"], row["cut"])
            for name, row in by("name", report(trace, *options)["intervals"]).items()}


def test_print_selects_by_when_things_happened(late):
    end = late.events[-1]["time_ns"]
    for start, until in [(0, late.early), (late.early + 1, late.middle + 4500),
                         (late.phases["late"], end), (end - 1, end)]:
        assert events(late.trace, "--name", "[!f]*", "--from", f"{start}ns", "--to",
                      f"{until}ns") == happened_in(late.events, start, until)


def test_a_window_cuts_intervals_like_spans(late):
    start, end = late.early + 1000, late.early + 6000
    window = ["--from", f"{start}ns", "--until", f"{end}ns"]
    assert intervals(late.trace, *window) == {"across": (1, 5000, 1), "booked": (1, 5000, 1)}
    assert intervals(late.trace, "--last", "1ms").keys() == {"booked"}
    assert len(report(late.trace, *window)["workers"]) == 1
    assert report(late.trace, *window, "--profile", "--jobs", 3)["trace"]["events"] == 2


def test_phases_and_measurements_take_the_part_that_lies_in_them(late):
    early = intervals(late.trace, "--phase", "early")
    assert early.keys() == {"inside", "across", "note", "booked"}
    assert early["across"] == (1, late.phases["middle"] - late.early, 1)
    assert early["booked"] == (1, late.phases["middle"] - late.phases["early"], 1)
    assert intervals(late.trace, "--phase", "late").keys() == {"booked"}
    start, stop = (event["time_ns"] for event in late.events if "measure" in event["kind"])
    measured = intervals(late.trace, "--measured")
    assert measured["across"] == (1, late.middle - start, 1)
    assert measured["booked"] == (1, stop - start, 1)
    assert measured["copy"][0] == 5000 and "inside" not in measured
    assert intervals(late.trace, "--ranks", "3") == {}


def test_the_last_value_is_the_one_that_happened_last(late):
    items = by("name", report(late.trace)["counters"])["items"]
    assert (items["last"], items["total"]) == (20, 20)
    assert by("name", report(late.trace, "--phase", "early")["counters"])["items"]["last"] == 10
    assert report(late.trace, "--phase", "late")["counters"] == []


@pytest.mark.parametrize("how", ["window", "phase"])
def test_an_export_has_them_where_they_happened(late, how):
    edge = late.phases["middle"]
    options = ["--phase", "early"] if how == "phase" else ["--until", f"{edge}ns"]
    found = json.loads(corering("export", late.trace, "--to", "chrome", "-o", "-",
                                *options).stdout)["traceEvents"]
    timed = [event for event in found if event["ph"] != "M"]
    assert max(event["ts"] for event in timed) == edge / 1000
    for name in ("across", "heat", "items", "amended"):
        first, = (event for event in timed if name in event.get("name", ""))
        assert first["ts"] == late.early / 1000


@pytest.mark.parametrize("form", ["perfetto", "ctf", "paraver", "projections"])
def test_other_formats_select_the_same(late, tmp_path, form):
    def holds(name, *options):
        folder = tmp_path / "-".join(options)
        folder.mkdir()
        corering("export", late.trace, "--to", form, "-o", folder / "out", *options)
        return any(name in file.read_bytes() for file in folder.rglob("*") if file.is_file())

    assert holds(b"inside", "--until", f"{late.early}ns")
    assert not holds(b"inside", "--last", "1ms")


def test_a_trace_that_does_not_say_how_far_they_reach_is_searched():
    trace = ROOT / "tests/compat/format-1/trace"
    supplied = [event for event in events(trace, "--name", "[!b]*")
                if extent(event)[0] not in (None, event["time_ns"])]
    assert supplied
    for event in supplied:
        at = f"{max(extent(event)[0], 0)}ns"
        assert event in events(trace, "--from", at, "--to", at)


def test_a_restarted_collector_remembers_how_far_they_reach(late, session):
    shutil.copytree(late.trace, session.trace)
    session.name = info(late.trace)["streams"][0]["session"]
    session.start()
    session.stop()
    assert "inside" in intervals(session.trace, "--until", f"{late.early}ns")


def test_the_page_draws_them_where_they_happened(late, session):
    viewer = Viewer(session, trace=shutil.copytree(late.trace, session.trace))
    end = viewer.wait_until_summarized()["end_ns"]
    for start, until in [(0, end), (late.early - 2_000_000, late.middle + 6_000_000)]:
        picture = viewer.picture(start, until)
        assert picture.at(late.early - 500_000, late.pid, "interval", 0, 7) == "inside"
        assert picture.at(late.middle + 4_900_000, late.pid, "interval", 0, 9) == "copy"
        items = picture.band(late.pid, "plot", "items")
        assert math.isnan(items[picture.column(late.early) - 2][2])
        assert items[picture.column(late.early) + 2][2] == 10 and items[-2][2] == 20
    between = viewer.picture(late.early + 1000, late.early + 2000)
    assert between.at(late.early + 1500, late.pid, "plot", "items")[2] == 10
    found = viewer.ask("find", text="across", after=-1)["found"]
    assert (found["begin_ns"], found["end_ns"]) == (late.early, late.middle)
    booked = viewer.ask("find", text="booked", after=-1)["found"]
    assert booked["end_ns"] - booked["begin_ns"] == pytest.approx(3600e9, rel=0.01)


def test_what_is_not_shown_as_supplied_is_pointed_out(session):
    session.record(build(session.folder, "gcc", "amend.c", """
        #include <corering.h>
        int main(void) {
            cr_name span = cr_intern("span"), mark = cr_intern("mark");
            cr_time start = cr_now();
            cr_mark(mark); cr_correct_time(mark, start);
            cr_begin(span); cr_correct_time(span, start); cr_end(span);
            for (cr_track track = 1; track <= 65; track++)
                cr_interval(mark, track, start, cr_now());
        }"""))
    assert "corrected 1 time of" in str(report(session.trace)["unknown"]["spans"])
    assert "than the timeline shows" in Viewer(session).wait_until_summarized()["notice"]
