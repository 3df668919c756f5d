"""Traces that several benchmarks read, each recorded once per run."""

import json
from pathlib import Path

from common import CORERING, Table, program, timed


def mixed_trace(table: Table, events: int) -> Path:
    """About `events` events of programs/mixed.c: 64 threads, 1,000 names, spans and messages."""
    trace: Path = table.scratch / f"mixed-{events}"
    if not trace.exists():
        timed(CORERING, "run", "-o", trace, "--", program("mixed"), events)
    return trace


def event_count(trace: Path) -> int:
    return int(json.loads(timed(CORERING, "info", trace, "--json").output)["events"])
