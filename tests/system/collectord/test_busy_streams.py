"""A busy stream keeps its shapes from chunk to chunk."""

import json

import pytest

from core import Script, outline
from harness import corering, events

BUSY = 20000
CR_WAITING = 3


@pytest.fixture(params=[1, 3], name="script")
def start_with_a_chunk_for_each_flush(session, request):
    session.start(f"output: {{flush_interval: 1h}}\ncollector: {{threads: {request.param}}}")
    return Script(session)


def test_a_name_that_is_classified_between_two_busy_chunks(session, script):
    for activity in 0, CR_WAITING:
        script.do(f"classify {activity} lock", "begin 1 lock", f"mark {BUSY} m", "end 1 lock")
        session.ctl("flush")
    script.process.kill()
    session.kill()
    span, = json.loads(corering("report", session.trace, "--json").stdout)["spans"]
    assert (span["count"], span["activity"]) == (2, "waiting")


def test_a_rare_name_is_found_among_chunks_that_only_list_it(session, script):
    for rare in 1, 0, 0, 2, 0:
        script.do(f"mark {BUSY} a", "mark 1 b", "mark 1 c", f"mark {rare} rare")
        session.ctl("flush")
    script.finish()
    session.stop()
    assert outline(events(session.trace, "--name", "rare")) == ["mark rare"] * 3
