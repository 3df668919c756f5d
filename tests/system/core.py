"""Drives the stress and script programs, and checks what they recorded."""

import os
import re
import signal
import socket
import struct
import subprocess
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, TIMEOUT, corering, info, need_root, program, run, wait_until

TOOLS = BUILD / "tests/system/tools"
OWN_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
WITHOUT_RSEQ = dict(OWN_RSEQ, CORERING_OWN_RSEQ="0")
PATHS = {"rseq": {}, "own rseq": OWN_RSEQ, "spare rings": WITHOUT_RSEQ}
# Set to run the traced programs under an emulator: its command, and where they were built.
EMULATOR = os.environ.get("CORERING_EMULATOR", "").split()
EMULATED_BUILD = os.environ.get("CORERING_EMULATED_BUILD")

Tally = namedtuple("Tally", "first recorded dropped next")


def traced(name):
    """The command that runs a test program."""
    if EMULATOR:
        return [*EMULATOR, f"{EMULATED_BUILD}/tests/system/programs/{name}"]
    return [program(name)]


def verify(trace):
    """Checks every event of the stress program, and returns a Tally for each tid."""
    rows = [list(map(int, line.split())) for line in run(TOOLS / "verify",
                                                         trace).stdout.splitlines()]
    return {row[0]: Tally(*row[1:]) for row in rows}


def assert_exactly_once(trace, emitted):
    tallies = verify(trace).values()
    assert all(tally.first == 0 and tally.recorded == tally.next for tally in tallies)
    assert sum(tally.recorded for tally in tallies) == emitted
    found = info(trace)
    assert (found["events"], found["dropped"], found["complete"]) == (emitted, 0, True)


def assert_accounted_for(trace, emitted):
    verify(trace)
    found = info(trace)
    assert found["dropped"] > 0
    assert found["events"] + found["dropped"] == emitted


class Stress:
    """The stress program, running until it is told to finish."""

    def __init__(self, session, threads=3, nap_every=200, name="progress", **options):
        self.file = session.folder / name
        self.threads = threads
        self.process = session.spawn(*traced("stress"), threads, 0, nap_every, self.file,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

    def returned(self):
        """How many calls of each thread have returned."""
        data = self.file.read_bytes() if self.file.exists() else b""
        return {tid: count for tid, count in struct.iter_unpack("qq", data) if tid}

    def total(self):
        return sum(self.returned().values())

    def finish(self):
        output = self.process.communicate(timeout=TIMEOUT)[0]
        assert self.process.returncode == 0
        return int(output)

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def assert_nothing_lost(self, tallies):
        """A call that was under way may be there too."""
        for tid, returned in self.returned().items():
            tally = tallies.get(tid, Tally(0, 0, 0, 0))
            assert (tally.first, tally.dropped) == (0, 0)
            assert tally.recorded == tally.next and tally.recorded - returned in (0, 1)


def advance(stress, events=5000):
    goal = stress.total() + events
    wait_until(lambda: stress.total() >= goal, "the program to go on")


class Script:
    """The script program. do("begin 1 solve", ...) returns once the calls have."""

    def __init__(self, session, **options):
        self.process = session.spawn(*traced("script"), stdin=subprocess.PIPE,
                                     stdout=subprocess.PIPE, errors="surrogateescape", **options)

    @classmethod
    def of(cls, process):
        """For one that has been started in another way."""
        script = cls.__new__(cls)
        script.process = process
        return script

    def do(self, *lines):
        for line in lines:
            self.process.stdin.write(line + "\n")
            self.process.stdin.flush()
            assert self.process.stdout.readline() == "done\n"
        return self

    def finish(self):
        self.process.communicate(timeout=TIMEOUT)
        assert self.process.returncode == 0


def play(session, *lines, config=""):
    """Traces one run of the script program."""
    session.start(config)
    Script(session).do(*lines).finish()
    return session.stop()


def outline(found):
    """Events in short: "begin solve", with ! for truncated and ~ for clipped."""
    return [f"{event['kind']} {event['name']}".strip() + "!" * event.get("truncated", 0)
            + "~" * event.get("clipped", 0) for event in found]


def files_of(trace):
    return sorted(trace.glob("*/*.crt"))


def published_trace(session_name):
    status = corering("ctl", "-s", session_name, "status", status=None).stdout
    return Path(re.search("^trace +(.*)", status, re.MULTILINE)[1])


class Bystander:
    """Files with a collector's names, at a path that it once had."""

    def __init__(self, trace):
        self.folder = trace / socket.gethostname()
        self.folder.mkdir(parents=True)
        self.names = {".lock", "00000001.crt", "00000003.crt"}
        for name in self.names:
            (self.folder / name).write_text(name)

    def assert_untouched(self):
        assert {file.name: file.read_text() for file in self.folder.iterdir()} == {
            name: name for name in self.names}


@contextmanager
def small_disk(session, size):
    """Mounts one at the session's trace folder."""
    need_root("mount a small file system")
    disk = session.trace
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", f"size={size}", "small", disk)
    try:
        yield
    finally:
        session.close()
        run("umount", "--lazy", disk)


def chunks_of(data):
    """The offset, size and number of events of each chunk of an intact file."""
    offset = 0
    while offset < len(data):
        size, count = struct.unpack_from("<II", data, offset + 16)
        yield offset, size, count
        offset += size
