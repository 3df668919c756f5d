"""The speed of each export, and how its time and memory grow with the trace."""

import shutil
import statistics
from pathlib import Path

from common import CORERING, Usage, timed
from lttng import babeltrace_events_per_second
from table import Table
from traces import event_count, mixed_trace

FORMATS = ["perfetto", "chrome", "otf2", "ctf", "paraver", "projections", "aftermath", "vms",
           "folded"]
SMALL, LARGE = 10**6, 10**7
ROUNDS = 3


def export(table: Table, trace: Path, form: str) -> Usage:
    folder = table.scratch / "export"
    folder.mkdir()
    usage = timed(CORERING, "export", trace, "--to", form, "-o", folder / "out")
    shutil.rmtree(folder)
    return usage


def measure(table: Table) -> None:
    small, large = mixed_trace(table, SMALL), mixed_trace(table, LARGE)
    small_count, large_count = event_count(small), event_count(large)
    baseline = statistics.median(babeltrace_events_per_second(table))

    for form in FORMATS:
        few = [export(table, small, form) for _ in range(ROUNDS)]
        many = [export(table, large, form) for _ in range(ROUNDS if form == "perfetto" else 1)]
        # Like the baseline, per second of CPU time, which includes writing the files.
        rates = [large_count / usage.cpu_s for usage in many]
        if form == "perfetto":
            table.add("perfetto export against babeltrace2 -o dummy",
                      [rate / baseline for rate in rates], "x", at_least=5)
        table.add(f"{form} export, 10^7 events", [rate / 1e6 for rate in rates], "M events/s")
        table.add(f"{form} export, CPU time per event, 10^7 against 10^6",
                  [many[0].cpu_s / large_count / (usage.cpu_s / small_count) for usage in few], "x",
                  at_most=1.5)
        for size, runs in (("10^6", few), ("10^7", many)):
            table.add(f"{form} export, peak memory, {size} events",
                      [max(usage.peak_bytes for usage in runs) / 2**20], "MiB", at_most=256)
