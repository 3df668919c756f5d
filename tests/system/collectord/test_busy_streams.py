"""What collectord does differently under load: threads that compress, and shapes that last."""

import json
from pathlib import Path

import pytest

from core import Script, assert_exactly_once, files_of, outline
from harness import corering, events, program

BUSY = 20000
CR_WAITING = 3


@pytest.mark.parametrize("rotate_size", [1 << 18, 1 << 30])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_backlog_is_compressed_on_threads(session, threads, rotate_size):
    session.start("rings: {wait_timeout: 1m}\n"
                  f"output: {{compression_threads: {threads}, rotate_size: {rotate_size}}}")
    tasks = Path(f"/proc/{session.collector.pid}/task").iterdir()
    assert [(task / "comm").read_text() for task in tasks].count("compress\n") == threads
    session.run(program("stress"), 2, 300000)
    session.stop()
    assert_exactly_once(session.trace, 600000)
    assert max(file.stat().st_size for file in files_of(session.trace)) <= rotate_size


def start_with_a_chunk_for_each_flush(session):
    session.start("output: {flush_interval: 1h}")
    return Script(session)


def test_a_name_that_is_classified_between_two_busy_chunks(session):
    script = start_with_a_chunk_for_each_flush(session)
    for activity in 0, CR_WAITING:
        script.do(f"classify {activity} lock", "begin 1 lock", f"mark {BUSY} m", "end 1 lock")
        session.ctl("flush")
    script.process.kill()
    session.kill()
    span, = json.loads(corering("report", session.trace, "--json").stdout)["spans"]
    assert (span["count"], span["activity"]) == (2, "waiting")


def test_a_rare_name_is_found_among_chunks_that_only_list_it(session):
    script = start_with_a_chunk_for_each_flush(session)
    for rare in 1, 0, 0, 2, 0:
        script.do(f"mark {BUSY} a", "mark 1 b", "mark 1 c", f"mark {rare} rare")
        session.ctl("flush")
    script.finish()
    session.stop()
    assert outline(events(session.trace, "--name", "rare")) == ["mark rare"] * 3
