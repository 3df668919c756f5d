"""The slots of threads and processes come back, however their owners go."""

import os
import subprocess

import pytest

from core import Script
from harness import events, info, need_root, program, wait_until

PATIENT = "rings: {size: 1MiB, wait_timeout: 60s}\noutput: {flush_interval: 20ms}"
MORE_THAN_PROCESS_SLOTS, MORE_THAN_THREAD_SLOTS = 4200, 16800


def depart(session, *command):
    """Returns the program once its threads or children are gone. It lives on."""
    session.start(PATIENT)
    process = session.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            cwd=session.folder)
    assert process.stdout.readline() == "gone\n"
    return process


def assert_each_recorded_as_itself(session, process, count):
    process.communicate()
    session.stop()
    found = events(session.trace, kind="counter")
    assert len(found) == count and info(session.trace)["dropped"] == 0
    assert all(event["value"] == event["tid"] for event in found)


@pytest.mark.parametrize("how", ["shut-out", "setuid", "chroot"])
def test_a_child_that_cannot_open_the_segment_is_seen_to_end(session, how):
    if how != "shut-out":
        need_root(f"call {how}")
    process = depart(session, program("departures"), "processes", 10, how)
    wait_until(lambda: [thread["fate"] for thread in info(session.trace)["thread_list"]]
               == ["died"] * 10, "the children's ends")
    assert_each_recorded_as_itself(session, process, 10)


def test_such_children_come_and_go_for_ever_in_another_pid_namespace(session):
    need_root("make a pid namespace")
    process = depart(session, "unshare", "--pid", "--fork", program("departures"), "processes",
                     MORE_THAN_PROCESS_SLOTS, "chroot")
    assert_each_recorded_as_itself(session, process, MORE_THAN_PROCESS_SLOTS)


def test_such_children_are_seen_to_end_with_their_family(session):
    need_root("make a pid namespace")
    stranger = depart(session, program("departures"), "threads", 0)
    session.run("unshare", "--pid", "--fork", program("departures"), "processes", 3, "shut-out",
                stdin=subprocess.DEVNULL)
    session.ctl("flush")
    assert [thread["fate"] for thread in info(session.trace)["thread_list"]] == ["died"] * 3
    assert_each_recorded_as_itself(session, stranger, 3)


def test_threads_that_go_without_a_word_come_and_go_for_ever(session):
    process = depart(session, program("departures"), "threads", MORE_THAN_THREAD_SLOTS)
    assert_each_recorded_as_itself(session, process, MORE_THAN_THREAD_SLOTS)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_thread_that_records_in_its_destructors_keeps_to_its_own_slot(session):
    process = depart(session, program("departures"), "destructors", 2000)
    assert_each_recorded_as_itself(session, process, 2000)


def test_a_program_in_a_user_namespace_finds_its_session(session):
    inside = ["unshare", "--user", "--map-user=4321"]
    if session.run(*inside, "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    assert_each_recorded_as_itself(session,
                                   depart(session, *inside, program("departures"), "threads", 8), 8)


def test_deaths_are_seen_in_a_crowd_whose_locks_are_tested_in_turns(session):
    session.start(PATIENT)
    crowd = [Script(session) for _ in range(150)]
    for script in crowd:
        script.do("mark 1 alive")
    session.ctl("flush")
    # A zombie's pid is still in use, so only its lock tells.
    zombies, reaped = crowd[:4], crowd[4:8]
    for script in zombies + reaped:
        script.process.kill()
    for script in reaped:
        script.process.wait()

    def dead():
        return {thread["pid"] for thread in info(session.trace)["thread_list"]
                if thread["fate"] == "died"}
    wait_until(lambda: dead() == {script.process.pid for script in zombies + reaped}, "the deaths")
