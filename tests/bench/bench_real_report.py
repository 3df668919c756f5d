"""The whole report, on one thread, for the traces of unmodified programs."""

import json
import statistics
from pathlib import Path

from common import CORERING, timed
from table import Table
from workloads import SYSTEM_TESTS, Workload, hpcc, lammps, workload

ROUNDS = 15


def long_lammps(table: Table) -> Workload:
    """Fewer atoms and more steps, for a trace beside which the command's start hardly counts."""
    return workload(table, "a longer LAMMPS", "mpi", "lmp", "-var", "fill", 3, "-var", "steps",
                    20000, "-in", SYSTEM_TESTS / "mpi/melt.lmp", "-log", "none")


def report_seconds(trace: Path, events: int) -> list[float]:
    runs = [timed(CORERING, "report", trace, "--json", "--jobs", 1) for _ in range(ROUNDS)]
    if (found := json.loads(runs[0].output)["trace"]["events"]) != events:
        raise RuntimeError(f"the report covers {found} of {events} events")
    return [run.cpu_s for run in runs]


def measure(table: Table) -> None:
    """The workloads that use threads alone record too few events to show a cost for each."""
    empty = table.scratch / "no-events"
    timed(CORERING, "run", "-o", empty, "--", "true")
    start_s = statistics.median(report_seconds(empty, 0))
    table.add("report on a trace without events", [1e3 * start_s], "ms")
    for make in lammps, hpcc, long_lammps:
        job = make(table)
        job.record()
        events = job.info["events"]
        seconds = report_seconds(job.trace, events)
        table.add(f"report on {job.title}, {events:,} events, one thread",
                  [1e9 * run / events for run in seconds], "ns/event", at_most=30)
        table.add("  less the time of a report without events",
                  [1e9 * (run - start_s) / events for run in seconds], "ns/event")
