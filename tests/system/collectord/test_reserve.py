"""The trace leaves a reserve of its disk and its quotas."""

import os
import re
import shutil
import signal

import pytest

from core import (TOOLS, Script, Stress, advance, assert_accounted_for, assert_exactly_once,
                  files_of, outline, small_disk, verify)
from harness import CORERING, corering, events, info, need_tool, program, run, wait_until

MIB = 1 << 20
PATIENT = "rings: {size: 256KiB, wait_timeout: 60s}\n"
STOPPED, RESUMED = "recording has stopped", "there is room again"


def free(folder):
    return shutil.disk_usage(folder).free


def size_of(trace):
    return sum(file.stat().st_size for file in files_of(trace))


@pytest.mark.parametrize("setting, reserve", [("auto", MIB / 10), ("512KiB", MIB / 2),
                                              ("25%", MIB / 4)])
def test_a_run_ends_at_the_reserve(session, setting, reserve):
    with small_disk(session, "1m"):
        config = session.config(PATIENT + f"output: {{keep_free: {setting}}}")
        said = run(CORERING, "run", "-c", config, "-o", session.trace, "--", program("stress"), 2,
                   1000000, timeout=50).stderr
        corering("recover", "--discard", session.trace)
        assert reserve <= free(session.trace) < reserve + 200000
        assert_accounted_for(session.trace, 2000000)
        found = info(session.trace)
        assert found["complete"] and f"{found['dropped']} dropped" in said
        for text in said, "\n".join(found["notices"]):
            assert re.search(f"will stop in about [0-9].*output.keep_size(.|\n)*{STOPPED}", text)


def test_a_run_that_starts_in_the_reserve_is_not_taken_for_untraced(session):
    with small_disk(session, "1m"):
        config = session.config("rings: {size: 4MiB}\noutput: {keep_free: 900KiB}")
        (session.trace / "other").write_bytes(bytes(MIB // 2))
        trace = session.trace / "job"
        said = corering("run", "-c", config, "-o", trace, "--", program("stress"), 1,
                        500000).stderr
        corering("recover", "--discard", trace)
        assert info(trace)["dropped"] > 0 and "--trace" not in said


def test_others_fill_the_disk_and_free_it_again(session):
    with small_disk(session, "64m"):
        session.start(PATIENT + "output: {keep_free: 8MiB}")
        script = Script(session).do("begin 1 open", "mark 1 before")
        session.ctl("flush")
        with open(session.trace / "other", "wb") as other:
            os.posix_fallocate(other.fileno(), 0, 60 * MIB)
        session.wait_for(STOPPED)
        wait_until(lambda: STOPPED in str(info(session.trace)["notices"]), "the notice")
        size = size_of(session.trace)
        script.do("count 100000 n")
        assert re.search("keep_free.*\nstate +stopped", session.ctl("status").stdout)
        assert "reserve" in session.ctl("flush", status=1).stderr
        assert size_of(session.trace) == size
        (session.trace / "other").unlink()
        session.wait_for(RESUMED)
        session.ctl("flush")
        assert "state      recording" in session.ctl("status").stdout
        script.do("mark 1 after", "end 1 open").finish()
        session.stop()
        found = info(session.trace)
        assert found["dropped"] > 0 and found["waits"] == 0
        assert found["events"] + found["dropped"] == 100004
        assert outline(events(session.trace))[-2:] == ["mark after", "end open"]


def test_programs_wait_again_once_there_is_room(session):
    with small_disk(session, "1m"):
        session.start("rings: {size: 4KiB, wait_timeout: 60s}\noutput: {keep_free: 2MiB}")
        assert STOPPED in session.log.read_text()
        run("mount", "-o", "remount,size=64m", session.trace)
        session.wait_for(RESUMED)
        session.run(program("stress"), 2, 8000)
        session.stop()
        assert_exactly_once(session.trace, 16000)


def test_a_collector_killed_at_the_reserve_loses_no_count(session):
    with small_disk(session, "1m"):
        session.start(PATIENT)
        stress = Stress(session, nap_every=0)
        session.wait_for(STOPPED)
        session.kill()
        session.start(PATIENT)
        advance(stress, 100000)
        emitted = stress.finish()
        session.stop(status=1)
        assert_accounted_for(session.trace, emitted)
        assert "reserve" in corering("recover", session.trace, status=1).stderr
        run("mount", "-o", "remount,size=64m", session.trace)
        corering("recover", session.trace)
        assert_accounted_for(session.trace, emitted)


def test_old_files_still_go_at_the_reserve(session):
    """There is room for what keep_size always keeps, but not for a whole file more."""
    with small_disk(session, "1m"):
        session.start(PATIENT
                      + "output: {keep_free: 450KiB, keep_size: 600KiB, rotate_size: 200KiB}")
        session.run(program("stress"), 2, 600000)
        assert STOPPED not in session.stop()
        assert int(files_of(session.trace)[0].stem) > 3
        assert [tally.next for tally in verify(session.trace).values()][-1] == 600000


def test_deleting_the_trace_makes_room(session):
    with small_disk(session, "1m"):
        disk, session.trace = session.trace, session.trace / "trace"
        session.start(PATIENT)
        script = Script(session)
        session.run(program("stress"), 2, 1000000)
        session.wait_for(STOPPED)
        session.ctl("flush", status=1)
        shutil.rmtree(session.trace)
        session.wait_for(RESUMED)
        session.ctl("flush")
        script.do("mark 1 after").finish()
        session.stop()
        new, = disk.iterdir()
        assert outline(events(new, "--name", "after")) == ["mark after"]


def test_a_deleted_file_is_saved_where_there_is_no_room_for_two(session):
    with small_disk(session, "1m"):
        disk, session.trace = session.trace, session.trace / "trace"
        session.start("rings: {size: 32MiB}\noutput: {keep_free: 0}")
        session.collector.send_signal(signal.SIGSTOP)
        session.run(program("stress"), 1, 480000)
        shutil.rmtree(session.trace)
        session.collector.send_signal(signal.SIGCONT)
        session.wait_for("recording goes on")
        session.stop()
        new, = disk.iterdir()
        assert_exactly_once(new, 480000)
        if size_of(new) <= MIB / 2:
            pytest.skip("the events' times were so regular that there was room for two")


def test_the_last_inodes_are_left(session):
    with small_disk(session, "64m,nr_inodes=30"):
        session.start(PATIENT + "output: {rotate_size: 64KiB}")
        for i in range(os.statvfs(session.trace).f_ffree - 3):
            (session.trace / f"other{i}").touch()
        session.kill()
        session.start(PATIENT + "output: {rotate_size: 64KiB}")
        session.run(program("stress"), 2, 40000)
        assert os.statvfs(session.trace).f_ffree == 3
        assert "few more files" in session.stop()
        assert_exactly_once(session.trace, 80000)


def start_under_quota(session, line, config="", **variables):
    set_quota(session, line)
    session.start(PATIENT + config,
                  env=dict(os.environ, LD_PRELOAD=str(TOOLS / "quotas.so"), QUOTA_OF=session.trace,
                           QUOTA=session.folder / "quota", **variables))


def set_quota(session, line):
    (session.folder / "soon").write_text(line)
    (session.folder / "soon").rename(session.folder / "quota")


@pytest.mark.parametrize("whose, line, variables", [
    ("user", f"0 {os.geteuid()} 0 1024", {}),
    ("group", f"1 {os.getegid()} 1024 99999", {"QUOTA_BY_DEVICE": "1"})])
def test_a_quota_keeps_its_reserve(session, whose, line, variables):
    start_under_quota(session, line, **variables)
    session.run(program("stress"), 2, 300000)
    assert re.search(f"{STOPPED}.* of the {whose}'s quota", session.log.read_text())
    assert 0.75 * MIB < size_of(session.trace) < 0.9 * MIB
    set_quota(session, line.replace("1024", "99999"))
    session.wait_for(RESUMED)
    session.stop()
    assert_accounted_for(session.trace, 600000)


def test_a_quota_of_inodes_keeps_its_reserve(session):
    start_under_quota(session, f"0 {os.geteuid()} 0 0 100 95", "output: {rotate_size: 64KiB}")
    session.run(program("stress"), 2, 40000)
    session.stop()
    assert len(files_of(session.trace)) == 1
    assert_exactly_once(session.trace, 80000)


@pytest.mark.parametrize("size, reserve", [("5g", "512 MiB"), ("500g", "1 GiB"),
                                           ("10000g", "10 GiB"), ("1p", "100 GiB")])
def test_the_default_reserve_suits_the_size(session, size, reserve):
    kib = int(size[:-1]) << {"g": 20, "p": 40}[size[-1]]
    session.trace.mkdir()
    for i in range(1024):
        with open(session.trace / f"sparse{i}", "wb") as sparse:
            sparse.truncate(kib)
    start_under_quota(session, f"0 {os.geteuid()} 0 {kib}")
    assert f"a reserve of {reserve} of the user's quota" in session.log.read_text()


def test_the_disk_is_not_asked_for_each_chunk(session):
    need_tool("strace")
    calls = session.folder / "calls"
    session.start("rings: {size: 4KiB, wait_timeout: 60s}\noutput: {writer: pwrite}",
                  wrapper=["strace", "-D", "-e", "trace=%file,%stat,%statfs,%fstatfs,pwrite64",
                           "-o", calls], env=dict(session.env, ASAN_OPTIONS="detect_leaks=0"))
    before = len(calls.read_text())
    session.run(program("stress"), 1, 40000)
    made = calls.read_text()[before:].splitlines()
    writes = sum(call.startswith("pwrite64") for call in made)
    assert writes > 200 and len(made) - writes < writes / 3
