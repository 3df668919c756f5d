"""What the adapters cost stock programs, beside EZTrace and uftrace on the same commands."""

import workloads
from common import CORERING, is_installed, program
from slowdown import compare

ROUNDS = 5
CALLS = 5_000_000


def rivals(eztrace_module):
    return {"EZTrace": ("eztrace", "-t", eztrace_module),
            "uftrace": ("uftrace", "record", "--force")}


def measure_calls(table):
    calls = workloads.workload(table, "calls", "functions", program("function_calls"), CALLS)
    has_uftrace = is_installed("uftrace")
    ours, theirs = [], []
    for _ in range(ROUNDS):
        untraced = float(calls.run(keep_output=True).output)
        ours.append(float(calls.record(keep_output=True).output) - untraced)
        if calls.info["events"] != 2 * (CALLS + 1):
            raise RuntimeError(f"{calls.info['events']} events for {CALLS} calls")
        if has_uftrace:
            theirs.append(float(calls.run("uftrace", "record", keep_output=True).output) - untraced)
    table.add("a traced function call", ours, "ns")
    if has_uftrace:
        table.add("  under uftrace", theirs, "ns")
        table.add("  cheaper than uftrace by", [their / our for our, their in zip(ours, theirs)],
                  "x", at_least=3)


def measure(table):
    echo = workloads.workload(table, "echo", "pthread,io", "echo")
    table.add("start and stop of corering run --trace pthread,io",
              [1e3 * echo.run(CORERING, "run", "--trace", echo.adapters, "--").wall_s
               for _ in range(15)], "ms")
    # EZTrace 2.0 deadlocks pigz if its I/O module is on as well.
    compare(table, workloads.pigz(table), 3, rivals("pthread"))
    compare(table, workloads.kalign(table), 3, rivals("openmp"))
    measure_calls(table)
