"""Reading many hosts: the report on threads and MPI ranks, its growth, and following."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import BUILD, CORERING, Usage, cpu_s_of, fresh, is_installed, timed, timed_with_memory
from table import Table

sys.path.append(str(Path(__file__).parents[1] / "system"))

from harness import Session  # noqa: E402
from live import Puppet, linked_hosts  # noqa: E402

LAUNCHER = ["mpirun.mpich", "-localhost", "127.0.0.1"]
SPANS = 20  # In each step of each rank, beside two sends, two receives and a collective.
STEPS = 1500
ROUNDS = 3


@contextmanager
def cluster(table: Table, hosts: int, ranks: int, steps: int) -> Iterator[tuple[Path, int]]:
    """A simulated job with one slow rank. Gives its trace and the number of events."""
    trace: Path = table.scratch / "cluster"
    made = timed(BUILD / "tests/cluster/cluster", trace, "halo", hosts, ranks, steps, SPANS, 1)
    try:
        yield trace, json.loads(made.output)["events"]
    finally:
        shutil.rmtree(trace)


def on_threads(trace: Path, jobs: int) -> Usage:
    return timed_with_memory(CORERING, "report", trace, "--jobs", jobs)


def on_ranks(trace: Path, ranks: int) -> tuple[Usage, list[float]]:
    """Also returns each rank's CPU time, with MPI's start and all its waiting."""
    times = trace.with_suffix(".times")
    times.unlink(missing_ok=True)
    usage = timed(*LAUNCHER, "-n", ranks, "time", "-f", "%U %S", "-a", "-o", times,
                  CORERING, "report", trace, "--mpi", env=dict(os.environ, UCX_TLS="self,sysv"))
    return usage, [sum(map(float, line.split())) for line in times.read_text().splitlines()]


def check_same(*runs: Usage) -> None:
    if len({run.output for run in runs}) != 1 or "rank 1 " not in runs[0].output:
        raise RuntimeError("the reports differ, or miss the slow rank")


def measure_workers(table: Table, trace: Path, events: int) -> list[Usage]:
    """Returns the runs on one thread."""
    has_mpi = is_installed(LAUNCHER[0])
    alone, threads, ranks, shares = [], [], [], []
    for _ in range(ROUNDS):
        one, two = on_threads(trace, 1), on_threads(trace, 2)
        check_same(one, two)
        alone.append(one)
        threads.append(one.wall_s / two.wall_s)
        if has_mpi:
            (pair, _), (many, cpu_s) = on_ranks(trace, 2), on_ranks(trace, 16)
            check_same(one, pair, many)
            ranks.append(one.wall_s / pair.wall_s)
            shares.append(max(cpu_s) / one.cpu_s)
    table.add(f"report on 64 hosts, {events:,} events, one thread",
              [1e9 * run.wall_s / events for run in alone], "ns/event")
    table.add("  2 threads are faster by", threads, "x", at_least=1.8)
    if has_mpi:
        table.add("  2 ranks are faster by", ranks, "x", at_least=1.8)
        table.add("  CPU time of the busiest of 16 ranks, against one thread", shares, "x",
                  at_most=0.1)
    return alone


def add_growth(table: Table, what: str, runs: list[Usage], smaller: list[Usage]) -> None:
    before_s = statistics.median(run.wall_s for run in smaller)
    table.add(f"  time against a tenth of the {what}", [run.wall_s / before_s for run in runs],
              "x", at_most=12)


def measure_64_hosts(table: Table) -> None:
    with cluster(table, 64, 512, STEPS // 10) as (trace, _):
        shorter = [on_threads(trace, 1) for _ in range(ROUNDS)]
    with cluster(table, 64, 512, STEPS) as (trace, events):
        runs = measure_workers(table, trace, events)
    add_growth(table, "events", runs, shorter)
    table.add("  peak memory against a tenth of the events",
              [run.peak_bytes / shorter[0].peak_bytes for run in runs], "x")
    table.add("  peak memory for each host", [run.peak_bytes / 64 / 1024 for run in runs], "KiB")


def measure_more_hosts(table: Table) -> None:
    """Each host has two ranks, and few events. So this shows what a host itself costs."""
    before: list[Usage] = []
    for hosts in 100, 1000, 10000:
        with cluster(table, hosts, 2 * hosts, 20) as (trace, events):
            runs = [on_threads(trace, 1) for _ in range(ROUNDS if hosts < 10000 else 1)]
        check_same(*runs)
        table.add(f"report on {hosts:,} hosts, {events:,} events",
                  [run.wall_s for run in runs], "s")
        table.add("  peak memory for each host", [runs[0].peak_bytes / hosts / 1024], "KiB")
        if before:
            add_growth(table, "hosts", runs, before)
        before = runs


def measure_silent_hosts(table: Table) -> None:
    session = Session(fresh(table.scratch / "silent"))
    readings = []
    try:
        session.start()
        Puppet(session).mark("only")
        session.ctl("flush")
        many = linked_hosts(session.trace, session.folder / "many", 1000)
        follower = session.spawn(CORERING, "print", many, "--follow", stdout=subprocess.DEVNULL)
        for _ in range(5):
            time.sleep(2)
            readings.append(cpu_s_of(follower.pid))
        if follower.poll() is not None:
            raise RuntimeError("the follower has ended")
    finally:
        session.close()
    shares = [100 * (after - before) / 2 for before, after in zip(readings, readings[1:])]
    table.add("following 1,000 hosts that send only heartbeats", shares, "% of a core", at_most=10)


def measure(table: Table) -> None:
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, limits[0]), limits[1]))
    try:
        measure_64_hosts(table)
        measure_more_hosts(table)
        measure_silent_hosts(table)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
