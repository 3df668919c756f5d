"""The stored trace with a sampler's stream. Tests that read it need no perf events."""

import shutil
from collections import Counter

from harness import ROOT, events

SAMPLED = ROOT / "tests/compat/format-1/sampled/trace"


def only_samples(folder):
    """The same without the collector's stream."""
    return shutil.copytree(SAMPLED, folder / "only", ignore=shutil.ignore_patterns("cedar"))


def stacks_of(samples):
    """The nanoseconds of each stack of functions, outermost first."""
    times = Counter()
    for event in samples:
        times[tuple(frame["function"] for frame in reversed(event["stack"]))] += \
            event["args"]["period_ns"]
    return times


def state_times(rank):
    """The nanoseconds that the rank's threads spent in each CPU state."""
    times, current = Counter(), {}
    for event in events(SAMPLED, "--all"):
        if event.get("rank") == rank and event["kind"] in ("cpu_state", "thread_exit"):
            if before := current.pop((event["pid"], event["tid"]), None):
                times[before["name"]] += event["time_ns"] - before["time_ns"]
            if event["name"]:
                current[event["pid"], event["tid"]] = event
    return times
