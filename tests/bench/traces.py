"""Traces that several benchmarks read, each recorded once per run."""

import json
from functools import cache
from pathlib import Path

from common import CORERING, Usage, info, program, timed, timed_with_memory
from table import Table


def mixed_trace(table: Table, events: int) -> Path:
    """About `events` events of programs/mixed.c: 64 threads, 1,000 names, spans and messages."""
    trace: Path = table.scratch / f"mixed-{events}"
    if not trace.exists():
        timed(CORERING, "run", "-o", trace, "--", program("mixed"), events)
    return trace


@cache
def event_count(trace: Path) -> int:
    return int(info(trace)["events"])


def report(trace: Path, *options: str) -> Usage:
    """Runs the report on a mixed trace, and sees that it has left nothing out."""
    usage = timed_with_memory(CORERING, "report", trace, "--json", *options)
    result = json.loads(usage.output)
    if (result["trace"]["events"], len(result["spans"])) != (event_count(trace), 1000):
        raise RuntimeError(f"the report does not cover the trace: {result['trace']}")
    return usage


@cache
def first_report(trace: Path) -> Usage:
    """For a trace on which it takes too long to be run twice."""
    return report(trace)
