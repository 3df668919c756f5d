"""The report on the traces of many hosts: with threads, with MPI ranks, and as the job grows."""

import json
import os
import resource
import shutil
import statistics
from pathlib import Path

from common import BUILD, CORERING, Usage, is_installed, timed, timed_with_memory
from table import Table

LAUNCHER = ["mpirun.mpich", "-localhost", "127.0.0.1"]
SPANS = 20  # In each step of each rank, beside two sends, two receives and a collective.


def cluster(table: Table, hosts: int, ranks: int, steps: int) -> tuple[Path, int]:
    """A simulated job with one slow rank. Returns its trace and the number of events."""
    trace: Path = table.scratch / f"cluster-{hosts}-{ranks}-{steps}"
    made = timed(BUILD / "tests/cluster/cluster", trace, "halo", hosts, ranks, steps, SPANS, 1)
    return trace, json.loads(made.output)["events"]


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


def measure_workers(table: Table, rounds: int = 3) -> None:
    trace, events = cluster(table, 64, 512, 3000)
    has_mpi = is_installed(LAUNCHER[0])
    costs, threads, ranks, shares = [], [], [], []
    for _ in range(rounds):
        one, two = on_threads(trace, 1), on_threads(trace, 2)
        check_same(one, two)
        costs.append(1e9 * one.wall_s / events)
        threads.append(one.wall_s / two.wall_s)
        if has_mpi:
            (pair, _), (many, cpu_s) = on_ranks(trace, 2), on_ranks(trace, 16)
            check_same(one, pair, many)
            ranks.append(one.wall_s / pair.wall_s)
            shares.append(max(cpu_s) / one.cpu_s)
    table.add("report on 64 hosts, one thread", costs, "ns/event")
    table.add("  2 threads are faster by", threads, "x", at_least=1.8)
    if has_mpi:
        table.add("  2 ranks are faster by", ranks, "x", at_least=1.8)
        table.add("  CPU time of the busiest of 16 ranks, against one thread", shares, "x",
                  at_most=0.1)
    shutil.rmtree(trace)


def measure_growth(table: Table, what: str, sizes: list[tuple[int, int]]) -> None:
    """Each size is hosts and steps, with two ranks on a host."""
    before = None
    for hosts, steps in sizes:
        trace, events = cluster(table, hosts, 2 * hosts, steps)
        runs = [on_threads(trace, 1) for _ in range(3 if events < 3e7 else 1)]
        seconds = statistics.median(run.wall_s for run in runs)
        table.add(f"report on {hosts:,} hosts, {events:,} events", [seconds], "s")
        table.add("  peak memory for each host", [runs[0].peak_bytes / hosts / 1024], "KiB")
        if before:
            table.add(f"  time against a tenth of the {what}", [seconds / before], "x", at_most=12)
        before = seconds
        shutil.rmtree(trace)


def measure(table: Table) -> None:
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, limits[0]), limits[1]))
    try:
        measure_workers(table)
        measure_growth(table, "hosts", [(100, 50), (1000, 50), (10000, 50)])
        measure_growth(table, "events", [(64, 1000), (64, 10000)])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
