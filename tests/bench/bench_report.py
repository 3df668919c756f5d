"""The profile's speed against babeltrace2's, and the whole report's growth in time and memory."""

import statistics

from common import CORERING, timed
from lttng import babeltrace_events_per_second
from table import Table
from traces import event_count, first_report, mixed_trace, report


def measure_decoding(table: Table, baseline: float) -> None:
    """Harder than the counter loop, but with no trace of LTTng's that holds the same events."""
    trace = mixed_trace(table, 10**8)
    table.add("corering check, mixed trace, against babeltrace2 -o dummy",
              [event_count(trace) / timed(CORERING, "check", trace).cpu_s / baseline
               for _ in range(3)], "x")


def measure_profile(table: Table, baseline: float) -> None:
    """babeltrace2 uses one core and the profile all, so both its times are shown."""
    trace = mixed_trace(table, 10**8)
    events = event_count(trace)
    runs = [report(trace, "--profile") for _ in range(3)]
    table.add("report --profile, 10^8 events", [1e9 * run.wall_s / events for run in runs],
              "ns/event")
    table.add("  against babeltrace2 -o dummy",
              [events / run.wall_s / baseline for run in runs], "x", at_least=20)
    table.add("  the same by CPU time", [events / run.cpu_s / baseline for run in runs], "x")
    table.add("  peak memory", [run.peak_bytes / 2**20 for run in runs], "MiB", at_most=256)


def measure_report(table: Table, baseline: float, power: int, rounds: int) -> float:
    trace = mixed_trace(table, 10**power)
    events = event_count(trace)
    runs = [first_report(trace)] + [report(trace) for _ in range(rounds - 1)]
    costs = [1e9 * run.wall_s / events for run in runs]
    table.add(f"report with all analyses, 10^{power} events", costs, "ns/event")
    table.add("  against babeltrace2 -o dummy", [1e9 / cost / baseline for cost in costs], "x")
    table.add("  peak memory", [run.peak_bytes / 2**20 for run in runs], "MiB", at_most=256)
    return statistics.median(costs)


def measure(table: Table) -> None:
    baseline = statistics.median(babeltrace_events_per_second(table))
    measure_decoding(table, baseline)
    measure_profile(table, baseline)
    small = measure_report(table, baseline, 8, 2)
    large = measure_report(table, baseline, 9, 1)
    table.add("report: time per event at 10^9 against 10^8", [large / small], "x", at_most=1.2)
