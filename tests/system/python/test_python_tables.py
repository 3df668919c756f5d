"""The Python package's tables, held to what `print` and `report` say of the same trace."""

import importlib.util
import json
import pickle
import re
import shutil
import subprocess
import sys
from collections import Counter
from datetime import timedelta

import pytest

from exports import record, record_hostile_names
from harness import corering, events, info, need, program
from live import Puppet
from scripting import FINISH, RESUME, RUN, SUSPEND, Script, length, report
from stored_samples import SAMPLED, stacks_of, state_times
from tables import PACKAGES, STORED, bag, damage, frame_bag, package, spans_of_events

pytestmark = pytest.mark.filterwarnings("ignore::corering.LossWarning")
TIMED = ["spans", "events", "intervals", "messages", "counters", "samples", "states"]


def rows(trace, table, **selection):
    return list(getattr(package.open(trace), table)(**selection).rows())


@pytest.fixture(scope="module", params=["stored", "sampled", "tour", "scheduler"])
def trace(request, tmp_path_factory):
    stored = {"stored": STORED, "sampled": SAMPLED}
    return stored.get(request.param) or record(tmp_path_factory.mktemp("scene"), request.param)


def test_spans_are_the_pairs_of_begins_and_ends(trace):
    expected = spans_of_events(trace)
    found = [dict(row, args=json.dumps(json.loads(row["args"])))
             for row in rows(trace, "spans") if row["kind"] == "span"]
    assert expected and bag(found, *expected[0]) == bag(expected)


@pytest.mark.parametrize("part", [False, True])
def test_spans_add_up_to_the_report(trace, part):
    starts = sorted(row["start_ns"] for row in rows(trace, "spans"))
    window = {"start": starts[len(starts) // 3] + 1, "end": starts[-1] + 1} if part else {}
    total, own = Counter(), Counter()
    for row in rows(trace, "spans", **window):
        total[row["name"]] += row["duration_ns"] - row["suspended_ns"]
        own[row["name"]] += row["self_ns"]
    reported = package.open(trace).report(**window)["spans"]
    assert own == Counter({row["name"]: row["self_ns"] for row in reported})
    assert all(total[row["name"]] >= row["total_ns"] for row in reported), "less only by recursion"
    assert any(total[row["name"]] == row["total_ns"] for row in reported)


def test_events_are_those_of_print():
    found, printed = rows(STORED, "events"), events(STORED)
    assert bag(found, "kind", "name", "host", "tid") == bag(printed, "kind", "name", "host", "tid")
    for table, kinds in ("intervals", ["interval"]), ("counters", ["counter", "gauge"]):
        found = [row for row in rows(STORED, table) if row.get("kind") != "papi"]
        assert bag(found, "name") == bag([row for row in printed if row["kind"] in kinds], "name")
    assert [row["integer"] for row in rows(STORED, "counters") if row["kind"] == "counter"] == [
        event["value"] for event in printed if event["kind"] == "counter"]


def test_samples_and_cpu_states_are_those_of_print():
    times = Counter()
    for row in rows(SAMPLED, "samples"):
        times[tuple(reversed(row["stack"].split(" <- ")))] += row["period_ns"]
    assert times == stacks_of(events(SAMPLED, kind="sample"))
    times = Counter()
    for row in rows(SAMPLED, "states", rank=1):
        times[row["name"]] += row["duration_ns"] * (row["kind"] == "cpu")
    assert +times == state_times(1)


@pytest.mark.parametrize("table", TIMED)
def test_hosts_and_parts_hold_each_row_once(trace, table):
    """The cuts lie on rows' own times, and just beside them."""
    opened = package.open(trace)
    options = ["name=[!v]*"] * (table == "events")
    whole = list(package.Table(opened, table, options).rows())
    times = sorted({row[key] for row in whole for key in ("start_ns", "time_ns", "sent_ns")
                    if row.get(key, 0) > 0})[:200]
    cuts = ["", *(f"{time + number % 2}ns" for number, time in
                  enumerate(times[::max(len(times) // 7, 2)])), ""]
    pieces = [row for host in {stream["host"] for stream in opened.streams().rows()}
              for start, end in zip(cuts, cuts[1:])
              for row in package.Table(opened, table,
                                       [*options, f"host={host}", f"part={start}..{end}"]).rows()]
    assert bag(pieces) == bag(whole)


@pytest.mark.parametrize("option", ["ranks=3", "pid=13099"])
def test_a_span_of_a_suspended_task_lies_in_one_part_of_a_selection(option):
    def spans(*more):
        return bag(package.Table(package.open(STORED), "spans", [option, *more]).rows())

    assert spans("part=..280ms") + spans("part=280ms..") == spans()


def test_a_task_that_moves_keeps_its_arguments_and_self_time(session):
    script = Script()
    first, second = script.workers(2)
    first.step("job", 7, RUN)
    begin = first.begin("solve", 3, fields="size:int")
    first.delay(2)
    away = first.step("job", 7, SUSPEND)
    second.delay(5)
    back = second.step("job", 7, RESUME)
    inner = second.span("inner", 3)
    end = second.end("solve", 4, 5, fields="size:int rounds:uint")
    second.step("job", 7, FINISH)
    script.play(session)
    inside, solve, task = rows(session.trace, "spans")
    assert json.loads(solve["args"]) == {"size": 3, "end_size": 4, "rounds": 5}
    assert (solve["duration_ns"], solve["suspended_ns"]) == (end - begin, back - away)
    assert solve["self_ns"] == end - begin - (back - away) - length(inner)
    assert [(row["parent"], row["kind"], row["worker"]) for row in (inside, solve, task)] == [
        ("solve", "span", 1), ("job", "span", 1), ("", "task", 1)]


def test_messages_keep_their_pairs_in_a_window(session):
    script = Script()
    sender, receiver = script.ranks(2)
    for size in 10, 20, 30:
        sender.send("data", 1, size, 5)
    for size in 10, 20:
        receiver.receive("data", 0, size, 5)
    script.play(session)
    sent = [event["time_ns"] for event in events(session.trace, kind="send")]
    received = [event["time_ns"] for event in events(session.trace, kind="receive")]
    with pytest.warns(package.LossWarning, match="1 send has no receive"):
        found = rows(session.trace, "messages", start=sent[1], end=sent[2])
    assert bag(found, "sent_ns", "received_ns", "bytes", "rank", "to_rank") == {
        (sent[1], received[1], 20, 0, 1): 1}
    assert {row["job"] for row in found} == {job["id"] for job in report(session.trace)["jobs"]}
    messages = package.open(session.trace).messages()
    for _ in range(2):
        with pytest.warns(package.LossWarning, match="1 send has no receive"):
            messages.__arrow_c_stream__()


def test_a_job_keeps_its_id_in_a_window_without_its_first_process(session):
    session.start()
    process = session.spawn(
        sys.executable, "-c", f"import os, sys; sys.path[0] = {str(PACKAGES)!r}; import corering;"
        "corering.mark('first'); os.execv(sys.argv[1], sys.argv[1:])", program("script"),
        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    print("mark 1 second", file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"
    session.ctl("flush")
    process.communicate("mark 1 third\n")
    session.stop()
    marks = [row for row in rows(session.trace, "events") if row["kind"] == "mark"]
    assert [row["name"] for row in marks] == ["first", "second", "third"]
    assert {row["job"] for row in marks} == {report(session.trace)["jobs"][0]["id"]}
    assert rows(session.trace, "events", name="third", start=marks[2]["time_ns"]) == marks[2:]


def test_a_time_from_pandas_keeps_its_nanoseconds_and_a_job_may_be_a_number():
    trace = package.open(STORED)
    start = pytest.importorskip("pandas").Timedelta(62_000_123)
    assert min(row["start_ns"] for row in trace.spans(start=start).rows()) == 62_000_123
    jobs = package.open(STORED.parent / "jobs/trace")
    assert bag(jobs.spans(job=4711).rows()) == bag(jobs.spans(job="openmp").rows()) != bag([])


def test_each_way_to_select():
    def unmoved(**selection):
        return [row for row in rows(STORED, "spans", **selection) if not row["track"]]

    spans = unmoved()
    tid = spans[0]["tid"]
    for selection, holds in [
            ({"name": ["ma*", "span"]}, lambda row: re.fullmatch("ma.*|span", row["name"])),
            ({"host": "b*"}, lambda row: row["host"] == "birch"),
            ({"rank": range(2, 4)}, lambda row: row["rank"] in (2, 3)),
            ({"thread": tid}, lambda row: row["tid"] == tid),
            ({"longer_than": timedelta(milliseconds=1)}, lambda row: row["duration_ns"] > 10**6)]:
        expected = bag(filter(holds, spans), "name", "pid", "kind")
        assert 0 < expected.total() < len(spans)
        assert bag(unmoved(**selection), "name", "pid", "kind") == expected, selection
    cut = rows(STORED, "spans", name="main", rank=2, start="250ms", end="0.3s")
    assert bag(cut, "start_ns", "duration_ns", "flags") == {(250_000_000, 50_000_000, "clipped"): 1}
    assert list(rows(STORED, "spans", columns=["self_ns", "name"])[0]) == ["self_ns", "name"]


@pytest.mark.parametrize("selection, kind, words", [
    ({"start": "soon"}, ValueError, "soon"), ({"start": 1.5}, TypeError, "start: expected a time"),
    ({"start": "2s", "end": "1s"}, ValueError, "before it starts"),
    ({"rank": []}, ValueError, "rank is empty"), ({"rank": -1}, ValueError, "ranks=-1"),
    ({"nmae": "x"}, TypeError, "'nmae'"), ({"name": "a\0b"}, ValueError, "null"),
    ({"columns": "size"}, ValueError, 'no column "size"; it has: name')])
def test_a_wrong_selection_is_refused_at_once(selection, kind, words):
    with pytest.raises(kind, match=words):
        package.open(STORED).spans(**selection)


def test_pandas_gets_the_same_rows_over_many_batches(tmp_path):
    need(importlib.util.find_spec("pandas"), "python3-pandas")
    table = pickle.loads(pickle.dumps(package.open(STORED).events(columns=["time_ns", "name"])))
    frame, batches = table.to_pandas(), list(table.batches())
    assert len(batches) > 1 and frame["name"].dtype == "category"
    assert frame_bag(frame) == bag(table.rows()) == sum(map(frame_bag, batches), Counter())
    empty = package.open(STORED).spans(name="absent").to_pandas()
    assert len(empty) == 0 and empty["self_ns"].dtype == "int64"
    names = package.open(record_hostile_names(tmp_path)).spans().to_pandas()["name"]
    assert {"naïve 日本 🚀", "two\nlines\r\n", r"bad\xff\xc3("} <= set(names)


def test_damage_raises_and_names_the_file(tmp_path):
    trace = shutil.copytree(STORED, tmp_path / "trace")
    file = damage(trace)
    for read in lambda: rows(trace, "spans"), package.open(trace).report:
        with pytest.raises(package.DamagedTraceError, match=str(file)):
            read()
    with pytest.warns(package.LossWarning, match=str(file)):
        salvaged = package.open(trace, salvage=True)
    assert bag(salvaged.spans(host="birch").rows()) == bag(rows(STORED, "spans", host="birch"))
    assert rows(trace, "spans", host="birch"), "another host's files are not read"
    with pytest.raises(package.TraceError, match=f"{tmp_path}/absent"):
        package.open(tmp_path / "absent")


def test_losses_are_told_at_the_callers_line():
    trace = package.open(STORED)
    for read in lambda: list(trace.spans().rows()), trace.spans().__arrow_c_stream__, trace.report:
        with pytest.warns(package.LossWarning, match=f"{info(STORED)['dropped']} events") as said:
            read()
        assert [warning.filename for warning in said] == [__file__]
    with pytest.warns(package.LossWarning, match="23 samples"):
        rows(SAMPLED, "samples")


def test_a_live_trace_can_be_read_and_followed(session):
    session.start("output: {flush_interval: 10ms}")
    puppet = Puppet(session)
    puppet.begin("outer")
    puppet.span("first", 0)
    session.ctl("flush")
    with pytest.warns(package.LossWarning, match="not closed"):
        assert [row["name"] for row in rows(session.trace, "spans")] == ["first", "outer"]
    followed = package.open(session.trace).spans().rows(follow=True)
    assert next(followed)["name"] == "first"
    puppet.end("outer")
    puppet.exit()
    session.stop()
    assert [(row["name"], row["flags"]) for row in followed] == [("outer", "")]


def test_parquet_without_pyarrow_says_so_and_leaves_nothing(session, tmp_path):
    (tmp_path / "pyarrow.py").write_text("raise ImportError")
    for python, words in ("python3", "pyarrow 15 or later"), ("/absent", "/absent"):
        said = corering("export", STORED, "--to", "parquet", "-o", tmp_path / "out", status=1,
                        env=dict(session.env, PYTHONPATH=tmp_path, CORERING_PYTHON=python)).stderr
        assert words in said and [path.name for path in tmp_path.iterdir()] == ["pyarrow.py"]


def test_the_report_refuses_an_unknown_job_as_the_tables_do():
    with pytest.raises(ValueError, match="no-such-job"):
        package.open(STORED).report(job="no-such-job")
