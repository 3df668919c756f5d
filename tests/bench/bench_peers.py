"""An event in the traced thread, against the writers that Debian packages.

Each records one 64-bit value in the loop of loop.h, stamped with the same bare clock read as ours,
and takes turns with corering. They write their full buffers to a file from the traced thread, so
that CPU time counts; opening and closing do not. Each one's own reader then counts its events.
LTTng-UST is in bench_core.py, and uftrace and EZTrace are in bench_adapters.py.
"""

import shutil
import subprocess

import lttng
from common import BUILD, bytes_in, fresh, timed
from loops import Loop, traced

ROUNDS = 5
EVENTS = 2_000_000
PEERS = BUILD / "tests/bench/peers"


def printed_by(*command, pattern):
    def check(folder):
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as reader:
            count = int(timed("grep", "-acE", pattern, stdin=reader.stdout).output)
        if count != EVENTS:
            raise RuntimeError(f"{command[0]} shows {count} events of {EVENTS}")
    return check


def check_barectf(folder):
    shutil.copy(PEERS / "barectf/metadata", folder)
    lttng.check_complete(folder, EVENTS)


CHECKS = {
    "OTF2": printed_by("otf2-print", "trace.otf2", pattern="^METRIC "),
    "LiTL": printed_by("litl_print", "-f", "./trace", pattern=r"\s101\s"),
    "FxT": printed_by("fxt_print", "-f", "trace", pattern=r" 101\(1\)"),
    "OTF": printed_by("otfprint", "trace.otf", pattern=" Counter: "),
    "barectf": check_barectf,
}


def measure(table):
    costs, ratios = {name: [] for name in CHECKS}, {name: [] for name in CHECKS}
    for _ in range(ROUNDS):
        ours = traced(table, "counter_loop", events=10 * EVENTS).loop
        for name in CHECKS:
            folder = fresh(table.scratch / name)
            loop = Loop.of(timed(PEERS / f"{name.lower()}_loop", 1, EVENTS, cwd=folder))
            costs[name].append(loop.clock_reads)
            ratios[name].append(loop.event_ns / ours.event_ns)
    for name, check in CHECKS.items():
        folder = table.scratch / name
        check(folder)
        table.add(f"an event of {name}, {bytes_in(folder) / EVENTS:.0f} bytes", costs[name],
                  "clock reads")
        table.add("  CR_COUNTER is cheaper by", ratios[name], "times", at_least=1)
        shutil.rmtree(folder)
