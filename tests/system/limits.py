"""Just past the limits of docs/guarantees.md, what is lost is counted, and the rest goes on."""

import contextlib
import os
import select
import signal
import subprocess

import pytest

from harness import TIMEOUT, assert_balanced, events, info, program, wait_until

NO_ROOM, EXCESS = 77, 50


def record_crowd(session, of, count):
    session.start("rings: {wait_timeout: 200ms}" if of != "tracks" else "")
    crowd = session.spawn(program("crowd"), of, count, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, start_new_session=True)
    try:
        wait_until(lambda: crowd.poll() == NO_ROOM or select.select([crowd.stdout], [], [], 0)[0],
                   f"the {of}", TIMEOUT)
        if crowd.poll() == NO_ROOM:
            pytest.skip(f"needs room for {count} {of}")
        wait_until(lambda: "programs   1\n" in session.ctl("status").stdout, "their slots")
        session.ctl("flush")
        crowd.communicate(timeout=TIMEOUT)
        assert crowd.returncode == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(crowd.pid, signal.SIGKILL)
    session.stop()
    return info(session.trace)


@pytest.mark.parametrize("of, limit", [("threads", 16384), ("processes", 4096)])
def test_too_many_alive_at_once(session, of, limit):
    found = record_crowd(session, of, limit + EXCESS)
    assert found["events"] + found["dropped"] == limit + EXCESS + 1
    # The collector and the main program have slots too.
    assert EXCESS <= found["dropped"] <= EXCESS + 2
    assert len(events(session.trace, "--name", "afterwards")) == 1


def test_too_many_suspended_tracks(session):
    found = record_crowd(session, "tracks", 65536 + EXCESS)
    assert (found["dropped"], found["truncated_spans"], found["unmatched_ends"]) == (
        0, EXCESS, EXCESS)
    spans = events(session.trace, "--name", "a*")
    assert_balanced(spans)
    assert len(spans) == 2 * (65536 + EXCESS + 1)
