"""The Python package as it is built, and tables that are worked out without it."""

import json
import sys
from collections import Counter

from harness import BUILD, ROOT, events

PACKAGES = BUILD / "lib/python3/dist-packages"
STORED = ROOT / "tests/compat/format-1/trace"  # Two hosts, every kind of event, and 232 drops.
sys.path.insert(0, str(PACKAGES))

import corering as package  # noqa: E402,F401


def bag(rows, *columns):
    """For comparing tables whatever their order. NaN, which would equal nothing, becomes None."""
    return Counter(tuple(row[key] if row[key] == row[key] else None for key in columns or row)
                   for row in rows)


def frame_bag(frame):
    return Counter(frame.itertuples(index=False, name=None))


def spans_of_events(trace):
    """Pairs the begins and ends that `print` shows."""
    stacks, found = {}, []
    for event in events(trace):
        track = event.get("track") or -event["tid"]
        stack = stacks.setdefault((event["host"], event["pid"], track), [])
        args = {**event.get("args", {}), **{key: event[key] for key in ("value", "text")
                                            if key in event}}
        if event["kind"] == "begin":
            stack.append((event, args))
        elif event["kind"] == "end":
            begin, own = stack.pop()
            own.update({f"end_{key}" if key in own else key: args[key] for key in args})
            found.append({"name": begin["name"], "start_ns": begin["time_ns"], "depth": len(stack),
                          "duration_ns": event["time_ns"] - begin["time_ns"], "pid": event["pid"],
                          "host": event["host"], "args": json.dumps(own)})
    return found


def damage(trace):
    """Spoils the middle of the largest file, and returns that."""
    file = max(trace.rglob("*.crt"), key=lambda path: path.stat().st_size)
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0xff
    file.chmod(0o644)
    file.write_bytes(data)
    return file
