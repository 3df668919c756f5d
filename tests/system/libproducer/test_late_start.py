"""Any order of starting: programs before their collector, and after it."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from core import PATHS, Stress, advance
from harness import (BUILD, CORERING, ROOT, assert_balanced, corering, events, info, need_root,
                     program, run, wait_until)
from late import Early, assert_rightly_named

ALARM = Path(f"/dev/shm/corering.{os.geteuid()}.alarm")
ROUND = ["counter", "begin", "mark", "mark", "end", "interval", "interval"]


@pytest.fixture(params=PATHS)
def any_path(request, session):
    session.env.update(PATHS[request.param])


def kinds_by_worker(trace):
    found = {}
    for event in events(trace):
        if event["kind"] in {*ROUND, "state"}:
            found.setdefault(event["worker"], []).append(event["kind"])
    return found


def start_anew(session, name, config=""):
    session.trace = session.folder / name
    session.start(config)


def own_files(pid):
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line.split()[5] for line in maps if "/dev/shm/corering" in line}


def test_the_first_events_after_a_collectors_start_are_whole(session, any_path):
    early = Early(session, 8)
    early.round()
    session.start()
    early.round()
    status = Path(f"/proc/{early.pid}/status").read_text()
    assert "\nThreads:\t9\n" in status and len(os.listdir(f"/proc/{early.pid}/fd")) == 3
    early.finish()
    session.stop()

    assert kinds_by_worker(session.trace) == {worker: ["state", *ROUND] for worker in range(8)}
    found = events(session.trace)
    assert_rightly_named(found)
    assert_balanced(found)
    assert {event["rank"] for event in found} == {5}
    for event in found:
        if event["name"] == "labelled":
            assert (event["labels"], event["args"]["word"]) == ({"way": "out"}, "hello")
        if event["kind"] == "interval":
            assert event["args"]["end"] - event["args"]["start"] == pytest.approx(1e6, abs=1e3)
            assert 0 < event["args"]["end"] <= event["time_ns"] + 1000
    described = corering("info", session.trace).stdout
    assert all(f" worker {worker} (early " in described for worker in range(8))
    workers = run(CORERING, "report", session.trace).stdout.split("\nWorkers\n")[1]
    assert workers.split("\n")[0].split()[-2:] == ["idle", "io"]


def test_filters_hold_for_earlier_names_and_can_be_changed(session):
    early = Early(session, 1)
    session.start("events: {exclude: [n599, record_round]}")
    early.round()
    session.ctl("flush")
    session.ctl("enable", "n599")
    session.ctl("disable", "round")
    early.round()
    session.ctl("pause")
    early.round()
    early.finish()
    session.stop()
    assert [event["name"] for event in events(session.trace) if event["kind"] in ROUND[:3]] == [
        "round", "labelled", "n599", "labelled"]


def test_another_sessions_collector_leaves_a_program_waiting(session, tmp_path):
    early = Early(session, 2)
    for number in range(2):
        other = session.spawn(BUILD / "bin/collectord", "-s", f"{session.name}.other", "-o",
                              tmp_path / f"other{number}", stderr=subprocess.PIPE)
        assert ": ready" in other.stderr.readline()
        early.round()
        other.terminate()
        assert " 0 events" in other.communicate()[1]
    assert own_files(early.pid) == {str(ALARM)}
    session.start()
    early.round()
    early.finish()
    session.stop()
    assert len(early.counters_in(session.trace)) == 2


@pytest.mark.parametrize("path,end",
                         [("rseq", "kill"), ("own rseq", "stop"), ("spare rings", "kill")])
def test_a_program_outlives_collectors_and_their_segments(session, path, end):
    session.env.update(PATHS[path])
    session.start()
    early = Early(session, 4, "restless")
    for number, clock in enumerate(["monotonic", "auto"]):
        getattr(session, end)()
        session.segment.unlink()
        start_anew(session, f"trace{number}", f"rings: {{clock: {clock}}}")
        wait_until(lambda: len({event["tid"] for event in early.counters_in(session.trace)}) == 4,
                   "events of every thread")
        assert own_files(early.pid) - {str(ALARM)} == {str(session.segment)}
        assert f"{session.segment} (deleted)" not in Path(f"/proc/{early.pid}/maps").read_text()
    early.finish()
    session.stop()
    for number in range(2):
        assert assert_rightly_named(events(session.folder / f"trace{number}")) > 0


def test_a_program_that_waits_for_a_dead_collector_goes_over_to_a_new_one(session):
    session.start("rings: {size: 4KiB, wait_timeout: 1h}")
    stress = Stress(session, 2, 0)
    advance(stress)
    session.kill()
    session.segment.unlink()
    start_anew(session, "second", "rings: {size: 4KiB}")
    advance(stress)
    stress.finish()
    session.stop()
    found = info(session.trace)
    assert found["events"] > 4000 and (found["threads"], found["dropped"]) == (2, 0)


def test_a_program_whose_names_are_all_off_outlives_a_removed_segment(session):
    session.start("events: {start_paused: true}")
    early = Early(session, 2)
    session.collector.send_signal(signal.SIGSTOP)
    session.segment.unlink()
    session.collector.send_signal(signal.SIGCONT)
    session.stop()
    early.round()
    assert own_files(early.pid) == {str(ALARM)}
    start_anew(session, "second")
    early.round()
    early.finish()
    session.stop()
    assert kinds_by_worker(session.trace) == {worker: ["state", *ROUND] for worker in range(2)}


def test_a_binary_of_the_first_release_starts_late(session):
    built = session.folder / "puppet"
    run("gcc", "-D_GNU_SOURCE", f"-I{ROOT}/tests/compat/api-1/include", f"-I{ROOT}", "-pthread",
        ROOT / "tests/system/programs/puppet.c", "-o", built, f"-L{BUILD}/lib", "-lcorering",
        f"-Wl,-rpath,{BUILD}/lib,--allow-shlib-undefined")
    old = session.spawn(built, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    print("note 0 before", file=old.stdin, flush=True)
    old.stdout.readline()
    session.start()
    old.communicate("note 0 after\n")
    session.stop()
    assert [event["text"] for event in events(session.trace)] == ["after"]


def test_late_starts_can_be_refused(session):
    early = Early(session, 1, env=dict(session.env, CORERING_LATE_START="0"))
    session.start()
    early.round()
    assert not own_files(early.pid)
    early.finish()
    session.stop()
    assert info(session.trace)["events"] == 0


@pytest.mark.parametrize("setup,left", [
    ("true", ["65536"]),
    ("ulimit -f 1", ["0"]),
    ("head -c 128k /dev/zero > /dev/shm/full", ["0"]),
    ("head -c 64k /dev/zero | tr '\\0' '\\1' > $alarm; chmod 600 $alarm", ["65536"]),
    ("echo other > $alarm; chmod 600 $alarm; chown 12345 $alarm", ["6"]),
    ("echo other > /dev/shm/target; chmod 600 /dev/shm/target; ln -s target $alarm", ["6"]),
], ids=["plain", "file limit", "full", "half rung", "another user's", "link"])
def test_programs_without_a_collector_leave_one_small_file_at_most(session, setup, left):
    need_root("mount a small /dev/shm")
    result = session.run("unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs -o size=128k small /dev/shm; alarm={ALARM}; {setup}
        for session in a b c; do echo | CORERING_SESSION=$session {program("early")} 2; done
        stat -Lc %s /dev/shm/corering*""")
    assert (result.stdout.split(), result.stderr) == (["ready"] * 6 + left, "")


def test_attach_turns_events_on_and_off_again(session, tmp_path):
    if corering("attach", os.getpid(), "-o", tmp_path / "probe", "--for", "1ms",
                status=None).returncode:
        pytest.skip("needs a kernel that allows sampling")
    early, bystander = Early(session, 2), Early(session, 1)
    for name in "first", "second":
        attach = session.spawn(CORERING, "attach", early.pid, "-o", tmp_path / name,
                               stderr=subprocess.PIPE)
        assert "sampling until" in attach.stderr.readline()
        early.round()
        bystander.round()
        attach.terminate()
        assert "left programs running" not in attach.communicate()[1] and attach.returncode == 0
        assert info(tmp_path / name)["streams"][0]["closed"]
        assert kinds_by_worker(tmp_path / name) == {0: ["state", *ROUND], 1: ["state", *ROUND]}
    early.round()
    assert own_files(early.pid) == {str(ALARM)}
    assert not list(Path("/dev/shm").glob(f"corering.*.invitation.*.{early.pid}"))
    early.finish()
