"""What --trace auto adds to whole commands, its own start and stop included.

In each pair an untraced and a traced run take turns of 200 ms, and they take turns at going
first. No pair is left out. CORERING_BENCH_PAIR_SECONDS buys a narrower interval with more time.
"""

import time
from dataclasses import replace

import workloads
from common import CORERING, info
from slowdown import MIN_PAIRS, SECONDS
from turns import timed_in_turns

TRACER = (CORERING, "run", "-o", "trace", "--trace", "auto", "--")
OWN_PROCESSES = {"corering-sample": "the sampler", "collectord": "collectord",
                 "corering": "corering run"}


def measure_slowdown(table, untraced):
    traced = replace(untraced, folder=table.scratch / "traced")
    pairs, lost = [], 0
    untraced.run()
    deadline = time.monotonic() + SECONDS
    while len(pairs) < MIN_PAIRS or time.monotonic() < deadline:
        order = -1 if len(pairs) % 2 else 1
        pairs.append(timed_in_turns([untraced.set_up(), traced.set_up(*TRACER)][::order])[::order])
        found = info(traced.folder / "trace")
        if not found["events"] or not found["samples"]:
            raise RuntimeError(f"{traced.title} lacks events or samples: {found}")
        lost += found["dropped"] + found["lost_samples"]
    table.add(f"{untraced.title}: untraced run", [plain.wall_s for plain, _ in pairs], "s")
    table.add("  slowdown, --trace auto",
              [100 * (ours.wall_s / plain.wall_s - 1) for plain, ours in pairs], "%", at_most=3,
              interval=True)
    table.add("  more CPU time, with collectord and the sampler",
              [100 * (ours.cpu_s / plain.cpu_s - 1) for plain, ours in pairs], "%", interval=True)
    for name, title in OWN_PROCESSES.items():
        table.add(f"  CPU time of {title}", [1e3 * ours.cpu_s_of(name) for _, ours in pairs], "ms")
    table.add("  events and samples lost", [lost], at_most=0)


def measure(table):
    true = workloads.workload(table, "true", "auto", "true")
    runs = [timed_in_turns([true.set_up(*TRACER)])[0] for _ in range(15)]
    table.add("start and stop of corering run --trace auto", [1e3 * it.wall_s for it in runs], "ms")
    table.add("  CPU time", [1e3 * it.cpu_s for it in runs], "ms")
    for make in workloads.pigz, workloads.kalign, workloads.lammps:
        measure_slowdown(table, make(table))
