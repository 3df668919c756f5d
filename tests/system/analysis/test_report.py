"""`corering report` and `corering diff` as commands: imperfect traces, odd names, wrong usage."""

import json
import os
import re
import subprocess

import pytest

from building import build
from harness import CORERING, corering, info, wait_until
from scripting import (COMMUNICATING, LOCK, PEER, REGION, WAITING, Script, by, finding, length,
                       report)

SPANS = """
#include <corering.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    CR_SCOPE("main");
    for (long i = atol(argv[1]); i > 0; i--) { CR_SCOPE("step"); CR_COUNTER("noise", rand()); }
    return argc > 2 ? getchar() : 0;
}
"""


@pytest.fixture(scope="module")
def spans(tmp_path_factory):
    return build(tmp_path_factory.mktemp("spans"), "gcc", "spans.c", SPANS)


def record(session, *command, config=""):
    session.start(config)
    session.run(*command)
    session.stop()


def assert_same_in_slices(trace, result, **how):
    alone = report(trace, "--profile", "--jobs", 5, **how)
    assert by("name", alone["spans"]) == by("name", result["spans"])
    for key in "events", "dropped", "damaged_places", "complete":
        assert alone["trace"][key] == result["trace"][key]


def notes(result):
    return " ".join(result["notes"])


def test_text_has_findings_first_and_the_same_as_json(session):
    script = Script()
    a, b = script.ranks(2, Recv=COMMUNICATING)
    a.begin("Recv", 1, 0, 0, fields=PEER)
    b.span("solve", 50)
    b.send("m", 0, 8)
    a.receive("m", 1, 8)
    a.end("Recv")
    result = script.play(session)
    text = corering("report", session.trace).stdout

    lost = [row["lost_ns"] for row in result["findings"]]
    assert lost == sorted(lost, reverse=True) and finding(result, "hot_spot")["name"] == "solve"
    places = [" ".join(text.split()).index(row["text"]) for row in result["findings"]]
    assert places == sorted(places) and places[-1] < " ".join(text.split()).index("Spans")
    for title in "Workers", "Efficiency", "Late senders", "Messages":
        assert f"\n{title}" in text
    assert "and 1 more" in corering("report", session.trace, "--top", 1).stdout


def test_live_trace(session, spans):
    session.start()
    session.spawn(spans, 100, "wait", stdin=subprocess.PIPE)
    wait_until(lambda: info(session.trace)["events"] == 301, "the events")
    result = report(session.trace)
    rows = by("name", result["spans"])
    assert (rows["step"]["count"], rows["main"]["count"], rows["main"]["cut"]) == (100, 1, 1)
    assert not result["trace"]["complete"] and "not closed" in notes(result)


def test_rotated_trace(session, spans):
    record(session, spans, 300_000,
           config="rings: {size: 256KiB}\noutput: {rotate_size: 128KiB, keep_size: 512KiB}")
    result = report(session.trace)
    rows = by("name", result["spans"])
    assert 0 < rows["step"]["count"] < 300_000 and rows["main"]["cut"] == 1
    assert result["trace"]["from_ns"] > 0 and "deleted" in notes(result)
    assert_same_in_slices(session.trace, result)


def record_and_damage(session, spans, steps, place):
    record(session, spans, steps, config="rings: {size: 256KiB, wait_timeout: 60s}")
    file, = session.trace.glob("*/*.crt")
    with open(file, "r+b") as out:
        out.seek(int(file.stat().st_size * place))
        out.write(b"\xff" * 64)


def test_damaged_trace(session, spans):
    record_and_damage(session, spans, 100_000, 0.5)
    result = report(session.trace, status=1)
    assert 50_000 < by("name", result["spans"])["step"]["count"] < 100_000
    assert result["trace"]["damaged_places"] >= 1 and "damaged" in notes(result)
    assert_same_in_slices(session.trace, result, status=1)


def test_slices_that_start_at_a_key_chunk_after_damage(session, spans):
    """That chunk lists "main" as open, though the damage has ended it for a single pass."""
    record_and_damage(session, spans, 400_000, 0.1)
    assert_same_in_slices(session.trace, report(session.trace, status=1), status=1)


def test_drops_are_reported(session, spans):
    record(session, spans, 300_000, config="rings: {size: 4KiB, on_full: drop}")
    result, dropped = report(session.trace), info(session.trace)["dropped"]
    assert result["trace"]["dropped"] == dropped > 0 and f"{dropped} events" in notes(result)
    assert_same_in_slices(session.trace, result)


MANY = """
#include <corering.h>
#include <stdio.h>
int main(void) {
    for (long i = 0; i < 1200; i++) {
        char name[16];
        sprintf(name, "state%ld", i);
        cr_classify(cr_intern(name), CR_RUNTIME);
        cr_state(cr_intern(name));
    }
    for (long i = 1; i <= 65536 + 5; i++) { CR_SCOPE_WITH("lock", CR_FIELDS_LOCK, 0, i); }
}
"""


def test_tables_say_what_they_leave_out(session, tmp_path):
    record(session, build(tmp_path, "gcc", "many.c", MANY), config="rings: {wait_timeout: 60s}")
    result = report(session.trace)
    for key, rows in ("states", "states"), ("scheduler", "runtime overheads"):
        sentence, = result["unknown"][key]
        assert re.fullmatch(rf"Of 1\d\d\d {rows}, the largest 1000 are listed.", sentence)
        assert sentence in result["notes"] and len(result[key]) == 1000
    assert "The table of locks filled up: 5 cases are not in it" in notes(result)


def test_nothing_recorded_or_selected(session, spans):
    session.start()
    assert report(session.trace)["spans"] == []
    session.run(spans, 1)
    session.stop()
    for options in ("--phase", "none"), ("--ranks", "3"), ("--measured",), ("--from", "1h"):
        result = report(session.trace, *options)
        assert not result["spans"] and not result["findings"] and "vent" in notes(result)
        assert "None." in corering("report", session.trace, *options).stdout


def test_last_is_a_window_at_the_end(session, spans):
    record(session, spans, 20_000)
    whole = report(session.trace)
    middle = (whole["trace"]["from_ns"] + whole["trace"]["to_ns"]) // 2
    end = info(session.trace)["end_ns"]
    result = report(session.trace, "--last", f"{end - middle}ns")
    assert result == report(session.trace, "--from", f"{middle}ns")
    assert result["trace"]["events"] < whole["trace"]["events"]


def test_odd_names_stay_text(session):
    name = b'q"\\\n\x1b[2J\xff\xe2\x80\xae\xc2\x9b%s'
    script = Script()
    a, b = script.workers(2)
    a.worker(-1)
    a.name(name)
    a.classify(name + b"w", WAITING)
    a.phase(name)
    a.state(name)
    a.begin(name, 1, 2, fields=REGION)
    b.span(name + b"w", 5, a.tid, 1, fields=LOCK)
    a.counter(name, 1)
    a.end(name)
    result = script.play(session)
    assert name.decode(errors="replace") in by("name", result["spans"])

    saved = session.folder / "saved.json"
    saved.write_text(json.dumps({**result, "spans": []}))
    for command in (["report", session.trace, "--tree", "--by", "thread"],
                    ["report", session.trace, "--json"], ["diff", saved, session.trace]):
        text = corering(*command, errors="strict").stdout
        assert "[2J" in text and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)


@pytest.mark.parametrize("words, complaint", [
    (["report"], "one trace folder"),
    (["report", "a", "b"], "one trace folder"),
    (["report", "a", "--from", "5"], "--from '5'"),
    (["report", "a", "--from", "2s", "--to", "1s"], "end before it starts"),
    (["report", "a", "--from", "2s", "--last", "1s"], "not both"),
    (["report", "a", "--ranks", "x"], "--ranks 'x'"),
    (["report", "a", "--measured=0"], "count from 1"),
    (["report", "a", "--by", "core"], "thread or rank"),
    (["report", "a", "--top", "-1"], "--top '-1'"),
    (["report", "a", "--clusters", "0"], "1 to 100"),
    (["report", "a", "--keep", "2", "--clusters", "3"], "at least --clusters"),
    (["report", "a", "--unknown"], "--unknown"),
    (["report", "a", "--profile", "--tree"], "leave out --profile"),
    (["report", "a", "--profile", "--jobs", "0"], "--jobs '0'"),
    (["diff", "a"], "two runs"),
])
def test_wrong_usage(words, complaint):
    assert complaint in corering(*words, status=2).stderr


def test_failures(session, spans):
    assert "absent" in corering("report", session.folder / "absent", status=1).stderr
    record(session, spans, 1)
    with open("/dev/full", "w") as full:
        assert subprocess.run([CORERING, "report", session.trace], stdout=full,
                              stderr=subprocess.DEVNULL).returncode == 1


@pytest.mark.needs_cores
def test_diff(session):
    script = Script()
    a, b = script.workers(2, wait=WAITING)
    solves = []
    for solve_ms, copies in (5, 1), (250, 10):
        a.phase(f"run {len(solves)}")
        b.begin("wait")
        solves.append(a.span("solve", solve_ms))
        for _ in range(copies):
            a.span("copy", 10)
        a.span("setup", 100 if copies == 1 else 0)
        b.end("wait")
    a.span("extra", 30)
    script.play(session)
    saved = [session.folder / f"{run}.json" for run in range(2)]
    for run, path in enumerate(saved):
        path.write_text(json.dumps(report(session.trace, "--phase", f"run {run}")))

    def diff(*runs):
        return json.loads(corering("diff", *runs, "--json").stdout)

    result = diff(*saved)
    found, rows = by("name", result["findings"]), by("name", result["spans"])
    assert result["findings"][0]["name"] == "solve" and result["findings"][-1]["name"] == "wait"
    assert rows["solve"]["change_ns"] == length(solves[1]) - length(solves[0])
    assert "a call takes" in found["solve"]["text"]
    assert "10 times, up from 1" in found["copy"]["text"]
    assert "is new" in found["extra"]["text"] and rows["setup"]["change_ns"] < 0
    assert re.search(r"Slower\n.*solve.*Faster\n.*setup", corering("diff", *saved).stdout, re.S)

    assert diff(saved[0], session.trace, "--phase", "run 1") == result
    same = diff(session.trace, session.trace)
    assert not same["findings"] and {row["change_ns"] for row in same["spans"]} == {0}
    for encoding in "utf-8-sig", "utf-16":
        text = json.dumps(json.loads(saved[0].read_bytes()), indent=1).replace("\n", "\r\n")
        saved[0].write_bytes(text.encode(encoding))
        assert diff(*saved) == result
    for wrong in "", "{", "[]", '{"spans": [{"name": 1}], "trace": {"selected_ns": 1}}':
        saved[0].write_text(wrong)
        assert os.fspath(saved[0]) in corering("diff", *saved, status=1).stderr
