"""print, info and check: formats, filters, following, and damaged files."""

import csv
import io
import json
import os
import random
import re
import shutil
import subprocess

import pytest

from core import Script, Stress, chunks_of, files_of, outline, play
from harness import (CORERING, ROOT, Session, assert_balanced, corering, events, info, need_tool,
                     run, wait_until)


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    """Several files of several chunks, inside spans that last throughout."""
    session = Session(tmp_path_factory.mktemp("long"))
    try:
        session.start("output: {rotate_size: 16KiB}")
        script = Script(session).do("begin 1 main", "run 7 task", "begin 1 parked",
                                    "suspend 7 task")
        for i in range(40):
            script.do(f"begin 1 part{i}", "count 600 n", "mark 1 rare"
                      if i % 13 == 5 else "sleep 0",
                      f"end 1 part{i}")
            session.ctl("flush")
        script.do("resume 7 task", "end 1 parked", "finish 7 task", "end 1 main").finish()
        session.stop()
    finally:
        session.close()
    assert len(files_of(session.trace)) > 2
    return session.trace


def test_a_window_is_that_part_of_the_whole(long_trace):
    everything, chance = events(long_trace), random.Random(1)
    for _ in range(12):
        start, end = sorted(event["time_ns"] for event in chance.sample(everything, 2))
        window = ["--from", f"{start}ns", "--to", f"{end / 1e9:.9f}"]
        assert events(long_trace, *window) == [
            event for event in everything if start <= event["time_ns"] <= end]
    assert_balanced(events(long_trace, *window, "--all"))
    assert {"begin main~", "begin parked~"} <= set(outline(events(long_trace, *window, "--all")))
    assert events(long_trace, "--from", "1h") == []


@pytest.mark.parametrize("glob,pattern", [("rare", "rare"), ("part?7", "part.7"), ("main", "main"),
                                          ("par*", "par.*"), ("none", "none")])
def test_a_name_filter_is_that_part_of_the_whole(long_trace, glob, pattern):
    assert events(long_trace, "--name", glob) == [
        event for event in events(long_trace) if re.fullmatch(pattern, event["name"])]


def test_a_window_restates_silent_threads_but_not_unborn_ones(session):
    session.start("output: {flush_interval: 1h}")
    scripts = [Script(session).do(f"mark 1 {name}") for name in ("silent", "opens", "unborn")]
    for script in scripts:
        script.finish()
    session.stop()
    silent, opens, unborn = events(session.trace)
    restated = [event["tid"] for event in events(session.trace, "--all", "--from",
                                                 f"{opens['time_ns']}ns", kind="state")]
    assert silent["tid"] in restated and unborn["tid"] not in restated


def test_a_window_is_reached_by_seeking(long_trace, tmp_path):
    need_tool("strace")

    def reads(*filters):
        run("strace", "-e", "trace=pread64", "-o", tmp_path / "calls", CORERING, "print",
            long_trace,
            *filters)
        return (tmp_path / "calls").read_text().count("pread64")

    assert reads("--from", f"{events(long_trace)[-1]['time_ns']}ns") < reads() / 2


def test_every_file_stands_alone(long_trace, tmp_path):
    alone = tmp_path / "alone/host"
    alone.mkdir(parents=True)
    shutil.copy(files_of(long_trace)[1], alone)
    found = events(alone.parent)
    assert outline(found)[:2] == ["begin parked~", "begin main~"]
    assert_balanced(found)
    assert all(event in events(long_trace) for event in [e for e in found if "value" in e][:2])


def test_awkward_text_stays_text(session):
    names = ['=cmd|"a",b', "\x1b[2J\r\t", "bad\udcff", "back\\slash \u202e"]
    play(session, *(f"mark 1 {name}" for name in names), "note 0 @SUM(1)")
    assert [event["name"] for event in events(session.trace)[:4]] == [
        name.replace("\udcff", "\ufffd") for name in names]
    text = corering("print", session.trace).stdout + corering("info", session.trace).stdout
    assert not set(text) & set("\x1b\t\udcff\u202e") and "\\x1b[2J\\r\\t" in text
    table = subprocess.check_output([CORERING, "print", session.trace, "--format", "csv"]).decode()
    rows = list(csv.DictReader(io.StringIO(table, newline="")))
    assert [rows[0]["name"], rows[1]["name"], rows[4]["text"]] == [
        "'" + names[0], names[1], "'@SUM(1)"]


def test_following_gives_the_same_as_reading_afterwards(session):
    session.start("output: {rotate_size: 8KiB}")
    follower = session.spawn(CORERING, "print", session.trace, "--follow", "--format", "jsonl",
                             stdout=subprocess.PIPE)
    script = Script(session).do("begin 1 main")
    first = follower.stdout.readline()
    assert not info(session.trace)["complete"]
    assert "incomplete" in corering("check", session.trace).stdout
    script.do("count 20000 n", "end 1 main").finish()
    session.stop()
    assert [json.loads(line) for line in [first, *follower.stdout]] == events(session.trace)
    assert follower.wait() == 0


def test_reading_a_live_trace_stops_where_it_ended_on_opening(session):
    session.start("output: {flush_interval: 10ms}")
    stress = Stress(session, 1, 10)
    wait_until(lambda: info(session.trace)["events"] > 5000, "more than a pipe holds")
    reader = session.spawn(CORERING, "print", session.trace, stdout=subprocess.PIPE)
    reader.stdout.readline()
    session.ctl("flush")
    Script(session).do("mark 1 afterwards").finish()
    stress.finish()
    session.stop()
    assert "afterwards" not in reader.stdout.read()


@pytest.fixture
def small_trace(session):
    session.start()
    script = Script(session)
    for i in range(3):
        script.do(f"count 5 part{i}")
        session.ctl("flush")
    script.finish()
    session.stop()
    file, = files_of(session.trace)
    return session.trace, file, file.read_bytes()


def counters_in(trace, chunk_data):
    """The counters of a whole trace, chunk by chunk."""
    found = events(trace, kind="counter")
    return [[found.pop(0) for _ in range(5)] if count == 5 else []
            for _, _, count in chunks_of(chunk_data)]


def test_a_cut_file_gives_its_whole_chunks_and_is_no_damage(small_trace):
    trace, file, data = small_trace
    expected = counters_in(trace, data)
    for length in [*range(0, len(data), 37), len(data) - 1]:
        file.write_bytes(data[:length])
        assert events(trace, kind="counter") == [
            event for (offset, size, _), chunk in zip(chunks_of(data), expected)
            for event in chunk if offset + size <= length]
        assert "incomplete" in corering("check", trace).stdout


def test_a_changed_byte_costs_one_chunk_and_is_damage(small_trace):
    trace, file, data = small_trace
    expected = counters_in(trace, data)
    for at in [*range(0, len(data), 31), len(data) - 1]:
        file.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:])
        assert events(trace, kind="counter", status=1) == [
            event for (offset, size, _), chunk in zip(chunks_of(data), expected)
            for event in chunk if not offset <= at < offset + size]
        assert re.search(r"00000001.crt: bytes \d+ to", corering("check", trace, status=1).stdout)


@pytest.mark.parametrize("harm", ["deleted", "cut", "emptied"])
def test_harm_to_a_file_in_the_middle_is_damage(long_trace, tmp_path, harm):
    copy = shutil.copytree(long_trace, tmp_path / "copy")
    file = files_of(copy)[1]
    if harm == "deleted":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:-100 if harm == "cut" else 0])
    assert "damage:" in corering("check", copy, status=1).stdout
    found = events(copy, status=1)
    assert_balanced(found)
    assert "end part39" in outline(found)


def test_what_is_no_trace_and_wrong_usage(tmp_path, long_trace):
    assert "holds no trace" in corering("info", tmp_path, status=1).stderr
    assert "No such file" in corering("check", tmp_path / "absent", status=1).stderr
    for words in ([], ["dance"], ["info"], ["print", long_trace, "--format", "xml"],
                  ["print", long_trace, "--from", "soon"],
                  ["print", long_trace, "--from", "2s", "--to", "1s"]):
        assert corering(*words, status=2).stderr
    with open("/dev/full", "w") as full:
        assert subprocess.run([CORERING, "print", long_trace], stdout=full).returncode == 1


def test_the_hex_dump_in_the_format_page_is_a_trace(tmp_path):
    page = (ROOT / "docs/format.md").read_text()
    dump = "".join(re.findall(r"^ {4}[0-9a-f]{4}  ((?:[0-9a-f]{2} ?)+)", page, re.MULTILINE))
    (tmp_path / "00000001.crt").write_bytes(bytes.fromhex(dump))
    assert all(f"    {line}\n" in page for line in corering("print", tmp_path).stdout.splitlines())
    assert outline(events(tmp_path)) == ["begin solve", "counter n", "counter n", "end solve"]


@pytest.mark.parametrize("closed", ["folder", "file"])
def test_an_unreadable_host_does_not_pass_for_an_empty_one(long_trace, tmp_path, closed):
    copy = shutil.copytree(long_trace, tmp_path / "copy")
    other = shutil.copytree(files_of(copy)[0].parent, copy / "other")
    for path in [other] if closed == "folder" else other.iterdir():
        path.chmod(0)
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    for words in (["info"], ["print"], ["check"], ["report"], ["top", "--once"],
                  ["export", "--to", "folded", "-o", "-"]):
        result = run(*as_user, CORERING, *words, copy, status=1)
        assert re.search("other.*Permission denied|`corering check` says why",
                         result.stderr + result.stdout), words
    other.chmod(0o700)
