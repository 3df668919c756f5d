"""Triggers keep the time around them as cuts, out of keep_size's reach."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import COLLECTORD, corering, events, need_tool, program, run, wait_until
from scripting import COLLECTIVE, COMMUNICATING, Script, finding, report


def start(session, triggers, output="flush_interval: 10ms", **options):
    session.start(f"rings: {{size: 64KiB}}\noutput: {{{output}}}\ntriggers: {{{triggers}}}",
                  **options)
    return session.spawn(program("script"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def say(process, *lines):
    for line in lines:
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"


def kept(session):
    return sorted(path.parent for path in session.folder.glob("trace.kept/[0-9]*/why.txt"))


def why(folder):
    assert corering("check", folder).stdout.startswith("ok: ")
    return (folder / "why.txt").read_text()


def marks(folder):
    return [event["name"] for event in events(folder, kind="mark")]


def watcher(session):
    pid = session.collector.pid
    return wait_until(lambda: [int(child) for child in
                               Path(f"/proc/{pid}/task/{pid}/children").read_text().split()],
                      "corering-triggers")[0]


def holds(pid, what):
    try:
        return any(what in os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:
        return False


def test_the_time_around_a_mark_outlives_keep_size(session):
    script = start(session, "marks: ['bad*'], before: 1h, after: 1h",
                   "flush_interval: 10ms, rotate_size: 16KiB, keep_size: 64KiB")
    say(script, "mark 1 before", "mark 1 bad-luck")
    wait_until(lambda: holds(watcher(session), "00000001.crt"), "the first file to be pinned")
    while list(session.trace.glob("*/00000001.crt")):
        say(script, "vary 2000 n", "sleep 100")
    say(script, "mark 1 after")
    script.communicate()
    assert "corering-triggers: kept " in session.stop()
    folder, = kept(session)
    assert folder.name.endswith("_mark") and "the mark bad-luck of script" in why(folder)
    assert marks(folder) == ["before", "bad-luck", "after"]
    assert marks(session.trace) == ["after"]


def test_a_long_span_fires_while_it_is_open_and_a_short_one_never(session):
    script = start(session, "spans: [{name: slow, longer_than: 20ms}, {name: '*', longer_than: 1h}]"
                            ", before: 0, after: 1ms")
    say(script, "mark 1 earlier", "begin 1 other", "sleep 30", "end 1 other", "begin 1 slow")
    wait_until(lambda: say(script, "mark 1 tick", "sleep 5") or kept(session), "a cut")
    folder, = kept(session)
    assert "the span slow of script" in why(folder) and "still open after 20 ms" in why(folder)
    assert "earlier" not in marks(folder)
    say(script, "end 1 slow")
    session.stop()
    assert ["took" in why(folder) for folder in kept(session)] == [False, True]


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_program_that_dies_by_a_signal(session, is_killed):
    script = start(session, "signals: true, before: 1h, after: 0")
    say(script, "mark 1 last-words")
    wait_until(lambda: holds(watcher(session), "pidfd"), "the program to be watched")
    if is_killed:
        script.send_signal(signal.SIGKILL)
        wait_until(lambda: kept(session), "a cut")
    script.communicate()
    session.stop()
    assert len(kept(session)) == is_killed
    for folder in kept(session):
        assert f"script (pid {script.pid}) died by signal 9" in why(folder)
        assert marks(folder) == ["last-words"]


def test_a_death_that_ends_the_trace_fires_once_while_the_disk_syncs(session):
    need_tool("strace")
    script = start(session, "signals: true, after: 1h", wrapper=[
        "strace", "-Dqq", "-o/dev/null", "-etrace=fdatasync",
        "-einject=fdatasync:delay_exit=500ms"])
    say(script, "mark 1 last-words")
    wait_until(lambda: holds(watcher(session), "pidfd"), "the program to be watched")
    script.kill()
    wait_until(lambda: not holds(watcher(session), "pidfd"), "the death to be judged")
    script.communicate()
    session.stop()
    folder, = kept(session)
    reason, = why(folder).splitlines()
    assert "died by signal 9" in reason


def test_a_hang_is_kept_with_what_shows_it(session):
    session.start("rings: {size: 64KiB}\ntriggers: {hangs: true, before: 1h, after: 0}")
    script = Script()
    ranks = script.ranks(2, Barrier=COMMUNICATING)
    for rank in ranks:
        rank.span("Barrier", 0, 7, 0, 2, -1, 0, 0, fields=COLLECTIVE)
    ranks[0].begin("solve")
    ranks[1].begin("Barrier", 7, 1, 2, -1, 0, 0, fields=COLLECTIVE)
    ranks[0].delay(100_000)
    ranks[1].delay(0)
    job = session.spawn(program("scripted"), stdin=subprocess.PIPE, start_new_session=True)
    try:
        job.stdin.write("\n".join(script.lines) + "\n")
        job.stdin.close()
        folder, = wait_until(lambda: kept(session), "a cut")
    finally:
        os.killpg(job.pid, signal.SIGKILL)
    assert folder.name.endswith("_hang") and "solve" in why(folder)
    assert finding(report(folder), "hung")["rank"] == 0


def test_a_slowdown_is_kept(session):
    script = start(session, "slowdowns: true, before: 1h, after: 0")
    say(script, *["begin 1 step", "sleep 10", "end 1 step"] * 30)
    wait_until(lambda: say(script, "begin 1 step", "sleep 150", "end 1 step") or kept(session),
               "a cut")
    assert kept(session)[0].name.endswith("_slowdown") and "step" in why(kept(session)[0])


def test_the_budget_narrows_a_cut_and_lets_the_oldest_go(session):
    script = start(session, "marks: ['bad*'], before: 1h, after: 0, keep_size: 64KiB")
    (session.folder / "trace.kept/mine").mkdir(parents=True)
    for number in range(6):
        say(script, *["vary 1000 n", "sleep 2"] * 10, f"mark 1 bad-{number}")
        wait_until(lambda: session.log.read_text().count(": kept ") > number, "a cut")
    session.stop()
    shelf = session.folder / "trace.kept"
    assert sum(path.stat().st_size for path in shelf.rglob("*") if path.is_file()) <= 64 << 10
    assert (shelf / "mine").is_dir()
    reasons = [why(folder) for folder in kept(session)]
    assert all("Less time is kept" in reason for reason in reasons)
    assert "bad-0" not in "".join(reasons)
    assert any(marks(folder)[-1] == "bad-5" for folder in kept(session))


def test_without_triggers_no_process_is_started(session):
    session.start("triggers: {before: 1s}")
    session.ctl("flush")
    pid = session.collector.pid
    assert not Path(f"/proc/{pid}/task/{pid}/children").read_text()


@pytest.mark.parametrize("triggers, message", [
    ("spans: [{name: a}]", "expected both name and longer_than"),
    ("spans: [{name: a, longer_than: 5}]", "triggers.spans[0].longer_than"),
    (f"marks: [{'a' * 256}]", "1 to 255 bytes"), ("keep_size: 1KiB", "at least 64 KiB"),
    ("signals: maybe", "triggers.signals"), (f"marks: [{'a,' * 33}]", "32")])
def test_bad_triggers_are_refused(tmp_path, triggers, message):
    (tmp_path / "config.yaml").write_text(f"triggers: {{{triggers}}}")
    assert message in run(COLLECTORD, "-c", tmp_path / "config.yaml", "--check", status=2).stderr
