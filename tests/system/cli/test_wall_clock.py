"""Times of day, in a trace whose collector saw the clock stepped over weeks and summer time."""

import os
import subprocess
import time
from datetime import datetime, timedelta

import pytest

from harness import Session, corering, events, program, wait_until
from live import Puppet

ENV = dict(os.environ, TZ="CET-1CEST,M3.5.0,M10.5.0/3")
SET_TO = {"spring": "2031-03-30T01:30:00+01:00", "autumn": "2031-10-26T02:30:00+02:00",
          "winter": "2031-10-26T02:30:00+01:00", "first": "2031-11-20T15:00:00+01:00",
          "again": "2031-11-20T14:59:00+01:00", "end": "2031-11-21T09:00:00+01:00"}


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    """One mark after each step, and the bounds of the time that the clock showed at it."""
    session = Session(tmp_path_factory.mktemp("stepped"))
    step = session.folder / "step"
    session.bounds = {}
    env = session.stepped_env(step)
    try:
        session.start(env=env)
        script = session.spawn(program("script"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

        def do(line):
            print(line, file=script.stdin, flush=True)
            script.stdout.readline()
            session.ctl("flush")

        def shows(target):
            do("mark 1 probe")
            return abs(time_of(events(session.trace, "--wall-clock")[-1]) - target) < 30

        for name, text in SET_TO.items():
            target = datetime.fromisoformat(text).timestamp()
            seconds = int(target - time.time()) + 2
            step.with_suffix(".new").write_text(str(seconds))
            step.with_suffix(".new").replace(step)
            wait_until(lambda: shows(target), "the step")
            before = time.time() + seconds
            do(f"begin 1 {name}")
            do(f"end 1 {name}")
            session.bounds[name] = before, time.time() + seconds
            if name == "winter":
                session.kill()
                session.start(env=env)
            elif name == "first":
                session.ctl("rotate")
        session.stop()
        yield session
    finally:
        session.close()


def time_of(event):
    return datetime.fromisoformat(event["time"][:26] + event["time"][-6:]).timestamp()


def names(session, *words):
    return [event["name"] for event in events(session.trace, *words, kind="begin", env=ENV)]


def refusal(session, *words, status=1):
    return corering("report", session.trace, *words, status=status, env=ENV).stderr


def test_print_shows_what_the_clock_showed(stepped):
    found = events(stepped.trace, "--wall-clock", kind="begin", env=ENV)
    assert [event["name"] for event in found] == list(SET_TO)
    for event in found:
        low, high = stepped.bounds[event["name"]]
        assert low - 0.01 < time_of(event) < high + 0.01
        assert event["time"][-6:] == SET_TO[event["name"]][-6:]
    for words in [], ["--spans"], ["--format", "csv"], ["--spans", "--format", "jsonl"]:
        text = corering("print", stepped.trace, "--wall-clock", *words, env=ENV).stdout
        assert all(event["time"] in text for event in found)


@pytest.mark.parametrize("start, end, expected", [
    ("2031-03-30 01:29", "2031-03-30 01:35", ["spring"]),
    ("2031-10-26T02:29:00+02:00", "2031-10-26T00:35:00Z", ["autumn"]),
    ("2031-10-26 02:29:00.5 +0100", "02:35", ["winter"]),
    ("2031-11-21", "2031-11-22", ["end"]),
    ("08:55", "2031-11-21 09:05", ["end"]),
])
def test_a_window(stepped, start, end, expected):
    assert names(stepped, "--from", start, "--until", end) == expected


def test_ambiguous_times_give_the_range(stepped):
    for text in "02:30", "2031-10-26 02:30":
        said = refusal(stepped, "--from", text)
        assert "ambiguous" in said and "to 2031-11-21 09:00:" in said, said


def test_times_outside_give_the_range(stepped):
    for words in ["--from", "2032-01-01 00:00"], ["--until", "1999-01-01T00:00Z"]:
        assert "lies outside the trace, which runs from" in refusal(stepped, *words)
    assert "lies outside" in refusal(stepped, "--from", "1999-01-01", status=0)
    assert "summer time skips it" in refusal(stepped, "--from", "2031-03-30 02:30")


OUTSIDE = {"from": "2032-01-01 00:00", "until": "1999-01-01T00:00Z"}


@pytest.mark.parametrize("command", [["print"], ["print", "--spans"], ["top"], ["diff", "."],
                                     ["export", "--to", "folded", "-o", "-"],
                                     ["cut", "-o", "../new"]])
def test_every_command_gives_the_range(stepped, command):
    for name, time_of_day in OUTSIDE.items():
        said = corering(*command, ".", f"--{name}", time_of_day, status=1, cwd=stepped.trace,
                        env=ENV).stderr
        assert "lies outside the trace, which runs from" in said and "to 2031-11-21 09:00:" in said


@pytest.mark.parametrize("text", ["25:00", "3:1", "2031-02-30", "12:00 CEST", "-5",
                                  "12:00+1", "soon", "2031-1-1 1:00x", "9999-01-01"])
def test_what_is_no_time(stepped, text):
    assert "expected a" in refusal(stepped, "--from", text, status=2)


def test_the_present(session):
    session.record(program("script"), input="mark 1 here\n")
    now = datetime.now()
    earlier = now - timedelta(minutes=5)
    for words in (["--from", "-10min"], ["--until", "now"],
                  ["--from", f"{earlier:%H:%M}", "--until", f"{now:%F %T.%f}"]):
        assert len(events(session.trace, *words, kind="mark")) == 1
    assert "lies outside" in corering("print", session.trace, "--until", "-1h", status=1).stderr


def test_a_time_that_the_clock_showed_twice(session):
    step = session.folder / "step"
    session.start(env=session.stepped_env(step))
    script = Puppet(session)
    script.mark("before")
    session.ctl("flush")
    step.write_text("-1")
    twice, = events(session.trace, "--wall-clock", kind="mark")

    def has_passed_again():
        script.mark("after")
        session.ctl("flush")
        last = events(session.trace, "--wall-clock", kind="mark")[-1]
        lost = (last["time_ns"] - twice["time_ns"]) / 1e9 - (time_of(last) - time_of(twice))
        return lost > 0.9 and time_of(last) > time_of(twice)

    wait_until(has_passed_again, "the clock to pass that time again")
    session.stop()
    said = corering("print", session.trace, "--from", twice["time"], status=1).stderr
    assert "ambiguous" in said and f"({twice['time_ns'] // 1000000}ms)" in said
