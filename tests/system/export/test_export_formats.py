"""Every format, compared with what `corering print` says of the same trace."""

import json
import os
import re
import signal
from collections import Counter

import pytest

from exports import (FORMATS, HOSTILE_NAMES, content_of, export, record, record_hostile_names,
                     source_of, write)
from harness import BUILD, corering, info, need, program, wait_until
from readers.aftermath import Aftermath
from readers.content import Sample, Span, same
from readers.paraver import Paraver
from readers.projections import Projections

TIMELINES = ["perfetto", "chrome", "otf2"]
COURSE = {"setup", "iterate", "finish", "seeking", "taskexec"}  # The tour's phases and states.


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    return record(tmp_path_factory.mktemp("tour"), "tour")


@pytest.fixture(scope="module")
def source(tour):
    return source_of(tour)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return record_hostile_names(tmp_path_factory.mktemp("names"))


def named(items, *names):
    return [item for item in items if item.name in names]


def without(items, names):
    return [item for item in items if item.name not in names]


def times_of(source, kind, rank=0):
    return [event["time_ns"] for event in source.events
            if event["kind"] == kind and event["rank"] == rank]


def in_microseconds(items):
    return [item._replace(**{key: value // 1000 for key, value in item._asdict().items()
                             if key in ("begin", "end", "time")}) for item in items]


@pytest.mark.parametrize("form", TIMELINES + ["paraver"])
def test_spans_marks_counters_and_messages(tour, source, form, tmp_path):
    found = content_of(tour, form, tmp_path)
    spans = [span._replace(name="note") if span.name == "a long note" else span
             for span in without(found.spans, COURSE)]
    same(spans, source.spans + source.intervals)
    same(named(found.instants, "start", "checkpoint", "communicator", "tagged"), source.instants)
    same(found.samples, source.samples)
    same(found.messages, source.messages)
    assert len(found.messages) == 12 and len(named(spans, "migrating")) == 2


@pytest.mark.parametrize("form", TIMELINES)
def test_arguments_states_and_phases(tour, source, form, tmp_path):
    found = export(tour, form, tmp_path)
    assert found.arguments_of("step")[0] == {
        "round": -1, "way": "up", "ratio": 0.25, "why": "because",
        "at": "0xbeef" if form == "chrome" else 0xbeef}
    assert found.arguments_of("solve") == [{"iterations": 12}] * 10
    assert found.arguments_of("steal Tile::update") == [{"track": 7, "worker": 0, "bytes": 96}]
    assert found.arguments_of("send unanswered")[0]["tag"] == 8
    assert [note["text"] for note in found.arguments_of("note" if form == "otf2" else "all done")
            if "start" not in note] == ["all done"] * 2

    at = times_of(source, "state")
    same(named(found.spans, "seeking", "taskexec"),
         [Span(name, *at[i:i + 2]) for i, name in enumerate(["seeking", "taskexec", "seeking"])])
    at = times_of(source, "phase")
    assert {Span("setup", *at[:2]), Span("iterate", *at[1:])} < set(found.spans)
    assert len(named(found.spans, "finish")) == 2


def test_otf2_rows_and_collectives(tour, tmp_path):
    found = export(tour, "otf2", tmp_path)
    # ViTE takes a rank for the id of a location.
    assert [(group[:6], name) for group, name in found.rows[:3]] == [
        ("rank 0", "export_sample (worker 0)"), ("rank 1", "export_sample (worker 0)"),
        ("rank 0", "thief (worker 1)")]
    assert [name for _, name in found.rows if "track" in name] == [
        "intervals of track 99", "intervals of track 99 (2)"]
    assert found.rows[0][0].startswith("rank 0: export_sample on ")
    # Rank 0 of the job is rank 1 of this communicator.
    same([(group[:6], event.communicator.name, event.root, event.size_sent, event.size_received,
           str(event.collective_op)) for group, event in found.collectives],
         [("rank 0", "channel 5", 1, 64, 0, "CollectiveOp.BCAST"),
          ("rank 1", "channel 5", 1, 0, 64, "CollectiveOp.BCAST")])


def test_ctf_holds_every_event(tour, source, tmp_path):
    found, warnings = export(tour, "ctf", tmp_path)
    assert not warnings
    assert [(time, kind, name, int(re.search(r"tid = (\d+)", context)[1]))
            for time, kind, name, context, _ in found if kind != "thread_exit"] == [
        (event["time_ns"], event["kind"], event["name"] or " ", event["tid"])
        for event in source.events if event["kind"] != "thread_exit"]
    assert next(event[4] for event in found if event[2] == "step") == (
        'round = -1, way = ( "up" : container = 0 ), ratio = 0.25, at = 0xBEEF, why = "because"')


def test_paraver_has_extraes_numbers(tour, source, tmp_path):
    found = export(tour, "paraver", tmp_path)
    assert found.rows["TASK"][0].startswith("rank 0") and found.tasks[1][0] == 1
    assert found.communicators == {1: [1, 2], 2: [2, 1]}
    first = [(event.type, event.value) for event in found.events if event.thread == (1, 1)]
    assert [value for number, value in first if number == 50000001] == [1, 0, 2, 0] * 5
    assert [pair for pair in first if 50000002 <= pair[0] < 60000000] == [
        (50000002, 7), (50100001, 64), (50100002, 0), (50100003, 1), (50100004, 2), (50000002, 0)]
    assert found.labelled("tagged") == ["second"] * 2 and found.types[1234] == "tagged"
    assert found.labelled("argument why") == ["because"] * 10
    assert found.labelled("state") == ["seeking", "taskexec", "seeking", "End"]
    for state, name in ((4, "MPI_Send"), (3, "MPI_Recv"), (13, "MPI_Bcast")):
        same([Span(name, at.begin, at.end) for at in found.states if at.state == state],
             named(source.spans, name))
    at = times_of(source, "state")
    assert [state[1:3] for state in found.states if state.state == 0] == [
        tuple(at[:2]), tuple(at[2:])]
    same([line.asked for line in found.lines if line.tag == 3],
         [span.begin for span in named(source.spans, "MPI_Recv")])


def test_projections(tour, source, tmp_path):
    logs = export(tour, "projections", tmp_path)
    found = logs.content()
    assert len(logs.logs) == 3 and ["Tile", "1"] in logs.items["CHARE"].values()
    same(without(found.spans, COURSE),
         in_microseconds(source.spans + without(source.intervals, ["note"])))
    same(named(found.instants, "start", "checkpoint", "communicator", "tagged"),
         in_microseconds(source.instants))
    same(found.samples, in_microseconds(source.samples))
    same([record["time"] for record in logs.records(1)],
         [event["time_ns"] // 1000 for event in source.events
          if event["kind"] in ("send", "flow_out")])
    # Each step is caused by the message received inside it, and the task by the one before it.
    same([(message.sent, message.bytes) for message in found.messages],
         [(message.sent // 1000, message.bytes) for message in source.messages if message.bytes])
    assert [record["time"] for record in logs.records(14, 15)] == [
        time // 1000 for time in times_of(source, "state")]
    notes = Counter(record["text"] for record in logs.records(28, 29))
    assert notes["all done"] == 2 and notes["a long note"] == 1
    assert notes["step round=-1 way=up ratio=0.25 at=0xbeef why=because"] == 2
    assert len(logs.records(30)) == 4


def test_aftermath(tour, source, tmp_path):
    trace = export(tour, "aftermath", tmp_path)
    found = trace.content()
    first, inner, resumed = source.tasks
    assert found.spans == [first, resumed._replace(end=inner.begin), inner,
                           resumed._replace(begin=inner.end)]
    same(found.samples, [Sample(name, time, int(value + 0.5) if name == "residual" else value)
                         for name, time, value in source.samples] +
         [Sample("residual / 1e-9", time, value * 1e9)
          for name, time, value in source.samples if name == "residual" and value < 0.5])
    same(found.messages, source.messages)
    frame = trace.records["task"][0].what
    assert [(record.cpu, record.other, record.bytes, record.what)
            for record in trace.records["transfer"] if record.kind == 1] == [(1, 0, 96, frame)]
    same([(record.kind, record.cpu) for record in trace.records["transfer"] if record.bytes == 256],
         [(3, 1), (4, 0)])
    assert [(record.node, record.bytes) for record in trace.records["frame"]] == [(1, 256)]
    same([record.kind for record in trace.records["task"]], [0, 3] + [1, 2] * 4)
    same([record.kind for record in trace.records["mark"]], [0, 1] * 2)
    at = times_of(source, "state")
    assert [(record.time, record.end) for record in trace.records["state"]
            if record.state == 0] == [tuple(at[:2]), tuple(at[2:])]
    same([Span("solve", record.time, record.end) for record in trace.records["state"]
          if trace.functions.get(record.function) == "solve"], named(source.spans, "solve"))


def test_folded_is_exact(tour, source, tmp_path):
    assert sorted(export(tour, "folded", tmp_path).splitlines()) == sorted(
        f"{';'.join(stack)} {time}" for stack, time in source.folded.items() if time)


def test_vms_is_exact(tmp_path):
    assert export(record(tmp_path, "scheduler"), "vms", tmp_path) == """\
event, AppResponderInvocation_start, 1, 2, 10, 11, 12, 3
event, AppResponder_start, 1, 2, 20, 21, 22, 3
event, AppResponder_end, 1, 2, 30, 31, 32, 3
event, AssignerInvocation_start, -1, 2, 0, 0, 0, 3
event, NextAssigner_start, 0, 0, 0, 0, 0, 3
event, Assigner_start, 4, 5, 0, 0, 0, 3
event, Assigner_end, 4, 5, 0, 0, 0, 3
event, Work_start, 4, 5, 40, 41, 42, 3
event, Work_end, 4, 5, 18446744073709551615, 51, 52, 3
event, HwResponderInvocation_start, 4, 5, 60, 61, 62, 3
event, Timestamp_start, 4, 5, 70, 71, 72, 3
event, Timestamp_end, 4, 5, 80, 81, 82, 3
event, Work_start, 0, 0, 0, 0, 0, 3
"""


def test_papi_counters(session, tmp_path):
    need(program("counted").exists(), "PAPI")
    names = ["sde:::Test::n", "sde:::Test::twice"]
    config = json.dumps({"counters": {"sets": [names], "spans": ["outer"]}})
    totals = [Sample(name, event["time_ns"], event["args"][name])
              for event in session.record(program("counted"), "spans", config=config)
              if event["kind"] == "counters" for name in names]
    for form in TIMELINES + ["aftermath"]:
        same(content_of(session.trace, form, tmp_path).samples, totals)
    increases = export(session.trace, "paraver", tmp_path).labelled(names[0])
    assert increases == [0, 101, 0, 102, 0, 103]
    edges = [record["rest"][-2:] for record in
             export(session.trace, "projections", tmp_path).records(2, 3)]
    assert edges == [[total, 2 * total] for total in (0, 101, 101, 203, 203, 306)]


def test_a_runtime_with_multicasts_and_migrating_threads(session, tmp_path):
    session.record(BUILD / "examples/message_driven", 3, 10)
    source = source_of(session.trace)
    for form in TIMELINES + ["paraver"]:
        found = content_of(session.trace, form, tmp_path)
        same(named(found.spans, *{span.name for span in source.spans}), source.spans)
        same(found.messages, source.messages)
    logs = export(session.trace, "projections", tmp_path)
    assert len(logs.content().messages) == len(logs.records(2)) == len(source.messages)
    assert len(logs.records(16)) == len(named(source.spans, "pack")) > 0


def valid(text):
    """Invalid bytes may be replaced one by one or together."""
    return re.sub("\ufffd+", "\ufffd", text)


UNICODE_NAMES = [valid(name.decode(errors="replace")) for name in HOSTILE_NAMES]


@pytest.mark.parametrize("form", TIMELINES)
def test_hostile_names_are_kept(hostile, form, tmp_path):
    found = export(hostile, form, tmp_path)
    # A phase, a state, two spans and two intervals each.
    same([valid(span.name) for span in found.spans], UNICODE_NAMES * 6)
    same([valid(arguments["struct"]) for arguments in found.arguments.values()
          if "struct" in arguments], UNICODE_NAMES)
    # The gauges are not finite, which in chrome makes them instants.
    kinds = [""] if form == "chrome" else ["", " (gauge)"]
    assert {valid(sample.name) for sample in found.samples} == {
        name + kind for name in UNICODE_NAMES for kind in kinds}


def test_hostile_names_in_ctf(hostile, tmp_path):
    found, warnings = export(hostile, "ctf", tmp_path)
    assert [valid(event[2]) for event in found if event[1] == "mark"] == UNICODE_NAMES
    assert not warnings


@pytest.mark.parametrize("form", ["paraver", "projections", "aftermath", "folded"])
def test_hostile_names_stay_on_their_line(hostile, form, tmp_path):
    found = content_of(hostile, form, tmp_path)
    if form == "folded":
        stacks = [re.fullmatch(r"(.*\S) \d+", line)[1] for line in found.split("\n")[:-1]]
        names = stacks[::2]
        assert stacks[1::2] == [f"{name};{name}" for name in names] and "semi:colon_12" in names
    else:
        names = {sample.name.strip() for sample in found.samples if "(gauge)" not in sample.name}
    assert len(set(names)) == len(HOSTILE_NAMES)
    assert {'say "hi"', "naïve 日本 🚀", "%s%n", "=1+1"} < set(names)
    assert all(name.isprintable() for name in names)


@pytest.mark.parametrize("form", FORMATS)
def test_a_window_cuts_spans_and_stays_valid(tour, source, form, tmp_path):
    start = named(source.spans, "solve")[2].begin + 1500
    end = named(source.spans, "inner task")[0].begin + 1500
    found = content_of(tour, form, tmp_path, "--from", f"{start}ns", "--until", f"{end}ns")
    if form in TIMELINES + ["paraver"]:
        names = {span.name for span in source.spans}
        same(named(found.spans, *names),
             [Span(name, max(begin, start), min(stop, end)) for name, begin, stop in source.spans
              if stop >= start and begin <= end])
        assert all(start <= span.begin <= span.end <= end for span in found.spans)
        assert set(found.messages) <= set(source.messages)
    elif form == "folded":
        assert f"Tile::update;migrating;inner task {end - source.tasks[1].begin}\n" in found


@pytest.mark.parametrize("form", TIMELINES + ["paraver"])
@pytest.mark.parametrize("option, steps, messages, others", [
    ("--ranks=1", 5, 0, 1), ("--phase=iter*", 10, 10, 0), ("--measured", 10, 10, None)])
def test_selections(tour, form, option, steps, messages, others, tmp_path):
    found = content_of(tour, form, tmp_path, option)
    assert len(named(found.spans, "step")) == steps
    assert len([message for message in found.messages if 100 <= message.bytes < 300]) == messages
    assert others is None or len(named(found.spans, "MPI_Bcast", "migrating")) == others


@pytest.mark.parametrize("form", FORMATS)
def test_an_empty_selection_is_valid_and_said(tour, form, tmp_path):
    found = content_of(tour, form, tmp_path, "--ranks", "9")
    assert not getattr(found, "spans", None)
    result = corering("export", tour, "--to", form, "-o", tmp_path / "again", "--ranks", "9")
    assert "the export is empty" in result.stderr


def test_outliers_keep_some_workers(tmp_path):
    trace = record(tmp_path, "team")
    assert len(export(trace, "projections", tmp_path).logs) == 8
    assert len(export(trace, "projections", tmp_path, "--clusters=2", "--keep=3").logs) == 3


def is_stopped(process):
    return os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG)


def test_losses_are_shown(session, tmp_path):
    session.start("rings: {size: 16KiB, on_full: drop}")
    child = session.spawn(program("export_sample"), "losses", 5000)
    wait_until(lambda: is_stopped(child), "the first stop")
    session.collector.send_signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(session.collector), "the collector to stop")
    child.send_signal(signal.SIGCONT)
    wait_until(lambda: is_stopped(child), "the second stop")
    session.collector.send_signal(signal.SIGCONT)
    session.ctl("flush")
    child.send_signal(signal.SIGCONT)
    child.wait()
    session.stop()
    trace, dropped = session.trace, info(session.trace)["dropped"]
    assert dropped > 5000

    for form in TIMELINES:
        found = export(trace, form, tmp_path)
        assert sum(loss["value"] for loss in found.arguments_of("dropped")) == dropped
        assert found.arguments_of("whole")[0]["truncated"]
    assert sum(export(trace, "paraver", tmp_path).labelled("dropped")) == dropped
    assert content_of(trace, "aftermath", tmp_path).samples[-1].value == dropped
    notes = [note["text"] for note in export(trace, "projections", tmp_path).records(28)]
    assert sum(int(note[14:]) for note in notes if note.startswith("dropped value=")) == dropped
    warnings = export(trace, "ctf", tmp_path)[1]
    assert sum(map(int, re.findall(r"discarded (\d+) event", warnings))) == dropped
    assert f"{dropped} events were dropped" in corering(
        "export", trace, "--to", "folded", "-o", "-").stderr


@pytest.mark.parametrize("form, checker, suffix, old, new, complaint", [
    ("paraver", Paraver, ".prv", rb"\n2:(\d+):1:2:1:", rb"\n2:\1:1:2:9:", "no such thread"),
    ("paraver", Paraver, ".prv", rb"(\n1:.*)", rb"\1\1", "states overlap"),
    ("paraver", Paraver, ".prv", rb"\n\Z", rb"\n2:0:1:1:1:1:5:5\n", "out of order"),
    ("paraver", Paraver, ".pcf", rb"1 MPI_Send", rb"1 MPI_\nSend", "malformed label"),
    ("paraver", Paraver, ".row", rb"THREAD 1.2.1.*\n", rb"", "bad block"),
    ("projections", Projections, ".sts", rb"MESSAGE", rb"\nMESSAGE", "empty line"),
    ("projections", Projections, ".sts", rb'"update"', rb'"update("', "open parenthesis"),
    ("projections", Projections, ".0.log", rb"\n3 (.*)", rb"\n3 \1 0", "bad length"),
    ("projections", Projections, ".0.log", rb"\n13 \d+", rb"\n13 999", "undefined"),
    ("aftermath", Aftermath, ".ost", rb"(?s).\Z", rb"", "stops inside"),
    ("aftermath", Aftermath, ".ost", rb"(?s)\x04\0\0\0.{12}residual", rb"", "before its counter"),
])
def test_the_checkers_refuse_faults(tour, form, checker, suffix, old, new, complaint, tmp_path):
    path = write(tour, form, tmp_path)
    spoilt = path.with_suffix(suffix)
    spoilt.write_bytes(re.sub(old, new, spoilt.read_bytes(), count=1))
    with pytest.raises(AssertionError, match=complaint):
        checker(path)
