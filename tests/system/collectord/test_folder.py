"""A collector touches only the folder that it opened, whatever happens to the path."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from core import (Bystander, Script, Stress, advance, assert_exactly_once, files_of, outline, play,
                  published_trace, small_disk, verify)
from harness import CORERING, TIMEOUT, corering, events, info, program, run, wait_until
from mpi_jobs import Mpi

PATIENT = "rings: {size: 256KiB, wait_timeout: 60s}\n"


def host_folder(trace):
    return files_of(trace)[0].parent


def move_trace(trace):
    return trace.rename(trace.with_name("moved"))


def move_trace_away(trace):
    (trace.parent / "far/away").mkdir(parents=True)
    return trace.rename(trace.parent / "far/away/moved")


def move_host(trace):
    return host_folder(trace).rename(trace.with_name("just the host"))


@pytest.mark.parametrize("move", [move_trace, move_host])
def test_rotation_and_retention_follow_a_moved_folder(session, move):
    session.start(PATIENT + "output: {rotate_size: 16KiB, keep_size: 64KiB}")
    moved = move(session.trace)
    bystander = Bystander(session.trace)
    session.run(program("stress"), 1, 80000)
    wait_until(lambda: published_trace(session.name) == moved, "the new place")
    assert f"bytes in {moved}\n" in session.stop()
    bystander.assert_untouched()
    tally, = verify(moved).values()
    assert tally.first > 0 and tally.first + tally.recorded == 80000


def test_a_link_that_is_swapped(session):
    first, second = session.folder / "first", session.folder / "second"
    first.mkdir()
    session.trace.symlink_to(first)
    session.start(PATIENT + "output: {rotate_size: 16KiB}")
    bystander = Bystander(second)
    session.trace.unlink()
    session.trace.symlink_to(second)
    session.run(program("stress"), 1, 8000)
    session.kill()
    corering("recover", "-s", session.name)
    bystander.assert_untouched()
    assert_exactly_once(first, 8000)


def delete_while_stopped(session, folder):
    session.collector.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, session.collector.pid, os.WSTOPPED | os.WNOWAIT)
    shutil.rmtree(folder)
    bystander = Bystander(session.trace) if folder != session.trace.parent else None
    session.collector.send_signal(signal.SIGCONT)
    return bystander


@pytest.mark.parametrize("what", ["trace", "host", "parent"])
def test_recording_goes_on_when_the_folder_is_deleted(session, what):
    session.trace = session.folder / "job/trace"
    session.start(PATIENT)
    stress = Stress(session, 1)
    advance(stress)
    folders = {"trace": session.trace, "host": host_folder(session.trace),
               "parent": session.trace.parent}
    bystander = delete_while_stopped(session, folders[what])
    beside = session.folder if what == "parent" else session.trace.parent
    new = beside / f"trace.recovered-{session.name}"
    if what != "trace":
        session.ctl("flush")  # It saves the wait for more to be deleted.
    session.wait_for(f"recording goes on in {new}\n")
    assert published_trace(session.name) == new
    advance(stress)
    emitted = stress.finish()
    assert session.stop().count(f"bytes in {new}\n") == 1
    assert_exactly_once(new, emitted)
    if bystander:
        bystander.assert_untouched()


def test_a_folder_deleted_twice_and_just_before_the_end(session):
    session.start()
    script = Script(session).do("begin 1 open")
    shutil.rmtree(session.trace)
    session.ctl("flush")
    shutil.rmtree(published_trace(session.name))
    script.do("end 1 open").finish()
    session.stop()
    new, = session.folder.glob("trace*")
    assert outline(events(new, "--name", "open")) == ["begin open", "end open"]


def test_of_a_big_deleted_file_only_the_end_is_saved(session):
    """Big, that is, for the room above the reserve."""
    with small_disk(session, "6m"):
        disk, session.trace = session.trace, session.trace / "trace"
        session.start(PATIENT)
        script = Script(session).do("begin 1 open")
        session.run(program("stress"), 1, 1200000)
        session.ctl("flush")
        size = files_of(session.trace)[0].stat().st_size
        session.collector.send_signal(signal.SIGSTOP)
        shutil.rmtree(session.trace)
        script.do("count 1000 n")
        session.collector.send_signal(signal.SIGCONT)
        session.ctl("flush")
        script.do("end 1 open").finish()
        session.stop()
        new, = disk.iterdir()
        assert files_of(new)[0].stat().st_size < size / 2
        assert outline(events(new, "--name", "open")) == ["begin open~", "end open"]
        assert [event["value"] for event in events(new, "--name", "n")] == list(range(1000))


def test_a_deleted_file_is_made_again(session):
    session.start()
    script = Script(session).do("begin 1 open")
    session.ctl("flush")
    files_of(session.trace)[0].unlink()
    session.wait_for(f"recording goes on in {session.trace}\n")
    script.do("end 1 open").finish()
    session.stop()
    assert outline(events(session.trace)) == ["begin open", "notice", "end open"]


def delete(trace):
    shutil.rmtree(trace)


def replace_with_copy(trace):
    moved = move_trace(trace)
    shutil.copytree(moved, trace.with_name("backup"))
    return moved


@pytest.mark.parametrize("change", [move_trace, move_host, replace_with_copy, delete])
def test_recover_finds_the_trace_and_leaves_its_old_path_alone(session, change):
    session.start("output: {flush_interval: 1h}")
    Script(session).do("mark 1 last").finish()
    session.kill()
    Script(session).do("mark 1 unwritten").finish()
    new = change(session.trace) or session.folder / f"trace.recovered-{session.name}"
    bystander = Bystander(session.trace)
    assert f"bytes in {new}\n" in corering("recover", "-s", session.name).stderr
    bystander.assert_untouched()
    assert outline(events(new))[-1] == "mark unwritten"


def test_recover_refuses_another_runs_folder(session):
    play(session, "mark 1 earlier")
    earlier = move_trace(session.trace)
    session.start()
    session.kill()
    Script(session).do("mark 1 later").finish()
    assert "another run" in corering("recover", earlier, status=1).stderr
    assert outline(events(earlier)) == ["mark earlier"]


@pytest.mark.parametrize("change", [move_trace_away, move_host, delete])
def test_run_restarts_its_collector_where_the_trace_is(session, change):
    job = session.spawn(CORERING, "run", "-o", session.trace, "--", program("script"),
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    script = Script.of(job).do("mark 1 before")
    status = corering("ctl", session.trace, "status").stdout
    name, pid = re.search(r"session +(\S+)", status)[1], int(re.search(r"pid (\d+)", status)[1])
    os.kill(pid, signal.SIGSTOP)
    new = change(session.trace) or session.folder / f"trace.recovered-{name}"
    bystander = Bystander(session.trace)
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: published_trace(name) == new, "the next collector")
    script.do("mark 1 after")
    said = job.communicate(timeout=TIMEOUT)[1]
    assert f"bytes in {new}\n" in said and "no events" not in said
    bystander.assert_untouched()
    assert outline(events(new))[-1] == "mark after" and info(new)["complete"]
    assert change == delete or outline(events(new)) == ["mark before", "mark after"]


def test_a_new_job_keeps_the_name_of_a_deleted_trace(session):
    config = session.config("output: {rotate_size: 8KiB, keep_size: 32KiB}")
    job = session.spawn(CORERING, "run", "-c", config, "-o", session.trace, "--", program("script"),
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    script = Script.of(job).do("mark 1 first")
    corering("ctl", session.trace, "flush")
    shutil.rmtree(session.trace)
    run(CORERING, "run", "-o", session.trace, "--", program("stress"), 1, 800)
    script.do("count 30000 n").finish()
    assert_exactly_once(session.trace, 800)
    new, = session.folder.glob("trace.recovered-*")
    assert events(new, "--name", "n")[-1]["value"] == 29999


def test_ranks_hold_no_roll_call_in_another_jobs_folder(tmp_path):
    mpi = Mpi("mpich", tmp_path)
    mpi.env["CORERING_MPI_WAIT_MS"] = "100"
    replace = 'mv trace moved && mkdir trace && touch -d @1 trace && exec "$@"'
    mpi.run(*mpi.traced("sh", "-c", replace, "sh", *mpi.launcher, "-n", 2, "env", "-u",
                        "MPI_LOCALNRANKS", mpi.program("ring"), 4))
    assert mpi.trace.stat().st_mtime == 1
    assert events(tmp_path / "moved", kind="send")
