"""Two things never become one: not by a JSON reader's rounding, and not by a shared name."""

import json
import re

import pytest

from building import build
from core import play
from exports import content_of, export, write
from harness import corering, events, need_tool, run
from live import Viewer
from scripting import COMMUNICATING, RUN, Script, length, report

IDS = """
#include <corering.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    cr_name name = cr_intern("task");
    for (int doubling = 0; doubling < 5; doubling++) { cr_new_id(); fork(); }
    for (int i = 0; i < 50; i++) {
        cr_track id = cr_new_id();
        cr_track_step(name, id, CR_RUN); cr_mark(name); cr_track_step(name, id, CR_FINISH);
    }
    while (wait(0) > 0) {}
}
"""
# Each prints one expression, as JSON, for every line of its input.
JSON_READERS = {
    "jq": lambda path: ["jq", "-c", f".{path}"],
    "node": lambda path: ["node", "-e", "for (const line of require('fs').readFileSync(0, 'utf8')"
                          ".trim().split('\\n'))"
                          f"console.log(JSON.stringify(JSON.parse(line).{path} ?? null))"],
}


def read_with(tool, path, text):
    need_tool(tool)
    found = map(json.loads, run(*JSON_READERS[tool](path), input=text).stdout.splitlines())
    return [value for value in found if value is not None]


@pytest.mark.parametrize("tool", JSON_READERS)
def test_new_ids_differ_and_survive_a_reader_of_doubles(session, tool):
    found = session.record(build(session.folder, "gcc", "ids.c", IDS))
    ids = [event["track"] for event in found if event["kind"] == "mark"]
    assert len(set(ids)) == 32 * 50 and not any("exact" in event for event in found)
    text = corering("print", session.trace, "--format", "jsonl").stdout
    assert set(read_with(tool, "track", text)) == set(ids)


@pytest.mark.parametrize("tool", JSON_READERS)
def test_a_programs_own_large_integers_come_as_text_too(session, tool):
    script, large = Script(), [2**62, 2**62 + 1, 2**53]
    worker, = script.workers(1)
    for number in *large, 2**53 - 1:
        worker.flow_out("flow", number)
        worker.counter("value", -number)
    worker.step("task", large[1], RUN)
    worker.mark("inside")
    script.play(session)
    text = corering("print", session.trace, "--format", "jsonl").stdout
    assert read_with(tool, "exact?.args?.id", text) == [str(number) for number in large]
    assert read_with(tool, "exact?.value", text) == [str(-number) for number in large]
    assert set(read_with(tool, "exact?.track", text)) == {str(large[1])}
    assert [event["args"]["id"] for event in events(session.trace, kind="flow_out")][:3] == large

    chrome = json.loads(write(session.trace, "chrome", session.folder).read_text())
    lines = "\n".join(map(json.dumps, chrome["traceEvents"]))
    assert list(map(int, read_with(tool, "args?.id", lines))) == [*large, 2**53 - 1]


@pytest.fixture
def one_name(session):
    script = Script()
    worker, = script.workers(1)
    for value in 10, 20:
        worker.counter("load", value)
        worker.gauge("load", 70 * value, 1)
        worker.delay(2)
    worker.mark("done")
    script.play(session)
    return session.trace


def test_top_keeps_a_counter_and_a_gauge_apart(one_name):
    assert re.findall(r"load \((\w+)\) +(\d+)", corering("top", one_name, "--once").stdout) == [
        ("counter", "20"), ("gauge", "1400")]


def test_the_page_and_the_metrics_keep_a_counter_and_a_gauge_apart(session, one_name):
    for _ in "built", "cached":
        viewer = Viewer(session)
        viewer.wait_until_summarized()
        assert {re.search(r'kind="(\w+)"', series)[1]: value
                for series, value in viewer.metrics().items() if "program_value" in series} == {
                    "counter": 20, "gauge": 1400}
        assert [band["is_gauge"] for band in viewer.ask("legend", since=0)["bands"]
                if band["kind"] == "plot"] == [False, True]
        viewer.stop()


@pytest.mark.parametrize("form", ["perfetto", "chrome", "otf2", "paraver", "projections",
                                  "aftermath"])
def test_exports_keep_a_counter_and_a_gauge_apart(session, one_name, form):
    series = {}
    for sample in content_of(one_name, form, session.folder).samples:
        series.setdefault(sample.name, []).append(sample.value)
    assert sorted(series.values()) == [[10, 20], [700, 1400]]


def test_names_that_differ_only_after_their_cut_stay_apart(session):
    play(session, *(f"{edge} 1 {'n' * 2000}{last}" for last in "aba" for edge in ("begin", "end")))
    assert sorted(row["count"] for row in report(session.trace)["spans"]) == [1, 2]


def test_exports_keep_alike_names_apart(session):
    script = Script()
    worker, = script.workers(1)
    worker.begin("outer")
    for name in "a;b", "a:b", "step 5", "step_5":
        worker.span(name, 1)
    worker.state("a:b")
    worker.interval("a:b", 1000)
    worker.mark("a:b")
    worker.end("outer")
    script.play(session)
    assert {line.rsplit(" ", 1)[0] for line in
            export(session.trace, "folded", session.folder).splitlines()} == {
                "outer", "outer;a:b", "outer;a:b #2", "outer;step_5", "outer;step_5 #2"}
    named = export(session.trace, "projections", session.folder).items["EVENT"].values()
    assert {"a:b", "a:b (state)", "a:b (interval)", "a:b (event)"} <= {name for name, in named}


def test_the_metrics_count_a_recursive_span_once(session):
    script = Script()
    worker, = script.workers(1)
    begin = worker.begin("descend")
    worker.begin("between")
    worker.span("descend", 20)
    worker.end("between")
    end = worker.end("descend")
    script.play(session)
    viewer = Viewer(session)
    viewer.wait_until_summarized()
    seconds = viewer.metrics()['corering_span_seconds_total{name="descend"}']
    assert 1e9 * seconds == length((begin, end))


def test_top_does_not_call_a_rank_that_polls_busy(session):
    script = Script()
    polling, working = script.ranks(2, Test=COMMUNICATING)
    polling.mark("start")
    working.span("solve", 50)
    polling.polls("Test", 10**12, 5000)
    script.play(session)
    text = corering("top", session.trace, "--once").stdout
    assert [int(re.search(rf"^ +{rank} .* (\d+)% ", text, re.M)[1]) > 50
            for rank in (0, 1)] == [False, True]
