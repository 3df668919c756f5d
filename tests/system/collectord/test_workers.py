"""The section `collector` of the config. tests/unit/collectord/test_windows.c has many rings."""

import contextlib
import os
from pathlib import Path

import pytest

from core import (Script, Stress, advance, assert_accounted_for, assert_exactly_once, files_of,
                  small_disk)
from harness import events, info, program


def workers_of(session):
    workers = []
    for task in Path(f"/proc/{session.collector.pid}/task").iterdir():
        with contextlib.suppress(OSError):  # The kernel's own threads come and go.
            if (task / "comm").read_text() == "worker\n":
                workers.append(int(task.name))
    return workers


@pytest.mark.parametrize("rotate_size", [1 << 18, 1 << 30])
@pytest.mark.parametrize("threads", [2, 9])
def test_a_backlog_is_shared_among_workers(session, threads, rotate_size):
    session.start(f"rings: {{wait_timeout: 1m}}\ncollector: {{threads: {threads}}}\n"
                  f"output: {{rotate_size: {rotate_size}}}")
    assert len(workers_of(session)) == threads
    session.run(program("stress"), 2, 300000)
    session.stop()
    assert_exactly_once(session.trace, 600000)
    assert max(file.stat().st_size for file in files_of(session.trace)) <= rotate_size


@pytest.mark.parametrize("config, workers", [
    ("", 0), ("collector: {threads: 1}", 0), ("output: {compression_threads: 0}", 0),
    ("output: {compression_threads: 2}", 3),
    ("collector: {threads: 2}\noutput: {compression_threads: 3}", 2)])
def test_a_quiet_job_has_only_the_workers_that_were_asked_for(session, config, workers):
    session.start(config)
    Script(session).do("mark 10 quiet")
    session.ctl("flush")
    assert len(workers_of(session)) == workers


def test_the_collector_keeps_to_those_of_its_cores_that_it_may_use(session):
    core = max(os.sched_getaffinity(0))
    session.start(f'collector: {{threads: 2, cores: "{core},4000-4095"}}')
    for thread in session.collector.pid, *workers_of(session):
        assert os.sched_getaffinity(thread) == {core}


def test_cores_that_are_all_out_of_reach_cost_no_events(session):
    session.start("collector: {cores: 4095}")
    assert os.sched_getaffinity(session.collector.pid) == os.sched_getaffinity(0)
    Script(session).do("mark 3 m").finish()
    assert "collector.cores names no core that the collector may use" in session.stop()
    assert len(events(session.trace)) == 3


def test_a_collector_with_workers_is_killed_and_given_orders(session):
    config = ("rings: {size: 1MiB, wait_timeout: 1m}\ncollector: {threads: 9}\n"
              "output: {rotate_size: 128KiB}")
    session.start(config)
    stress = Stress(session)
    for order in ["rotate"], ["flush"], ["disable", "nothing"], ["enable", "nothing"]:
        advance(stress, 50000)
        session.ctl(*order)
        session.kill()
        session.start(config)
    emitted = stress.finish()
    session.stop()
    assert_exactly_once(session.trace, emitted)
    assert info(session.trace)["truncated_spans"] == 0


def test_windows_under_way_keep_out_of_the_reserve(session):
    with small_disk(session, "2m"):
        session.start("rings: {size: 4MiB, wait_timeout: 1m}\ncollector: {threads: 9}\n"
                      "output: {keep_free: 1MiB}")
        session.run(program("stress"), 2, 1000000)
        session.stop(status=1)
        room = os.statvfs(session.trace)
        assert room.f_bavail * room.f_frsize >= 1 << 20
        assert "recording has stopped" in str(info(session.trace)["notices"])
        assert_accounted_for(session.trace, 2000000)
