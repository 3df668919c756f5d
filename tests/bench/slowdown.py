"""What a tracer adds to a whole command's wall time, its own start and stop included.

After a run to warm up, untraced and traced runs go in pairs for a set time, and each pair has the
opposite order to the one before, so that a drift of the machine's speed favours neither. The
figure is the median of the pairs' ratios, with its confidence interval. No pair is left out.
CORERING_BENCH_PAIR_SECONDS buys a narrower interval with more time.
"""

import os
import statistics
import time

from common import bytes_in, is_installed

SECONDS = float(os.environ.get("CORERING_BENCH_PAIR_SECONDS", 60))
MIN_PAIRS = 6


def compare(table, workload, at_most, rivals, seconds=SECONDS, megabytes=None):
    """Each rival runs once, against the median untraced run: that shows only large differences."""
    untraced, traced, sizes = [], [], []
    workload.run()
    deadline = time.monotonic() + seconds
    while len(traced) < MIN_PAIRS or len(traced) % 2 or time.monotonic() < deadline:
        for is_traced in (True, False) if len(traced) % 2 else (False, True):
            if is_traced:
                traced.append(workload.record().wall_s)
                sizes.append(workload.info["bytes"] / 1e6)
            else:
                untraced.append(workload.run().wall_s)
    table.add(f"{workload.title}: untraced run", untraced, "s")
    table.add(f"  slowdown, --trace {workload.adapters}",
              [100 * (a / b - 1) for a, b in zip(traced, untraced)], "%", at_most=at_most,
              interval=True)
    table.add("  trace size", sizes, "MB", at_most=megabytes)
    table.add("  events dropped, default config", [workload.dropped], at_most=0)
    for name, rival in rivals.items():
        if is_installed(name.lower()):
            ratio = workload.run(*rival).wall_s / statistics.median(untraced)
            table.add(f"  {name}: slowdown, one run", [100 * (ratio - 1)], "%")
            table.add(f"  {name}: trace size", [bytes_in(workload.folder, "*/**/*") / 1e6], "MB")
