"""Times commands that take turns at the machine, so that a change of its speed hits all alike.

A command's daemons are stopped with it, and count towards its CPU time. Since only one command
runs at a time, any new descendant of this process belongs to that one.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from common import cpu_s_of


# The default flush interval. A stopped daemon's timers run on, so in shorter turns it would wake
# more often for each second of its program than it does in real use.
TURN_S = 0.2
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Times:
    wall_s: float = 0
    cpu_s: float = 0
    processes: dict = field(default_factory=dict)  # By pid: name and CPU time, as last stopped.

    def cpu_s_of(self, name):
        return sum(cpu_s for its_name, cpu_s in self.processes.values() if its_name == name)


def children_by_parent():
    found = defaultdict(set)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb", 0) as stat:
            found[int(stat.read().rpartition(b")")[2].split()[1])].add(int(pid))
    return found


def own_children():
    return children_by_parent()[os.getpid()]


def descendants(excluded):
    children, found = children_by_parent(), [os.getpid()]
    for pid in found:
        found += sorted(children[pid] - excluded)
    return found[1:]


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Runner:
    def __init__(self, command, options):
        self.command, self.options = [str(word) for word in command], options
        self.errors = tempfile.TemporaryFile("w+")
        self.process = None
        self.pids = []  # Parents come first, so that they stop first and go on last.
        self.usage = Times()

    def take_turn(self, others):
        """Returns whether the command has ended."""
        began = time.monotonic()
        if self.process:
            send(reversed(self.pids), signal.SIGCONT)
        else:
            self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL,
                                            stderr=self.errors, **self.options)
            self.exit = os.pidfd_open(self.process.pid)
            self.pids = [self.process.pid]
        has_ended = select.select([self.exit], [], [], TURN_S)[0]
        if not has_ended:
            send(self.pids, signal.SIGSTOP)
        self.usage.wall_s += time.monotonic() - began
        if has_ended:
            self.reap(others)
        while not has_ended and (found := descendants(others)) != self.pids:
            self.pids = found
            send(found, signal.SIGSTOP)
        for pid in self.pids:
            with contextlib.suppress(OSError):
                self.usage.processes[pid] = (Path(f"/proc/{pid}/comm").read_text().strip(),
                                             cpu_s_of(pid))
        return has_ended

    def reap(self, others):
        while left := own_children() - others:
            pid, status, usage = os.wait4(left.pop(), 0)
            self.usage.cpu_s += usage.ru_utime + usage.ru_stime
            if pid == self.process.pid:
                self.process.returncode = os.waitstatus_to_exitcode(status)
        self.pids = []
        os.close(self.exit)
        with self.errors:
            self.errors.seek(0)
            if self.process.returncode:
                raise RuntimeError(f"{self.command} exited with {self.process.returncode}: "
                                   f"{self.errors.read()}")


def timed_in_turns(commands):
    """Takes pairs of a command and Popen's options. A wall time is the sum of a command's turns."""
    runners = [Runner(*command) for command in commands]
    waiting, earlier = list(runners), own_children()
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        while waiting:
            runner = waiting.pop(0)
            if not runner.take_turn(earlier.union(*(other.pids for other in waiting))):
                waiting.append(runner)
    finally:
        send(descendants(earlier), signal.SIGCONT)
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    return [runner.usage for runner in runners]
