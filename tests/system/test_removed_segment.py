"""The segment is removed under a running session, as logind's RemoveIPC= does."""

import os

from core import Script, outline
from harness import corering, events, program, wait_until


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
