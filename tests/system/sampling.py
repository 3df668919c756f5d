"""Runs tests/sampler/facts, and reads what it prints while checking the promises of sink.h."""

import os
import re
from collections import Counter, defaultdict, namedtuple
from types import SimpleNamespace

import pytest

from harness import BUILD, ROOT, run
from stock_programs import build

FACTS = BUILD / "tests/sampler/facts"
SAMPLER = BUILD / "lib/corering/corering-sampler"
# A user's samplers share one allowance of locked memory, so each test process has its own user.
NOBODY = "setpriv", f"--reuid={100000 + os.getpid()}", "--regid=65534", "--clear-groups"
SOURCES = ROOT / "tests/sampler"
KERNEL, CUT = "[kernel]", "[cut]"
Frame = namedtuple("Frame", "function object file line inlined")
Sample = namedtuple("Sample", "time thread frames names")
Totals = namedtuple("Totals", "running waiting kernel minor_faults major_faults")
Process = namedtuple("Process", "pid parent own_pid namespace start_ticks rank name command")


class Facts:
    def __init__(self, text):
        self.processes, self.execs, self.threads, self.samples, self.notices = [], [], [], [], []
        self.watermarks, self.lost, self.forgets, self.now = [], 0, 0, 0
        self.alive, self.frames, self.stacks = {}, {}, {0: ()}
        for line in text.split("\n")[:-1]:
            fact, *fields = line.split("\t")
            if fact not in ("frame", "stack", "forget", "cost", "paused", "resumed"):
                time = int(fields.pop(0))
                assert time >= self.now, line
                self.now = time
            if handler := getattr(self, "on_" + fact, None):
                handler(*fields)

    def on_process(self, *fields):
        self.processes.append(Process(*map(int, fields[:6]), *fields[6:8]))

    def on_exec(self, *fields):
        self.execs.append(Process(*map(int, fields[:6]), *fields[6:8]))

    def on_start(self, tid, pid, own_tid, is_new):
        assert tid not in self.alive and any(p.pid == int(pid) for p in reversed(self.processes))
        self.alive[tid] = SimpleNamespace(
            tid=int(tid), pid=int(pid), own_tid=int(own_tid), is_new=is_new == "1", name="",
            state="unknown", since=self.now, start=self.now, spent=defaultdict(int), totals=[])
        self.threads.append(self.alive[tid])

    def on_name(self, tid, name):
        self.alive[tid].name = name

    def on_state(self, tid, state, cpu):
        thread = self.alive[tid]
        thread.spent[thread.state] += self.now - thread.since
        thread.state, thread.since = state, self.now

    def on_exit(self, tid, is_detached):
        self.on_state(tid, "unknown", -1)
        self.alive.pop(tid).is_detached = is_detached == "1"

    def on_totals(self, tid, *numbers):
        self.alive[tid].totals.append(Totals(*map(int, numbers)))

    def on_frame(self, number, inlined, function, path, file, line):
        assert int(number) == len(self.frames) + 1
        self.frames[int(number)] = Frame(function, path, file, int(line), inlined == "1")

    def on_stack(self, number, parent, frame):
        assert int(number) == len(self.stacks)
        self.stacks[int(number)] = (*self.stacks[int(parent)], self.frames[int(frame)])

    def on_forget(self):
        self.frames, self.stacks, self.forgets = {}, {0: ()}, self.forgets + 1

    def on_sample(self, tid, cpu, stack):
        frames = self.stacks[int(stack)]
        self.samples.append(Sample(self.now, self.alive[tid], frames,
                                   [frame.function for frame in frames]))

    def on_lost(self, since, count):
        self.lost += int(count)

    def on_notice(self, text):
        self.notices.append(text)

    def on_watermark(self, samples, cpu_ns):
        self.watermarks.append((int(samples), int(cpu_ns)))

    def user_samples(self):
        return [sample for sample in self.samples if sample.names != [KERNEL]]

    def inside(self, function):
        return [sample for sample in self.samples if function in sample.names]

    def whole_share(self):
        return 1 - len(self.inside(CUT)) / len(self.user_samples())

    def thread(self, name):
        thread, = (thread for thread in self.threads if thread.name == name)
        return thread

    def chains(self, function, among):
        """Counts the stacks that hold the function, keeping the names that match a pattern."""
        return Counter(" ".join(name for name in sample.names
                                if name == CUT or re.fullmatch(among, name))
                       for sample in self.inside(function))


def need_perf_events():
    if not SAMPLER.exists():
        pytest.skip("this build has no sampler")
    if obstacle := run(SAMPLER, "--check", status=None).stderr:
        pytest.skip(obstacle)


def read(path):
    return Facts(path.read_text(errors="replace") if path.exists() else "")


def sample(folder, *command, options=("-z", 999), wrapper=(), tool=FACTS, **more):
    result = run(*wrapper, tool, "-o", folder / "facts", *options, *command, cwd=folder, **more)
    facts = read(folder / "facts")
    assert not facts.alive
    facts.stdout = result.stdout
    return facts


def compiled(output, source="planted.c", *flags, compiler="gcc"):
    return build(output, SOURCES / source, "-O2", *flags, compiler=compiler)
