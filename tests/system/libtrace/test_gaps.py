"""Readers tell a damaged trace from a sound one that changes under them."""

import contextlib
import json
import re
import shutil
import subprocess

import pytest

from core import Script, files_of, outline, play
from harness import (CORERING, TIMEOUT, Session, assert_balanced, corering, events, info,
                     wait_until)
from live import Viewer
from scripting import report

PARTS, COUNT = 6, 3000


def record(folder):
    """One file for each part, all inside one span."""
    session = Session(folder)
    try:
        session.start()
        script = Script(session).do("begin 1 main")
        for part in range(PARTS):
            if part:
                session.ctl("rotate")
            script.do(f"count {COUNT} part{part}", "sleep 5")
        script.do("end 1 main").finish()
        session.stop()
    finally:
        session.close()
    assert len(files_of(session.trace)) == PARTS
    return session.trace


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    return [record(tmp_path_factory.mktemp("run")) for _ in range(2)]


@pytest.fixture
def trace(two_runs, session):
    return shutil.copytree(two_runs[0], session.trace)


def parts_of(found):
    names = [event["name"] for event in found if event["kind"] == "counter"]
    assert len(names) == COUNT * len(set(names))
    return [int(name[4:]) for name in dict.fromkeys(names)]


def harm_file(trace, other, harm, part):
    files = files_of(trace)
    file = files[part]
    file.unlink()
    if harm == "empty":
        file.touch()
    elif harm == "link":
        file.symlink_to("nowhere")
    elif harm == "folder":
        file.mkdir()
    elif harm == "foreign":
        shutil.copy(files_of(other)[part], file)
    elif harm == "copy":
        shutil.copy(files[4 if part < 4 else 1], file)


@pytest.mark.parametrize("part", [0, 2, PARTS - 1])
@pytest.mark.parametrize("harm", ["empty", "missing", "link", "folder", "foreign", "copy"])
def test_a_bad_file_costs_only_itself_and_never_passes_for_a_whole_trace(trace, two_runs, harm,
                                                                         part):
    harm_file(trace, two_runs[1], harm, part)
    as_by_keep_size = (harm, part) == ("missing", 0)
    as_if_live = harm in ("empty", "missing") and part == PARTS - 1
    status = 0 if as_by_keep_size or as_if_live else 1
    verdict = corering("check", trace, status=status).stdout.splitlines()[-1]
    assert re.match(f"ok.*oldest files, with {COUNT + 1} events" if as_by_keep_size
                    else "incomplete" if as_if_live else "damaged", verdict)
    found = events(trace, status=status)
    assert parts_of(found) == [other for other in range(PARTS) if other != part]
    assert_balanced(found)


def test_the_time_of_a_gap_is_nobodys(trace):
    whole = report(trace)["workers"][0]["working_ns"]
    files_of(trace)[2].unlink()
    found = events(trace, "--all", status=1)
    pause, resume = (event["time_ns"] for event in found if event["kind"] in ("pause", "resume"))
    assert resume - pause > 1_000_000 and {"end main!", "begin main~"} <= set(outline(found))
    assert report(trace, status=1)["workers"][0]["working_ns"] == whole - (resume - pause)
    inside = report(trace, "--from", f"{pause + 1}ns", "--until", f"{resume - 1}ns", status=1)
    assert inside["spans"] == []


@pytest.mark.parametrize("harm", ["link", "loop"])
def test_a_bad_host_folder_is_damage_and_the_others_are_read(trace, harm):
    (trace / "~other").symlink_to("nowhere" if harm == "link" else "~other")
    assert "~other" in corering("check", trace, status=1).stdout
    assert parts_of(events(trace, status=1)) == list(range(PARTS))
    for words in (["info"], ["report"], ["report", "--profile"], ["top", "--once"],
                  ["export", "--to", "folded", "-o", "-"]):
        corering(*words, trace, status=1)


def test_a_copied_host_folder_is_pointed_out(trace, two_runs):
    shutil.copytree(files_of(two_runs[1])[0].parent, trace / "another run")
    assert "copies" not in corering("check", trace).stdout
    shutil.copytree(files_of(trace)[0].parent, trace / "copy")
    for command in ("check", "report"):
        assert "1 host folder is a copy" in corering(command, trace).stdout
    assert "appear twice" in corering("export", trace, "--to", "folded", "-o", "-").stderr


def read_while(session, change, *options):
    """Holds `print` up in the first file, by its pipe, while the trace changes."""
    reader = session.spawn(CORERING, "print", session.trace, "--format", "jsonl", *options,
                           stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    first = reader.stdout.readline()
    change()
    found = [json.loads(line) for line in [first, *reader.stdout]]
    assert_balanced(found)
    return found, reader.stderr.read(), reader.wait(TIMEOUT)


@pytest.mark.parametrize("options", [[], ["--follow"]])
@pytest.mark.parametrize("deleted", [2, 4])
def test_an_overtaken_reader_says_what_it_missed(trace, session, deleted, options):
    def overtake():
        for file in files_of(trace)[:deleted]:
            file.unlink()

    total = info(trace)["events"]
    found, said, status = read_while(session, overtake, *options)
    missed = int(re.search(r"(\d+) events of .* were deleted", said)[1])
    recorded = [event for event in found if event["cpu"] >= 0]
    assert (status, len(recorded) + missed) == (0, total)
    assert outline(found)[-1] == "end main"
    assert [event["text"] in said for event in found if event["kind"] == "notice"] == [True]


def test_a_reader_may_be_overtaken_beyond_its_end(session):
    def overtake():
        session.ctl("rotate")
        for file in files_of(session.trace)[:-1]:
            file.unlink()

    session.start()
    script = Script(session).do(f"count {COUNT} first")
    session.ctl("rotate")
    script.do("count 7 second")
    session.ctl("flush")
    found, said, status = read_while(session, overtake)
    missed = int(re.search(r"(\d+) events of", said)[1])
    assert (status, sum(event["kind"] == "counter" for event in found) + missed) == (0, COUNT + 7)


def test_a_reader_keeps_to_a_folder_that_is_renamed(trace, two_runs, session):
    def swap():
        trace.rename(trace.with_name("moved"))
        shutil.copytree(two_runs[1], trace)

    assert read_while(session, swap) == (events(two_runs[0]), "", 0)


@pytest.mark.parametrize("options", [[], ["--follow"]])
@pytest.mark.parametrize("what", ["trace", "host"])
def test_a_reader_fails_when_its_trace_is_replaced(trace, two_runs, session, what, options):
    def replace():
        shutil.rmtree(trace if what == "trace" else files_of(trace)[0].parent)
        shutil.copytree(two_runs[1], trace, dirs_exist_ok=True)

    found, said, status = read_while(session, replace, *options)
    assert status == 1 and "deleted or replaced" in said
    assert {event["pid"] for event in found if event["kind"] == "counter"} == {found[0]["pid"]}


def test_readers_racing_with_keep_size_never_see_damage(session):
    session.start("output: {rotate_size: 8KiB, keep_size: 24KiB, flush_interval: 1ms}")
    script = Script(session)
    script.process.stdin.write("vary 3000 n\nsleep 1\n" * 400)
    script.process.stdin.flush()
    for _ in range(8):
        for words in (["check"], ["report", "--profile", "--jobs", "2"], ["top", "--once"],
                      ["export", "--to", "folded", "-o", "-"]):
            corering(*words, session.trace)
    script.finish()


def test_a_follower_shows_the_true_times_of_a_host_that_comes_late(two_runs, session):
    session.start()
    script = Script(session).do("mark 1 first")
    follower = session.spawn(CORERING, "print", session.trace, "--follow", "--format", "jsonl",
                             stdout=subprocess.PIPE)
    follower.stdout.readline()
    with contextlib.closing(Session(session.folder)) as other:
        other.trace = session.folder / "elsewhere"
        play(other, "mark 1 early", "sleep 50", "mark 1 later")
    script.do("mark 1 second").finish()
    assert "second" in follower.stdout.readline()
    files_of(other.trace)[0].parent.rename(session.trace / "other")
    early, later = (json.loads(follower.stdout.readline()) for _ in range(2))
    assert [early, later] == [event for event in events(session.trace)
                              if event["name"] in ("early", "later")]


def test_the_page_shows_damage_until_it_is_mended(trace, two_runs, session):
    files_of(trace)[2].write_bytes(b"")
    for _ in ("fresh", "with its cache"):
        viewer = Viewer(session)
        end = viewer.wait_until_summarized()["end_ns"]
        wait_until(lambda: "damaged" in viewer.ask("status")["notice"], "the notice")
        pid = events(two_runs[0])[0]["pid"]
        assert "the trace could not be read" in viewer.picture(0, end).band(pid, "gap")
        viewer.stop()
    shutil.copy(files_of(two_runs[0])[2], files_of(trace)[2])
    viewer = Viewer(session)
    assert viewer.wait_until_summarized()["notice"] == ""
    assert not any(viewer.picture(0, end).band(pid, "gap"))
