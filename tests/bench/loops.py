"""Running the loops of loop.h, and a collectord for them."""

import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from common import COLLECTORD, CORERING, program, timed

EVENTS = 50_000_000
SESSION = f"bench-{os.getpid()}"
ENV = dict(os.environ, CORERING_SESSION=SESSION)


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


def traced(table, name, threads=1, events=EVENTS, mode=(), each=1, env=ENV):
    """`each` is the number of events that one turn of the loop records."""
    collector = Collector(table)
    cpu_before = collector.cpu_ns()
    loop = Loop.of(timed(program(name), threads, events // threads, *mode, env=env))
    timed(CORERING, "ctl", "-s", SESSION, "flush")
    run = Run(loop, (collector.cpu_ns() - cpu_before) / (events * each),
              time.monotonic() - loop.began_s, collector.peak_bytes() - collector.segment_bytes,
              collector.trace)
    collector.stop(events // threads * threads * each)
    return run
