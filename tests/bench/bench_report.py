"""The profile's speed against babeltrace2's, and the whole report's growth in time and memory."""

import statistics

from common import CORERING, timed
from lttng import beside_babeltrace
from table import Table
from traces import event_count, first_report, mixed_trace, report


def measure_decoding(table: Table) -> None:
    """Harder than the counter loop, but with no trace of LTTng's that holds the same events."""
    trace = mixed_trace(table, 10**8)
    pairs = beside_babeltrace(table, lambda: timed(CORERING, "check", trace), 3)
    table.add("corering check, mixed trace, against babeltrace2 -o dummy",
              [event_count(trace) / run.cpu_s / baseline for run, baseline in pairs], "x")


def measure_profile(table: Table) -> None:
    """babeltrace2 uses one core and the profile all, so both its times are shown."""
    trace = mixed_trace(table, 10**8)
    events = event_count(trace)
    pairs = beside_babeltrace(table, lambda: report(trace, "--profile"), 5)
    table.add("report --profile, 10^8 events", [1e9 * run.wall_s / events for run, _ in pairs],
              "ns/event")
    table.add("  against babeltrace2 -o dummy",
              [events / run.wall_s / baseline for run, baseline in pairs], "x", at_least=20)
    table.add("  the same by CPU time", [events / run.cpu_s / baseline for run, baseline in pairs],
              "x")
    table.add("  peak memory", [run.peak_bytes / 2**20 for run, _ in pairs], "MiB", at_most=256)


def measure_report(table: Table) -> None:
    """The long run lies between the two short ones."""
    small, large = mixed_trace(table, 10**8), mixed_trace(table, 10**9)
    before, long, after = report(small), first_report(large), report(small)
    medians = []
    for power, trace, runs in (8, small, [before, after]), (9, large, [long]):
        costs = [1e9 * run.wall_s / event_count(trace) for run in runs]
        medians.append(statistics.median(costs))
        table.add(f"report with all analyses, 10^{power} events", costs, "ns/event")
        table.add("  peak memory", [run.peak_bytes / 2**20 for run in runs], "MiB", at_most=256)
    table.add("report: time per event at 10^9 against 10^8", [medians[1] / medians[0]], "x",
              at_most=1.2)


def measure(table: Table) -> None:
    measure_decoding(table)
    measure_profile(table)
    measure_report(table)
