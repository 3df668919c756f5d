"""A span with PAPI counters, against two bare reads of the same counters.

The spans follow each other without a pause, so they share the system call that checks PAPI's
descriptors. A reading that comes 25 microseconds or more after the last check makes its own.
"""

import json
import shutil

from common import CORERING, info, program, timed

PAIRS = 50_000
ROUNDS = 15
SETS = {
    "software": ["perf::TASK-CLOCK", "perf::PAGE-FAULTS"],
    "hardware": ["PAPI_TOT_CYC", "PAPI_TOT_INS"],
}


def ratio(table, counters):
    config, trace = table.scratch / "counters.yaml", table.scratch / "counters-trace"
    config.write_text(json.dumps({"counters": {"sets": [counters], "spans": ["counted"]}}))
    bare = timed(program("counted_spans"), PAIRS, *counters)
    span = timed(CORERING, "run", "-c", config, "-o", trace, "--", program("counted_spans"), PAIRS)
    events = info(trace)["events"]
    assert events == 4 * PAIRS + 1, "readings are missing"
    shutil.rmtree(trace)
    return float(span.output) / float(bare.output)


def measure(table):
    for kind, counters in SETS.items():
        figure = f"Span with 2 {kind} counters"
        try:
            timed(CORERING, "counters", *counters)
        except RuntimeError:
            print(f"{figure}: not measured, as they do not count here")
            continue
        table.add(figure, [ratio(table, counters) for _ in range(ROUNDS)], "x 2 reads",
                  at_most=1.15)
