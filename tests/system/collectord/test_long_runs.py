"""Rotation, retention, huge files, and what must stay flat."""

import os
import struct
import subprocess
from pathlib import Path

import pytest

from core import Script, chunks_of, files_of, outline, play, verify
from harness import TIMEOUT, assert_balanced, corering, events, info, need_tool, program, run


def test_what_is_kept_after_100_rotations_has_its_names_and_open_spans(session):
    session.start("output: {rotate_size: 16KiB, keep_size: 64KiB}\nrings: {wait_timeout: 1m}")
    silent = Script(session).do("begin 1 silent", "state 0 asleep")
    busy = Script(session).do("begin 1 main", "run 3 task", "begin 1 inner")
    while int(files_of(session.trace)[-1].stem) < 100:
        busy.do("count 100000 n")
        session.ctl("flush")
    session.ctl("rotate")
    busy.do("count 5 n", "end 1 inner", "finish 3 task", "end 1 main").finish()
    silent.do("end 1 silent").finish()
    session.stop()
    sizes = [file.stat().st_size for file in files_of(session.trace)]
    assert 32 << 10 <= sum(sizes) <= 64 << 10 and max(sizes) <= 16 << 10
    found = events(session.trace)
    assert_balanced(found)
    assert sorted(line for line in outline(found) if line not in ("counter n", "wait")) == [
        "begin inner~", "begin main~", "begin silent~", "end inner", "end main", "end silent",
        "state asleep~", "track_finish task", "track_resume task~"]
    assert info(session.trace)["streams"][0]["rotated_away"]


@pytest.mark.parametrize("threads, depth, way", [(60, 5000, "together"), (60, 5200, "in-turn")])
def test_many_deep_threads_keep_their_spans(session, threads, depth, way):
    session.start("rings: {wait_timeout: 1m}")
    deep = session.spawn(program("deep"), threads, depth, way, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE)
    assert deep.stdout.readline() == "deep\n"
    session.ctl("rotate")
    deep.communicate(timeout=TIMEOUT)
    session.stop()
    whole = info(session.trace)
    assert whole["events"] == 2 * threads * depth
    files_of(session.trace)[0].unlink()
    for found in whole, info(session.trace):
        assert (found["truncated_spans"], found["unmatched_ends"]) == (0, 0)


def test_files_above_4_gib(session):
    play(session, "mark 1 low")
    file, = files_of(session.trace)
    # A hole stands in for the first 5 GiB. It ends in junk, so it is damage and is not cut off.
    with open(file, "r+b") as grown:
        _, size, _ = list(chunks_of(grown.read()))[-1]
        grown.write(b"junk" * size)
        grown.seek(5 << 30)
        grown.write(b"junk")
    play(session, "begin 1 high", "end 1 high", config="output: {rotate_size: 8GiB}")
    assert files_of(session.trace) == [file] and file.stat().st_size > 5 << 30
    found = events(session.trace, status=1)
    assert outline(found) == ["mark low", "notice", "begin high", "end high"]
    assert events(session.trace, "--from", f"{found[2]['time_ns']}ns") == found[2:]


def footprint(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) << 10, len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="ASan holds on to freed memory")
def test_memory_and_descriptors_stay_flat(session):
    session.start("output: {rotate_size: 4MiB, keep_size: 16MiB}\nrings: {wait_timeout: 1m}")
    silent = Script(session).do("begin 1 silent")
    seen = []
    for _ in range(6):
        session.run(program("stress"), 16, 120000)
        session.run(program("awkward"), "many_threads", 300)
        session.ctl("flush")
        seen.append(footprint(session.collector.pid))
    silent.finish()
    assert seen[-1][0] - seen[1][0] < 3 << 20 and seen[-1][0] < 32 << 20
    assert seen[-1][1] <= seen[1][1] + 1


def test_the_page_cache_does_not_keep_the_trace(session):
    need_tool("fincore")
    if run("stat", "-f", "-c", "%T", session.folder).stdout.strip() in ("tmpfs", "overlayfs"):
        pytest.skip("needs a temporary folder on a plain disk")
    session.start("rings: {wait_timeout: 1m}")
    while files_of(session.trace)[0].stat().st_size < 16 << 20:
        session.run(program("stress"), 2, 400000)
    os.sync()
    session.run(program("stress"), 2, 400000)
    session.stop()
    cached, size = map(int, run("fincore", "-bn", "-o", "RES,SIZE",
                                files_of(session.trace)[0]).stdout.split())
    assert cached < size / 2
    assert all(tally.recorded == 400000 for tally in verify(session.trace).values())


def test_an_idle_collector_sleeps(session):
    def wakeups():
        status = Path(f"/proc/{session.collector.pid}/status").read_text()
        return int(status.split("voluntary_ctxt_switches:")[1].split()[0])

    session.start()
    Script(session).do("mark 1 m", "sleep 300")
    before = wakeups()
    with pytest.raises(subprocess.TimeoutExpired):
        session.collector.wait(1)
    assert wakeups() - before < 40


def test_a_chunk_that_claims_to_be_huge_costs_no_memory(session):
    play(session, "mark 1 m")
    file, = files_of(session.trace)
    data = bytearray(file.read_bytes())
    struct.pack_into("<II", data, 16, 0xfffffff0, 0xfffffff0)
    file.write_bytes(data)
    assert " 1 event," in corering("check", session.trace, status=1).stdout
