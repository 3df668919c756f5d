"""What a call takes under --trace python, and under cProfile and VizTracer.
TRACED_PYTHON names another interpreter for all three, since Debian has no VizTracer."""

import os
import subprocess
import sys

import workloads
from table import Table

ROUNDS = 7
LOOPS, CALLS = 9, 50_000  # VizTracer's buffer holds them all.
# Only the loop is timed, so the others are not charged for writing their results at the end.
LOOP = f"""import statistics, time
def add(a, b):
    return a + b
def loop():
    start = time.perf_counter()
    for i in range({CALLS}):
        add(i, 1)
    return time.perf_counter() - start
tool.start()
seconds = [loop() for _ in range({LOOPS})]
tool.stop()
print(statistics.median(seconds) * 1e9 / {CALLS})"""
TOOLS = {
    "none": "class tool: start = stop = int",
    "cProfile": "import cProfile; p = cProfile.Profile()\n"
                "class tool: start, stop = p.enable, p.disable",
    "VizTracer": "import viztracer; tool = viztracer.VizTracer(verbose=0)",
}


def measure(table: Table) -> None:
    python = os.environ.get("TRACED_PYTHON", sys.executable)
    loops = {name: workloads.workload(table, name, "python", python, "-c", f"{start}\n{LOOP}")
             for name, start in TOOLS.items()}
    plain = loops.pop("none")
    if subprocess.run([python, "-c", "import viztracer"], capture_output=True).returncode:
        print("not measured: VizTracer, which needs a TRACED_PYTHON that has it")
        del loops["VizTracer"]

    untraced: list[float] = []
    ours: list[float] = []
    theirs: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(ROUNDS):
        untraced.append(float(plain.run(keep_output=True).output))
        ours.append(float(plain.record(keep_output=True).output))
        if plain.dropped or plain.info["events"] < 2 * LOOPS * CALLS:
            raise RuntimeError(f"{plain.info['events']} events for {LOOPS * CALLS} calls")
        for name, loop in loops.items():
            theirs[name].append(float(loop.run(keep_output=True).output))
    table.add("a Python call, untraced", untraced, "ns")
    table.add("  under --trace python", ours, "ns")
    for name, costs in theirs.items():
        table.add(f"  under {name}", costs, "ns")
        table.add(f"  faster than under {name} by",
                  [their / our for our, their in zip(ours, costs)], "x", at_least=1)
