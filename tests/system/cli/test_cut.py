"""`corering cut`: the new trace is sound, reads as the selection did, and holds nothing else."""

import json
import os
import re
import signal
import subprocess

import pytest
import zstandard

from building import INCLUDE, LIBRARY
from harness import (CORERING, Session, assert_balanced, corering, events, info, program, run,
                     wait_until)
from sampling import compiled, need_perf_events
from scripting import FINISH, RESUME, RUN, SUSPEND, WAITING, Script, report
from stock_programs import build

SMALL_FILES = "rings: {size: 64KiB}\noutput: {rotate_size: 4KiB, flush_interval: 5ms}"


def cut(trace, target, *selection):
    corering("cut", trace, "-o", target, *selection)
    assert corering("check", target).stdout.startswith("ok: ")
    return target


def stored_bytes(trace):
    """All columns of all chunks, unpacked."""
    def uint(data, at):
        value = shift = 0
        while True:
            value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
            if data[at - 1] < 128:
                return value, at

    plain = b""
    for path in trace.glob("*/*.crt"):
        data = path.read_bytes()
        while data:
            size, at = int.from_bytes(data[16:20], "little"), 112
            while at < size - 8:
                _, at = uint(data, at)
                full, at = uint(data, at)
                stored, at = uint(data, at)
                column = data[at:at + stored]
                plain += column if full == stored else zstandard.decompress(column, full)
                at += stored
            data = data[size:]
    return plain


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """A job of two ranks with phases, tasks and late intervals, and then another job."""
    session = Session(tmp_path_factory.mktemp("cut"))
    try:
        session.start(SMALL_FILES)
        script = Script()
        ranks = script.ranks(2, wait=WAITING)
        for rank in ranks:
            rank.begin("main")
        for step in range(6):
            for rank in ranks:
                rank.mark(f"step-{step}")
                rank.phase("solve" if step % 2 else "secret-phase")
                if step in (1, 4):
                    rank.measure(1)
                rank.state("wait" if step == 2 else "")
                rank.span("work" if step % 2 else "secret-work", 2)
                rank.counter(f"rank-{rank.process}-only", step)
                if step in (1, 4):
                    rank.measure(0)
            ranks[0].send("halo", 1, 64)
            ranks[1].receive("halo", 0, 64)
            ranks[0].step("task", 7, RESUME if step else RUN)
            if step == 0:
                ranks[0].begin("in-task")
            if step == 5:
                ranks[0].end("in-task")
            ranks[0].step("task", 7, FINISH if step == 5 else SUSPEND)
        for rank in ranks:
            rank.end("main")
        session.env["CORERING_JOB"] = "first"
        script.run(session)
        session.env["CORERING_JOB"] = "second"
        session.run(program("script"), input="begin 1 other-job\nmark 3000 other-mark\n"
                                             "note 1 other-note\nend 1 other-job\n")
        session.stop()
    finally:
        session.close()
    return session.trace


def moment(trace, name, later_ns=500_000):
    return f"{events(trace, '--name', name)[0]['time_ns'] + later_ns}ns"


def test_a_window_gives_the_same_report_and_events(trace, tmp_path):
    window = "--from", moment(trace, "step-2"), "--until", moment(trace, "step-4")
    new = cut(trace, tmp_path / "new", *window)
    assert report(new) == report(trace, *window)
    assert report(new, "--profile") == report(trace, "--profile", *window)
    assert events(new) == events(trace, *window)
    assert {row["name"] for row in report(new)["spans"]} >= {"main", "work"}
    stored = stored_bytes(new)
    assert b"step-3" in stored
    assert not re.search(b"step-[015]|other-", stored)

    inner = "--from", moment(trace, "step-3")
    assert report(cut(new, tmp_path / "again", *inner)) == report(trace, *inner, *window[2:])


def test_all_of_a_trace_is_the_same_trace(trace, tmp_path):
    new = cut(trace, tmp_path / "new")
    assert events(new, "--all") == events(trace, "--all")
    assert report(new) == report(trace)


@pytest.mark.parametrize("job, secret", [("scripted", b"other-"), ("last", b"secret|scripted")])
def test_a_job(trace, tmp_path, job, secret):
    new = cut(trace, tmp_path / "new", "--job", job)
    assert report(new) == report(trace, "--job", job)
    assert re.search(secret, stored_bytes(trace)) and not re.search(secret, stored_bytes(new))
    listed, = json.loads(corering("jobs", new, "--json").stdout)
    assert listed in json.loads(corering("jobs", trace, "--json").stdout)


@pytest.mark.parametrize("selection, secret", [
    (["--ranks", "1"], b"rank-0-only|in-task|other-"), (["--phase", "solve"], b"secret|other-"),
    (["--measured=1"], b"secret-work|step-[345]"), (["--measured"], b"step-[035]"),
    (["--ranks", "0", "--phase", "solve"], b"rank-1-only|secret")])
def test_parts_of_a_job_keep_their_spans_and_times(trace, tmp_path, selection, secret):
    new = cut(trace, tmp_path / "new", *selection)
    found, expected = report(new), report(trace, *selection)
    for table in ("spans", "counters", "states"):
        assert found[table] == expected[table], table
    # A phase may have begun where the cut does not reach.
    assert ({row["name"]: row | {"from_ns": 0} for row in found["phases"]}
            == {row["name"]: row | {"from_ns": 0} for row in expected["phases"]})
    for figure in ("from_ns", "to_ns", "selected_ns", "worker_ns"):
        assert found["trace"][figure] == expected["trace"][figure], figure
    assert not re.search(secret, stored_bytes(new))
    assert_balanced(events(new))
    assert report(cut(new, tmp_path / "again")) == found


def test_an_interval_belongs_to_the_time_at_which_it_happened(session, tmp_path):
    session.record(program("every_call"))
    interval = events(session.trace, kind="interval")[0]["args"]
    window = "--from", f"{interval['start'] + 1}ns", "--until", f"{interval['end'] - 1}ns"
    new = cut(session.trace, tmp_path / "new", *window)
    assert events(new, kind="interval") == events(session.trace, *window, kind="interval") != []
    assert report(new) == report(session.trace, *window)
    whole = cut(session.trace, tmp_path / "whole")
    assert events(whole, "--all") == events(session.trace, "--all")


def test_hosts_keep_their_clock_corrections(tmp_path):
    sessions = [Session(tmp_path / name) for name in "ab"]
    (tmp_path / "trace").mkdir()
    for rank, session in enumerate(sessions):
        session.folder.mkdir()
        try:
            session.record(program("script"), config=SMALL_FILES,
                           input=f"align 1 {100 + rank}\nbegin 1 all\nsleep 5\nmark 1 one\n"
                                 f"sleep 5\nmark 1 two\nsleep 5\nend 1 all\nalign 2 100\n")
        finally:
            session.close()
        next(session.trace.iterdir()).rename(tmp_path / "trace" / f"node{rank}")
    trace = tmp_path / "trace"
    window = "--from", moment(trace, "one", -1000), "--until", moment(trace, "two", 1000)
    new = cut(trace, tmp_path / "new", *window)
    assert events(new) == events(trace, *window) != []
    assert report(new) == report(trace, *window)


def test_samples_keep_their_stacks(tmp_path):
    need_perf_events()
    (tmp_path / "config.yaml").write_text("rings: {size: 64KiB}\nsampling: {hertz: 999}")
    spin = "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done"
    trace = tmp_path / "trace"
    corering("run", "-c", tmp_path / "config.yaml", "-o", trace, "--trace", "cpu", "--", "sh", "-c",
             f"awk 'BEGIN {{ for (i = 0; i < 1000000; i++) n += i }}'; {spin}")
    samples = events(trace, kind="sample")
    window = ("--from", f"{samples[len(samples) // 4]['time_ns']}ns",
              "--until", f"{samples[-5]['time_ns']}ns")
    new = cut(trace, tmp_path / "new", *window)
    assert events(new) == events(trace, *window)
    assert report(new) == report(trace, *window)

    shell = str(samples[-1]["pid"])
    new = cut(trace, tmp_path / "shell", "--pid", shell)
    assert report(new)["functions"] == report(trace, "--pid", shell)["functions"] != []
    assert b"awk" in stored_bytes(trace) and b"awk" not in stored_bytes(new)


@pytest.mark.parametrize("compiler, perf", [("gcc", "allowed"), ("clang", "allowed"),
                                            ("gcc", "forbidden")])
def test_phases_of_a_sampled_team_keep_each_threads_times(tmp_path, compiler, perf):
    need_perf_events()
    app = build(tmp_path / "app", "phased_team.c", "-fopenmp", "-pthread", INCLUDE, *LIBRARY,
                compiler=compiler)
    wrapper = [compiled(tmp_path / "planted"), "confined", 0] if perf == "forbidden" else []
    trace = tmp_path / "trace"
    run(*wrapper, CORERING, "run", "-o", trace, "--trace", "auto", "--", app,
        env={**os.environ, "OMP_WAIT_POLICY": "passive"})
    for index, selection in enumerate([["--phase", "solve"], ["--measured"]]):
        new = cut(trace, tmp_path / f"new{index}", *selection)
        found, expected = report(new), report(trace, *selection)
        assert len(expected["workers"]) > 3
        assert found["spans"] == expected["spans"]
        # Work and waiting may also follow from a sample in a gap.
        for key in ("tid", "total_ns", "idle_ns", "running_ns", "preempted_ns", "blocked_ns",
                    "samples"):
            assert ([row.get(key) for row in found["workers"]]
                    == [row.get(key) for row in expected["workers"]]), (selection, key)
        assert report(cut(new, tmp_path / f"again{index}")) == found


def test_a_live_trace_whose_files_are_deleted_meanwhile(session, tmp_path):
    session.start("rings: {size: 64KiB}\noutput: {rotate_size: 16KiB, keep_size: 256KiB}")
    feed = session.spawn("sh", "-c", "echo begin 1 main; exec yes vary 5000 n",
                         stdout=subprocess.PIPE)
    session.spawn(program("script"), stdin=feed.stdout, stdout=subprocess.DEVNULL)
    wait_until(lambda: not list(session.trace.glob("*/00000001.crt")), "a file to be deleted")
    for attempt in range(3):
        new = tmp_path / f"new{attempt}"
        result = corering("cut", session.trace, "-o", new)
        assert not result.stderr
        assert corering("check", new).stdout.startswith("ok: ")
        assert [row["name"] for row in report(new, "--profile")["spans"]] == ["main"]


@pytest.fixture
def damaged(trace, tmp_path):
    damaged = tmp_path / "damaged"
    run("cp", "-r", trace, damaged)
    first = min(damaged.glob("*/*.crt"))
    data = bytearray(first.read_bytes())
    data[-20] ^= 1
    first.write_bytes(data)
    return damaged


def test_a_cut_that_is_ended_by_a_closed_pipe_leaves_nothing(damaged, tmp_path):
    unread, pipe = os.pipe()
    os.close(unread)
    status = subprocess.call([CORERING, "cut", damaged, "-o", tmp_path / "out/new"], stderr=pipe)
    os.close(pipe)
    assert status == -signal.SIGPIPE and not list(tmp_path.glob("out/.cut-*"))


def test_damage_is_reported_and_the_rest_is_kept(damaged, tmp_path):
    assert "damaged" in corering("cut", damaged, "-o", tmp_path / "new", status=1).stderr
    assert corering("check", tmp_path / "new").stdout.startswith("ok: ")
    assert events(tmp_path / "new", kind="mark") == events(damaged, kind="mark", status=1)
    assert any("lacks a part" in note for note in report(tmp_path / "new")["notes"])


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "-o"), (["-o", "taken"], 1, "exists already"),
    (["-o", "new", "--ranks", "9"], 1, "nothing is selected"),
    (["-o", "new", "--job", "last", "--ranks", "9"], 1, "the job reaches from"),
    (["-o", "new", "--from", "1h"], 1, "to ")])
def test_a_cut_that_fails_leaves_nothing(trace, tmp_path, words, status, message):
    (tmp_path / "taken").write_text("mine")
    assert message in corering("cut", trace, *words, cwd=tmp_path, status=status).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
    assert (tmp_path / "taken").read_text() == "mine"


def test_a_cut_may_not_lie_in_its_trace(trace):
    assert "in the trace" in corering("cut", trace, "-o", trace / "new", status=1).stderr
    assert len(info(trace)["streams"]) == len(list(trace.iterdir())) == 1
