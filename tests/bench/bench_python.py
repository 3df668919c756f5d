"""How fast spans get into pandas, and the same for pipit if PIPIT_PYTHON names a Python with it."""

import os
import sys
from pathlib import Path

from common import CORERING, PREFIX, timed
from table import Table
from traces import mixed_trace

ROUNDS = 5
# Each prints its spans and its seconds, from opening the trace to having every span's self time.
OURS = """import sys, time, corering, pandas
start = time.perf_counter()
frame = corering.open(sys.argv[1]).spans().to_pandas()
print(len(frame), time.perf_counter() - start)"""
PIPIT = """import sys, time, pipit
start = time.perf_counter()
trace = pipit.Trace.from_otf2(sys.argv[1])
trace.calc_exc_metrics()
seconds = time.perf_counter() - start
print((trace.events["Event Type"] == "Enter").sum(), seconds)"""


def our_run(trace: Path) -> tuple[int, float]:
    env = dict(os.environ, PYTHONPATH=str(PREFIX / "lib/python3/dist-packages"))
    spans, seconds = timed(sys.executable, "-c", OURS, trace, env=env).output.split()
    return int(spans), float(seconds)


def measure_pipit(table: Table, python: str) -> None:
    trace, archive = mixed_trace(table, 2 * 10**5), table.scratch / "pipit"
    timed(CORERING, "export", trace, "--to", "otf2", "-o", archive)
    spans, seconds = timed(python, "-c", PIPIT, archive).output.split()
    ours = [our_run(trace) for _ in range(ROUNDS)]
    if ours[0][0] != int(spans):
        raise RuntimeError(f"pipit found {spans} spans, and we found {ours[0][0]}")
    table.add("  against pipit on the same 200,000 events as OTF2",
              [float(seconds) / own for _, own in ours], "x", at_least=50)


def measure(table: Table) -> None:
    runs = [our_run(mixed_trace(table, 2 * 10**7)) for _ in range(ROUNDS)]
    table.add("spans into pandas, all columns", [spans / seconds / 1e6 for spans, seconds in runs],
              "M spans/s", at_least=10)
    if python := os.environ.get("PIPIT_PYTHON"):
        measure_pipit(table, python)
    else:
        print("not measured: pipit, which needs PIPIT_PYTHON")
