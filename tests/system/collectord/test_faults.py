"""The table in docs/guarantees.md: kills, full disks and hostile segments."""

import errno
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

import soak
from core import (TOOLS, PATHS, Script, Stress, advance, assert_accounted_for,
                  assert_exactly_once, files_of, outline, play, small_disk, verify)
from harness import (COLLECTORD, corering, events, info, need_root, program, run, wait_until)

PATIENT = "rings: {size: 256KiB, wait_timeout: 60s}\n"
IMPATIENT = "rings: {size: 64KiB, wait_timeout: 100ms}\n"


@pytest.mark.parametrize("extra", PATHS.values(), ids=list(PATHS))
def test_the_program_is_killed_at_any_instant(session, extra):
    chance = random.Random(1)
    session.start(PATIENT)
    programs = []
    for i in range(20):
        programs.append(Stress(session, 4, 0, f"progress{i}", env=dict(session.env, **extra)))
        advance(programs[-1], 1)
        time.sleep(chance.random() * 0.003)
        programs[-1].kill()
    session.stop()
    tallies = verify(session.trace)
    for killed in programs:
        killed.assert_nothing_lost(tallies)


def test_info_shows_where_a_crashed_thread_was(session):
    session.record(program("awkward"), "crashes", status=-signal.SIGSEGV)
    thread, = info(session.trace)["thread_list"]
    assert thread["fate"] == "died"
    assert [span["name"] for span in thread["open_spans"]] == ["outer", "inner"]
    assert thread["last_events"][-1]["value"] == 42
    text = corering("info", session.trace).stdout
    assert "inner" in text and "last words 42" in text


def test_a_killed_programs_span_lasts_until_it_was_last_seen_alive(session):
    session.start("output: {flush_interval: 50ms}")
    script = Script(session).do("begin 1 stuck", "sleep 300")
    session.ctl("flush")
    script.process.kill()
    script.process.wait()
    session.stop()
    begin, end = events(session.trace)
    assert end["truncated"] and end["time_ns"] - begin["time_ns"] >= 300_000_000


@pytest.mark.parametrize("output", ["rotate_size: 1MiB", "compression_threads: 2"])
def test_the_collector_is_killed_or_restarted_100_times(session, output):
    chance = random.Random(2)
    config = PATIENT + f"output: {{{output}}}"
    session.start(config)
    stress = Stress(session)
    advance(stress)
    follower = session.spawn(*["sh", "-c",
                               '"$0" print "$1" --follow --name step --format csv | wc -l'],
                             Path(COLLECTORD).with_name("corering"), session.trace, stdout=-1)
    for _ in range(100):
        time.sleep(chance.random() * 0.01)
        session.kill()
        session.start(config)
    emitted = stress.finish()
    session.stop()
    assert_exactly_once(session.trace, emitted)
    assert info(session.trace)["truncated_spans"] == 0
    assert int(follower.communicate()[0]) == 1 + emitted // 4


def test_a_clean_restart_loses_nothing(session):
    session.start(PATIENT)
    stress = Stress(session)
    for _ in range(5):
        advance(stress)
        assert "still attached" in session.stop()
        session.start(PATIENT)
    emitted = stress.finish()
    session.stop()
    assert_exactly_once(session.trace, emitted)
    assert not session.segment.exists()


def test_random_kills_of_both(session):
    assert soak.one_round(session, random.Random(3), 40) > 0


def kill_both(session):
    session.start("output: {flush_interval: 1h}")
    script = Script(session).do("begin 1 open", "count 3 n")
    session.kill()
    script.process.kill()
    script.process.wait()
    return ["begin open", "counter n", "counter n", "counter n", "end open!"]


@pytest.mark.parametrize("way", ["by session", "by folder", "moved folder", "next collector"])
def test_both_are_killed(session, way):
    expected = kill_both(session)
    assert f"{session.name}: stale" in corering("recover", "--list").stdout
    if way == "moved folder":
        session.trace = session.trace.rename(session.folder / "moved")
    if way == "next collector":
        session.start()
        session.stop()
    else:
        corering("recover", *(["-s", session.name] if way == "by session" else [session.trace]))
    assert outline(events(session.trace)) == expected
    assert info(session.trace)["complete"] and not session.segment.exists()


@pytest.mark.parametrize("old_folder_is_gone", [False, True])
def test_leftovers_never_mix_into_the_next_job(session, old_folder_is_gone):
    expected, old = kill_both(session), session.trace
    if old_folder_is_gone:
        shutil.rmtree(old)
    else:
        session.trace = session.folder / "next"
    play(session, "mark 1 next")
    assert outline(events(session.trace)) == ["mark next"]
    if old_folder_is_gone:
        old, = session.folder.glob("trace.recovered-*")
    assert outline(events(old)) == expected


def test_a_stale_segment_can_be_discarded_but_a_live_one_cannot(session):
    session.start()
    corering("recover", "-s", session.name, "--discard", status=1)
    corering("recover", "-s", session.name, status=1)
    session.kill()
    corering("recover", "-s", session.name, "--discard")
    assert not session.segment.exists()


def test_a_trace_goes_on_over_a_new_segment_and_a_torn_tail(session):
    play(session, "begin 1 first", "end 1 first")
    with open(files_of(session.trace)[0], "r+b") as file:
        file.truncate(file.seek(0, 2) - 5)
    play(session, "mark 1 second", config="rings: {size: 64KiB}")
    assert outline(events(session.trace)) == ["begin first", "end first", "mark second"]
    assert info(session.trace)["streams"][0]["rings"][0]["size"] == 64 << 10


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "gone"])
def test_without_progress_the_program_waits_once_and_then_drops(session, how):
    session.start(IMPATIENT)
    session.collector.send_signal(how)
    os.waitid(os.P_PID, session.collector.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    # On one core: a thread that wakes on another fills that ring too, and its one wait is in two.
    core = min(os.sched_getaffinity(0))
    for _ in range(3):
        session.run("taskset", "-c", core, program("stress"), 1, 40000)
    if how == signal.SIGSTOP:
        session.collector.send_signal(signal.SIGCONT)
        assert "rings.wait_timeout (now 100 ms)" in session.stop()
    else:
        corering("recover", "-s", session.name)
    assert_accounted_for(session.trace, 120000)
    found = info(session.trace)
    assert found["waits"] == 1
    assert sum(event["value"] for event in events(session.trace,
                                                  kind="dropped")) == found["dropped"]
    assert f"{found['dropped']} dropped" in corering("check", session.trace).stdout


@pytest.mark.parametrize("output", ["writer: auto", "writer: pwrite", "compression_threads: 2"])
def test_writing_resumes_when_a_full_disk_has_room(session, output):
    with small_disk(session, "256k"):
        session.start(IMPATIENT + f"output: {{keep_free: 0, {output}}}")
        stress = Stress(session)
        wait_until(lambda: "No space left" in session.log.read_text(), "the message")
        advance(stress, 50000)
        corering("check", session.trace)
        assert "No space left" in session.ctl("flush", status=1).stderr
        run("mount", "-o", "remount,size=64m", session.trace)
        wait_until(lambda: " again\n" in session.log.read_text(), "writing to resume")
        advance(stress)
        emitted = stress.finish()
        session.stop()
        assert_accounted_for(session.trace, emitted)


@pytest.mark.parametrize("threads", [0, 2])
def test_stopping_on_a_full_disk_counts_the_loss_and_keeps_the_rings(session, threads):
    with small_disk(session, "256k"):
        session.start(IMPATIENT + f"output: {{keep_free: 0, compression_threads: {threads}}}")
        session.run(program("stress"), 2, 200000)
        assert "corering recover" in session.stop(status=1)
        assert_accounted_for(session.trace, 400000)
        before = info(session.trace)["events"]
        run("mount", "-o", "remount,size=64m", session.trace)
        corering("recover", session.trace)
        assert_accounted_for(session.trace, 400000)
        assert info(session.trace)["events"] > before


@pytest.mark.parametrize("error", [errno.EIO, errno.EDQUOT])
def test_short_writes_and_write_errors(session, error):
    fault = session.folder / "fault"
    session.start(IMPATIENT + "output: {writer: pwrite}",
                  env=dict(os.environ, LD_PRELOAD=str(TOOLS / "faulty_writes.so"),
                           FAULT=str(fault)))
    stress = Stress(session)
    advance(stress)
    (session.folder / "soon").write_text(str(error))
    (session.folder / "soon").rename(fault)
    wait_until(lambda: os.strerror(error) in session.log.read_text(), "the message")
    advance(stress, 50000)
    fault.unlink()
    emitted = stress.finish()
    session.stop()
    assert_accounted_for(session.trace, emitted)


def test_a_file_size_limit_starts_new_files(session):
    session.start(PATIENT)
    session.kill()
    session.start(PATIENT, wrapper=["prlimit", "--fsize=200000"])
    session.run(program("stress"), 2, 200000)
    assert "file size limit" in session.stop()
    assert_exactly_once(session.trace, 400000)


def test_a_file_size_limit_lowered_during_the_run(session):
    session.start(IMPATIENT)
    resource.prlimit(session.collector.pid, resource.RLIMIT_FSIZE, (100000, resource.RLIM_INFINITY))
    session.run(program("stress"), 2, 200000)
    assert "File too large" in session.log.read_text()
    resource.prlimit(session.collector.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    session.stop()
    assert_accounted_for(session.trace, 400000)


def with_shm_of(size, *command, **options):
    need_root("mount a small /dev/shm")
    return run("unshare", "--mount", "sh", "-c",
               f'mount -t tmpfs -o size={size} small /dev/shm && exec "$@"', "sh", *command,
               **options)


@pytest.mark.parametrize("size", ["64m", "16m", "2m"])
def test_default_sizes_shrink_to_fit_dev_shm(session, size):
    with_shm_of(size, Path(COLLECTORD).with_name("corering"), "run", "-o", session.trace, "-c",
                session.config("rings: {wait_timeout: 60s}"), "--", program("stress"), 4, 40000)
    assert_exactly_once(session.trace, 160000)


def test_explicit_sizes_that_do_not_fit_are_refused(session):
    said = with_shm_of("64m", COLLECTORD, "-o", session.trace, "-c",
                       session.config("rings: {size: 64MiB}"), status=1).stderr
    assert "rings.size" in said and "64 MiB free" in said and "ready" not in said


@pytest.mark.parametrize("seed", range(12))
def test_a_scribbled_segment(session, seed):
    chance = random.Random(seed)
    session.start("rings: {size: 64KiB, wait_timeout: 100ms}")
    stress = Stress(session)
    advance(stress)
    session.collector.send_signal(signal.SIGSTOP)
    advance(stress, 20000)
    size = session.segment.stat().st_size
    with open(session.segment, "r+b") as segment:
        # The rings are at the end. Even seeds spare the header.
        for _ in range(1 if seed < 4 else 300):
            start = 0 if seed < 4 else chance.randrange(size - 600000, size - 4096)
            start = max(start, 32768) if seed % 2 == 0 else start
            segment.seek(start)
            length = size - start if seed < 4 else chance.randrange(4096)
            segment.write(bytes(length) if seed in (2, 3) else chance.randbytes(length))
    session.collector.send_signal(signal.SIGCONT)
    assert session.collector.wait(60) == 1
    assert "segment is damaged" in session.log.read_text()
    stress.finish()
    corering("check", session.trace)
    found = info(session.trace)
    assert found["complete"] and any("damaged" in notice for notice in found["notices"])


@pytest.mark.parametrize("size", [0, 1 << 20])
def test_a_truncated_segment(session, size):
    session.start()
    Script(session).do("mark 1 before").finish()
    session.ctl("flush")
    os.truncate(session.segment, size)
    assert session.collector.wait(60) == 1
    assert "truncated" in session.log.read_text()
    assert outline(events(session.trace)) == ["mark before", "notice"]
    assert info(session.trace)["complete"]


def test_two_collectors_are_refused(session):
    session.start()
    other = session.folder / "other"
    assert "holds session" in run(COLLECTORD, "-s", session.name, "-o", other, status=1).stderr
    assert not other.exists()
    second = [COLLECTORD, "-s", session.name + "-2", "-o", session.trace]
    assert "another collectord is writing" in run(*second, status=1).stderr
    Script(session).do("mark 1 unharmed").finish()
    session.stop()
    assert "holds the trace of session" in run(*second, status=1).stderr
    assert not Path(f"{session.segment}-2").exists()
    assert outline(events(session.trace)) == ["mark unharmed"]


def test_another_users_segment_is_refused(session):
    need_root("give a file away")
    session.start()
    session.kill()
    os.chown(session.segment, 65534, 65534)
    before = session.segment.read_bytes()
    assert "another user" in run(COLLECTORD, "-s", session.name, "-o", session.trace,
                                 status=1).stderr
    assert "not private" in session.run(program("stress"), 1, 8).stderr
    assert session.segment.read_bytes() == before


@pytest.mark.parametrize("call", ["setup", "enter"])
def test_io_uring_forbidden(session, call):
    session.start(PATIENT, wrapper=[program("refuse_call"), f"io_uring_{call}", "EPERM"])
    session.run(program("stress"), 4, 40000)
    session.stop()
    assert_exactly_once(session.trace, 160000)
    assert info(session.trace)["streams"][0]["writer"] == "pwrite"


def test_a_counter_that_the_kernel_does_not_trust(session):
    need_root("hide the clock source")
    (session.folder / "source").write_text("hpet\n")
    session.start(wrapper=["unshare", "--mount", "sh", "-c",
                           'mount --bind "$0" /sys/devices/system/'
                           'clocksource/clocksource0/current_clocksource && exec "$@"',
                           session.folder / "source"])
    session.run(program("stress"), 2, 8000)
    session.stop()
    assert_exactly_once(session.trace, 16000)
    assert info(session.trace)["streams"][0]["clock"] == "monotonic"
