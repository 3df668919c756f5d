"""A collector that stays: programs that are older than it, and 100,000 jobs."""

import os
import signal
import subprocess
import time
from pathlib import Path

from common import BUILD, CORERING, Usage, program, timed
from loops import ENV, EVENTS, SESSION, Collector, Loop, traced

ROUNDS = 7
JOBS, WARM_UP = 100_000, 10_000
MIB = 1 << 20


def start_early(*command):
    process = subprocess.Popen([str(word) for word in command], env=ENV, text=True,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


def late_loop(table):
    process = start_early(program("late_loop"), 1, EVENTS)
    collector = Collector(table)
    loop = Loop.of(Usage(0, 0, process.communicate("\n")[0]))
    collector.stop(EVENTS)
    return loop


def measure_events(table):
    pairs = [(late_loop(table), traced(table, "counter_loop").loop) for _ in range(ROUNDS)]
    table.add("CR_COUNTER, started after the collector",
              [usual.clock_reads for _, usual in pairs], "clock reads", at_most=1.15)
    table.add("  started before it, against that",
              [late.clock_reads / usual.clock_reads for late, usual in pairs], "times",
              at_most=1.05, interval=True)
    table.add("  with no collector",
              [Loop.of(timed(program("counter_loop"), 1, 5 * EVENTS, env=ENV)).clock_reads
               for _ in range(ROUNDS)], "clock reads", at_most=0.1)


def seconds_to_join(table, process):
    """From before the collector's start, until the program has its segment."""
    began, segment = time.monotonic(), Path(f"/dev/shm/corering-{os.geteuid()}-{SESSION}")
    collector = Collector(table)
    while f"{segment}\n" not in Path(f"/proc/{process.pid}/maps").read_text():
        assert time.monotonic() - began < 60 and process.poll() is None
        time.sleep(0.001)
    seconds = time.monotonic() - began
    collector.process.send_signal(signal.SIGKILL)
    collector.process.communicate()
    segment.unlink()
    return seconds


def measure_joining(table):
    first, second = [], []
    for _ in range(3):
        process = start_early(BUILD / "tests/system/programs/early", 2, "restless")
        first.append(seconds_to_join(table, process))
        second.append(seconds_to_join(table, process))
        process.communicate()
    table.add("from a collector's start until a running program records", first, "s", at_most=1)
    table.add("  if the last was just killed, and its segment removed", second, "s", at_most=1)


def holdings(collector):
    timed(CORERING, "ctl", "-s", SESSION, "flush")
    status = Path(f"/proc/{collector.process.pid}/status").read_text()
    return (int(status.split("RssAnon:")[1].split()[0]) * 1024,
            len(os.listdir(f"/proc/{collector.process.pid}/fd")))


def measure_jobs(table):
    """A byte kept for each job would be 0.09 MiB."""
    collector = Collector(table)
    timed(program("many_jobs"), 1, WARM_UP, env=ENV)
    memory, descriptors = holdings(collector)
    timed(program("many_jobs"), 1 + WARM_UP, JOBS - WARM_UP, env=ENV)
    later_memory, later_descriptors = holdings(collector)
    collector.stop(20 * JOBS)
    table.add("collectord's own memory after 100,000 jobs", [later_memory / MIB], "MiB")
    table.add("  more than after 10,000", [(later_memory - memory) / MIB], "MiB", at_most=0.5)
    table.add("  more descriptors", [later_descriptors - descriptors], at_most=0)


def measure(table):
    measure_events(table)
    measure_joining(table)
    measure_jobs(table)
