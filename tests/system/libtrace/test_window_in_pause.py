"""A window that starts inside a pause knows of it, also where a key chunk lies between the two."""

import subprocess

import pytest

from harness import corering, events, program
from scripting import report


def say(process, *lines):
    for line in lines:
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"


def start_script(session):
    return session.spawn(program("script"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def recorded_ns(trace, *window):
    return report(trace, *window)["trace"]["worker_ns"]


@pytest.mark.parametrize("reach", ["thread", "process", "session"])
def test_paused_time_is_not_work(session, tmp_path, reach):
    session.start()
    script = start_script(session)
    say(script, "begin 1 a", "end 1 a")
    if reach == "session":
        session.ctl("pause")
    else:
        say(script, f"pause {int(reach == 'process')}")
    session.ctl("flush")
    session.ctl("rotate")
    say(script, "sleep 30")
    if reach == "session":
        session.ctl("resume")
    else:
        say(script, f"unpause {int(reach == 'process')}")
    say(script, "begin 1 b", "sleep 2", "end 1 b")
    script.communicate()
    session.stop()

    resumed_ns = events(session.trace, kind="resume")[0]["time_ns"]
    after = recorded_ns(session.trace, "--from", f"{resumed_ns}ns")
    inside = "--from", f"{resumed_ns - 20_000_000}ns"
    assert recorded_ns(session.trace, *inside) == after >= 2_000_000
    corering("cut", session.trace, "-o", tmp_path / "cut", *inside)
    assert recorded_ns(tmp_path / "cut") == after

    min(session.trace.glob("*/*.crt")).unlink()
    assert 2_000_000 <= recorded_ns(session.trace) <= after
    assert events(session.trace, kind="pause")[0]["clipped"]


def test_a_pause_ends_with_its_segment(session):
    session.start()
    session.ctl("pause")
    session.stop()
    session.segment.unlink(missing_ok=True)
    session.record(program("script"), input="begin 1 a\nsleep 2\nend 1 a\n")
    assert recorded_ns(session.trace) >= 2_000_000
