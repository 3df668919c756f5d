"""The segment is removed under a running session, as logind's RemoveIPC= does."""

import os
import subprocess

from core import Script, outline
from harness import CORERING, corering, events, info, program, wait_until


def remove(session):
    session.segment.unlink()
    wait_until(session.segment.exists, "the link")


def test_old_and_new_programs_and_ctl_go_on(session):
    session.start()
    old = Script(session).do("begin 1 old")
    for _ in range(2):
        remove(session)
        Script(session).do("mark 1 new").finish()
        session.ctl("flush")
    assert "collector running" in corering("recover", "--list", "-s", session.name).stdout
    old.do("end 1 old").finish()
    session.stop()
    assert [line for line in outline(events(session.trace)) if line != "notice"] == [
        "begin old", "mark new", "mark new", "end old"]
    assert not os.path.lexists(session.segment)
    assert ["tracing goes on" in notice for notice in info(session.trace)["notices"]] == [True]


def test_a_link_left_by_a_killed_collector_is_in_nobodys_way(session):
    session.start()
    remove(session)
    session.kill()
    assert session.run(program("stress"), 1, 8).stderr == ""
    assert session.name not in corering("recover", "--list").stdout
    session.start()
    Script(session).do("mark 1 next").finish()
    session.stop()
    assert outline(events(session.trace))[-1] == "mark next"


def test_programs_do_not_wait_for_a_collector_that_could_not_find_them(session):
    session.start("rings: {size: 4KiB, wait_timeout: 1h}")
    script = Script(session).do("mark 1 before")
    remove(session)
    assert "go on untraced" in session.stop()
    script.do("count 5000 n").finish()
    assert not os.path.lexists(session.segment)


# The collector is stopped first, so the second program starts with nothing in the segment's place.
JOB = """
    segment=/dev/shm/corering-$(id -u)-$CORERING_SESSION
    collector=$("$0" ctl status | sed -n 's/^collector.*pid //p')
    "$1" one_event
    kill -STOP $collector
    until grep -q '^State:.T' /proc/$collector/status; do sleep 0.01; done
    rm $segment
    "$1" one_event
    kill -KILL $collector
    "$1" one_event
    echo $segment
"""


def test_a_job_loses_nothing_though_its_collector_is_killed_too(session):
    said = session.run(CORERING, "run", "-o", session.trace, "--", "sh", "-ec", JOB, CORERING,
                       program("awkward"), stdin=subprocess.DEVNULL)
    assert len(events(session.trace, kind="counter")) == 3 and info(session.trace)["complete"]
    assert not os.path.lexists(said.stdout.strip())
