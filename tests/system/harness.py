"""Starts real collectors and programs for the system tests, and reads their traces."""

import json
import os
import shutil
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CORERING_BUILD", ROOT / "build"))
COLLECTORD = BUILD / "bin/collectord"
CORERING = BUILD / "bin/corering"
TIMEOUT = 120


def program(name):
    """The built form of tests/system/programs/NAME.c."""
    return BUILD / "tests/system/programs" / name


def need(present, what):
    """Skips the test for want of a package. In CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_tool(name):
    need(shutil.which(name), name)


def need_root(why):
    if os.geteuid() != 0:
        pytest.skip(f"needs root to {why}")


def run(*command, status=0, timeout=TIMEOUT, **options):
    """Runs a command to its end. `status=None` accepts any exit status."""
    options.setdefault("errors", "surrogateescape")
    result = subprocess.run([str(word) for word in command], capture_output=True,
                            timeout=timeout, **options)
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def corering(*arguments, **options):
    return run(CORERING, *arguments, **options)


def info(trace, **options):
    return json.loads(corering("info", trace, "--json", **options).stdout)


def events(trace, *filters, kind=None, **options):
    text = corering("print", trace, "--format", "jsonl", *filters, **options).stdout
    found = [json.loads(line) for line in text.split("\n") if line]
    return [event for event in found if kind in (None, event["kind"])]


def wait_until(condition, what, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def assert_balanced(found):
    """Every span ends, in order, on the track it began on."""
    stacks = {}
    for event in found:
        track = ("track", event["track"]) if event.get("track") else ("thread", event["tid"])
        stack = stacks.setdefault((event["host"], event["pid"], track), [])
        if event["kind"] == "begin":
            stack.append(event["name"])
        elif event["kind"] == "end":
            assert stack and stack.pop() == event["name"], event
    assert not any(stacks.values())


class Session:
    """A session of the test's own, with its trace folder and the processes started in it."""

    def __init__(self, folder):
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.folder = folder
        self.trace = folder / "trace"
        self.log = folder / "collectord.log"
        self.segment = Path(f"/dev/shm/corering-{os.geteuid()}-{self.name}")
        self.env = dict(os.environ, CORERING_SESSION=self.name)
        self.collector = None
        self.processes = []

    def config(self, text):
        path = self.folder / "config.yaml"
        path.write_text(text)
        return path

    def start(self, config="", wrapper=(), **options):
        """Starts collectord with this YAML, and waits until it is ready."""
        with open(self.log, "w") as log:
            self.collector = self.spawn(*wrapper, COLLECTORD, "-c", self.config(config), "-s",
                                        self.name, "-o", self.trace, stderr=log, **options)
        wait_until(lambda: self.collector.poll() is not None or ": ready" in self.log.read_text(),
                   "collectord")
        assert self.collector.poll() is None, self.log.read_text()

    def stepped_env(self, step):
        """In it, the wall clock is ahead by the seconds that the file `step` holds."""
        return dict(self.env, CLOCK_STEP=str(step), ASAN_OPTIONS="verify_asan_link_order=0",
                    LD_PRELOAD=str(BUILD / "tests/system/tools/stepped_clock.so"))

    def stop(self, status=0):
        """Stops collectord, and returns all that it said."""
        self.collector.send_signal(signal.SIGTERM)
        assert self.collector.wait(TIMEOUT) == status, self.log.read_text()
        return self.log.read_text()

    def wait_for(self, words):
        wait_until(lambda: words in self.log.read_text(), f"collectord to say {words!r}")

    def kill(self):
        self.collector.kill()
        self.collector.wait()

    def spawn(self, *command, **options):
        options.setdefault("env", self.env)
        self.processes.append(subprocess.Popen([str(word) for word in command], text=True,
                                               **options))
        return self.processes[-1]

    def run(self, *command, **options):
        options.setdefault("env", self.env)
        return run(*command, **options)

    def ctl(self, *words, **options):
        return corering("ctl", "-s", self.name, *words, **options)

    def record(self, *command, config="", **options):
        """Traces one command from start to end, and returns the events."""
        self.start(config)
        self.result = self.run(*command, **options)
        self.stop()
        return events(self.trace)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.segment.unlink(missing_ok=True)
