"""The cost of an event in the traced thread, in the collector, on disk and in the reader."""

import json
import os
import shutil
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import lttng
from common import BUILD, COLLECTORD, CORERING, program, timed

ROUNDS = 5
EVENTS = 50_000_000
SESSION = f"bench-{os.getpid()}"
ENV = dict(os.environ, CORERING_SESSION=SESSION)
MIB = 1 << 20


@dataclass
class Loop:
    event_ns: float
    clock_ns: float
    began_s: float
    ended_s: float

    @classmethod
    def of(cls, usage):
        return cls(*map(float, usage.output.split()))

    @property
    def clock_reads(self):
        return self.event_ns / self.clock_ns


class Collector:
    def __init__(self, table, config=""):
        self.trace = table.scratch / "core-trace"
        shutil.rmtree(self.trace, ignore_errors=True)
        (table.scratch / "core.yaml").write_text(config)
        self.process = subprocess.Popen(
            [COLLECTORD, "-c", table.scratch / "core.yaml", "-s", SESSION, "-o", self.trace],
            stderr=subprocess.PIPE, text=True)
        while ": ready" not in self.process.stderr.readline():
            assert self.process.poll() is None
        self.segment_bytes = Path(f"/dev/shm/corering-{os.geteuid()}-{SESSION}").stat().st_size

    def cpu_ns(self):
        """With that of io_uring's workers, even those that have gone."""
        return time.clock_gettime_ns(~self.process.pid << 3 | 2)

    def peak_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def stop(self, events):
        self.process.send_signal(signal.SIGTERM)
        said = self.process.communicate()[1]
        if f" {events} events, 0 dropped" not in said:
            raise RuntimeError(f"expected {events} events: {said}")


@dataclass
class Run:
    loop: Loop
    collector_ns: float
    to_disk_s: float
    beyond_segment: int
    trace: Path


def traced(table, name, threads=1, events=EVENTS):
    collector = Collector(table)
    cpu_before = collector.cpu_ns()
    loop = Loop.of(timed(program(name), threads, events // threads, env=ENV))
    timed(CORERING, "ctl", "-s", SESSION, "flush")
    run = Run(loop, (collector.cpu_ns() - cpu_before) / events, time.monotonic() - loop.began_s,
              collector.peak_bytes() - collector.segment_bytes, collector.trace)
    collector.stop(events // threads * threads)
    return run


def measure_one_thread(table):
    ours, theirs, sizes, their_sizes, decoded = [], [], [], [], []
    with lttng.Lttng() as peer:
        for _ in range(ROUNDS):
            ours.append(traced(table, "counter_loop"))
            sizes.append(json.loads(timed(CORERING, "info", ours[-1].trace, "--json").output)
                         ["bytes"] / EVENTS)
            decoded.append(EVENTS / timed(CORERING, "check", ours[-1].trace).cpu_s)
            usage, trace = peer.record()
            theirs.append(Loop.of(usage))
            their_sizes.append(sum(path.stat().st_size for path in trace.rglob("channel_*"))
                               / lttng.EVENTS)
        their_off = [Loop.of(peer.untraced(10 * EVENTS)) for _ in range(ROUNDS)]
    pairs = list(zip(ours, theirs))
    babeltrace = statistics.median(lttng.babeltrace_events_per_second(table))

    table.add("a bare clock read", [run.loop.clock_ns for run in ours], "ns")
    table.add("CR_COUNTER in the traced thread", [run.loop.clock_reads for run in ours],
              "clock reads", at_most=1.25)
    table.add("  cheaper than LTTng-UST", [b.event_ns / a.loop.event_ns for a, b in pairs], "times",
              at_least=8)
    table.add("collector CPU per event", [run.collector_ns / run.loop.clock_ns for run in ours],
              "clock reads", at_most=1.25)
    table.add("events to disk, one thread", [EVENTS / run.to_disk_s / 1e6 for run in ours], "M/s")
    table.add("  against LTTng-UST's loop alone",
              [EVENTS / a.to_disk_s / (lttng.EVENTS / (b.ended_s - b.began_s)) for a, b in pairs],
              "times", at_least=6)
    table.add("bytes per event", sizes, at_most=1)
    table.add("  LTTng-UST", their_sizes)
    table.add("corering check", [rate / 1e6 for rate in decoded], "M/s")
    table.add("  against babeltrace2 -o dummy", [rate / babeltrace for rate in decoded], "times",
              at_least=25)
    return statistics.median(run.loop.clock_reads for run in ours), their_off


def measure_switched_off(table, their_off):
    def loops():
        return [Loop.of(timed(program("counter_loop"), 1, 10 * EVENTS, env=ENV))
                for _ in range(ROUNDS)]

    table.add("no collector", [loop.clock_reads for loop in loops()], "clock reads", at_most=0.1)
    collector = Collector(table, "events: {exclude: [queue_length]}")
    off = loops()
    collector.stop(0)
    table.add("a name that is switched off", [loop.clock_reads for loop in off], "clock reads",
              at_most=0.1)
    table.add("  against LTTng-UST's disabled tracepoint",
              [a.event_ns / b.event_ns for a, b in zip(off, their_off)], "times", at_most=1.5)


def measure_idle(table):
    collector = Collector(table)
    silent = subprocess.Popen(BUILD / "tests/system/programs/script", env=ENV, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    print("begin 1 silent", file=silent.stdin, flush=True)
    time.sleep(1)
    shares = []
    for _ in range(3):
        before = collector.cpu_ns()
        time.sleep(3)
        shares.append(100 * (collector.cpu_ns() - before) / 3e9)
    silent.communicate()
    collector.stop(1)
    table.add("an idle collectord with one silent thread", shares, "% of a core", at_most=0.1)


def measure(table):
    measure_idle(table)
    one_thread, their_off = measure_one_thread(table)
    measure_switched_off(table, their_off)
    table.add("an event with four arguments",
              [traced(table, "four_arguments_loop").loop.clock_reads for _ in range(ROUNDS)],
              "clock reads", at_most=1.5)
    for threads in 64, 1000:
        table.add(f"{threads} threads, against one",
                  [traced(table, "counter_loop", threads).loop.clock_reads / one_thread
                   for _ in range(ROUNDS)], "times", at_most=1.5)
    for power in 8, 9:
        table.add(f"collectord's memory beyond the segment, 10^{power} events",
                  [traced(table, "counter_loop", events=10**power).beyond_segment / MIB], "MiB",
                  at_most=32)
