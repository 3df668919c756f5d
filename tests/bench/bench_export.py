"""The speed of each export, and how its time and memory grow with the trace."""

import shutil
from pathlib import Path

from common import CORERING, Usage, timed_with_memory
from lttng import beside_babeltrace
from table import Table
from traces import event_count, mixed_trace

FORMATS = ["perfetto", "chrome", "otf2", "ctf", "paraver", "projections", "aftermath", "vms",
           "folded", "pprof"]
SMALL, LARGE = 10**6, 10**7
ROUNDS = 3


def export(table: Table, trace: Path, form: str) -> Usage:
    folder = table.scratch / "export"
    folder.mkdir()
    usage = timed_with_memory(CORERING, "export", trace, "--to", form, "-o", folder / "out")
    shutil.rmtree(folder)
    return usage


def measure(table: Table) -> None:
    small, large = mixed_trace(table, SMALL), mixed_trace(table, LARGE)
    small_count, large_count = event_count(small), event_count(large)
    # Like the baseline, per second of CPU time, which includes writing the files.
    pairs = beside_babeltrace(table, lambda: export(table, large, "perfetto"), 5)
    table.add("perfetto export against babeltrace2 -o dummy",
              [large_count / usage.cpu_s / baseline for usage, baseline in pairs], "x", at_least=5)

    for form in FORMATS:
        few = [export(table, small, form) for _ in range(ROUNDS)]
        many = export(table, large, form)
        table.add(f"{form} export, 10^7 events", [large_count / many.cpu_s / 1e6], "M events/s")
        table.add("  CPU time per event, against 10^6 events",
                  [many.cpu_s / large_count / (usage.cpu_s / small_count) for usage in few], "x",
                  at_most=1.5)
        table.add("  peak memory at either size",
                  [max(usage.peak_bytes for usage in [*few, many]) / 2**20], "MiB", at_most=256)
