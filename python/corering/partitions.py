"""Cuts a table into the partitions of a Dask frame."""

import re
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any, Optional

import dask.dataframe
from dask.dataframe.utils import clear_known_categories

from .errors import LossWarning, warn_of_loss
from .frames import FrameBuilder
from .selection import Time, nanoseconds

if TYPE_CHECKING:
    from .table import Table

_EVENTS_PER_WINDOW = 4_000_000
_MAX_PARTITIONS = 1_000_000
_UNCUT_BY = {"last", "measured", "phase", "threads", "job", "pid"}


def _parts(first_ns: int, last_ns: int, length_ns: int) -> list[list[str]]:
    """The first and the last part are open, so every row lies in one."""
    cuts = range(first_ns + length_ns, last_ns, length_ns)
    if len(cuts) >= _MAX_PARTITIONS:
        raise ValueError(f"this window would make over {_MAX_PARTITIONS:,} partitions")
    ends = ["", *(f"{cut}ns" for cut in cuts), ""]
    return [[f"part={start}..{end}"] for start, end in zip(ends, ends[1:])] if cuts else [[]]


def _is_duration(text: str) -> bool:
    return not re.search(r"[:-]|^\s*[A-Za-z]", text)


def _plan(table: "Table", window_ns: Optional[int]) -> list[list[str]]:
    """The options that each partition has in place of the table's hosts."""
    hosts = [option for option in table.options if option.startswith("host=")]
    given = dict(option.split("=", 1) for option in table.options)
    streams = table.trace._streams(hosts)
    if not streams or table.name in ("threads", "streams"):
        return [hosts]
    is_cut = True
    # The reader cannot combine some with parts, and it alone knows where the others lie.
    if _UNCUT_BY & given.keys() or not all(_is_duration(given.get(key, "0"))
                                           for key in ("from", "until")):
        if window_ns:
            raise ValueError("a window does not go with last, measured, phase, thread, job, pid "
                             "or a time of day")
        given, is_cut = {}, False

    first_ns = max(streams[0]["trace_first_ns"], nanoseconds(given.get("from", 0)))
    end_ns = max(stream["end_ns"] for stream in streams)
    last_ns = min(end_ns, nanoseconds(given.get("until", end_ns)))
    events: Counter[str] = Counter()
    for stream in streams:
        events[stream["host"]] += stream["events"] + stream["samples"]
    groups = [(["host=" + re.sub(r"[][*?\\]", r"\\\g<0>", host)], count)
              for host, count in events.items()]
    if table.name == "messages":  # To pair them takes all hosts, so no host gains by being alone.
        groups = [(hosts, sum(events.values()))]

    plan = []
    for options, count in groups:
        length_ns = window_ns or max(end_ns * _EVENTS_PER_WINDOW // max(count, 1), 1)
        parts = _parts(first_ns, last_ns, length_ns) if is_cut else [[]]
        plan += [options + part for part in parts]
    return plan


class _Partition:
    """Dask would take a plain list of options for a list of its own keys."""

    def __init__(self, table: "Table", options: list[str]) -> None:
        self.table, self.options = table, options


def _warn(message: str) -> None:
    """On a cluster's worker, an ordinary warning would reach only its log."""
    if distributed := sys.modules.get("distributed"):
        distributed.warn(message, LossWarning)
    else:
        warn_of_loss(message)


def _read(partition: _Partition) -> Any:
    return partition.table._frame(*partition.options, warn=_warn)


def to_dask(table: "Table", window: Optional[Time]) -> Any:
    window_ns = None if window is None else nanoseconds(window)
    if window_ns is not None and window_ns <= 0:
        raise ValueError("a window must be longer than 0")
    plan = _plan(table, window_ns)
    any_host = type(table)(table.trace, table.name,
                           [option for option in table.options if not option.startswith("host=")])
    with table._open() as reader:
        meta = clear_known_categories(FrameBuilder(reader.columns()).finish())
    return dask.dataframe.from_map(_read, [_Partition(any_host, options) for options in plan],
                                   meta=meta, label=f"corering-{table.name}",
                                   enforce_metadata=False)
