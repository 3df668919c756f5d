"""The speed and memory of `corering report`, with all its analyses, at two sizes of trace."""

import json
import statistics
from pathlib import Path

from common import CORERING, Table, Usage, timed
from lttng import babeltrace_events_per_second
from traces import event_count, mixed_trace


def report(trace: Path, events: int) -> Usage:
    usage = timed(CORERING, "report", trace, "--json")
    result = json.loads(usage.output)
    covered = result["trace"]["events"], len(result["spans"]), len(result["matrix"])
    if covered != (events, 1000, 64):
        raise RuntimeError(f"the report does not cover the trace: {result['trace']}")
    return usage


def measure(table: Table) -> None:
    baseline = statistics.median(babeltrace_events_per_second(table))
    costs = []
    for power, rounds in (8, 3), (9, 1):
        trace = mixed_trace(table, 10**power)
        events = event_count(trace)
        runs = [report(trace, events) for _ in range(rounds)]
        costs.append([1e9 * run.cpu_s / events for run in runs])
        table.add(f"report, 10^{power} events", costs[-1], "ns/event")
        table.add(f"report, 10^{power} events: against babeltrace2 -o dummy",
                  [1e9 / cost / baseline for cost in costs[-1]], "x", at_least=20)
        table.add(f"report, 10^{power} events: peak memory",
                  [run.peak_bytes / 2**20 for run in runs], "MiB", at_most=256)
    table.add("report: time per event at 10^9 against 10^8",
              [cost / statistics.median(costs[0]) for cost in costs[1]], "x", at_most=1.2)
