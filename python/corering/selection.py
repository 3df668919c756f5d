"""Turns keyword arguments into the options that the reader and the commands share."""

import datetime
import numbers
import operator
from collections.abc import Iterable
from typing import Any, Callable, TypedDict, Union

from .native import parse_time

Time = Union[str, int, datetime.timedelta]  # "1.5s", or whole nanoseconds.
Moment = Union[Time, datetime.datetime]  # Also "03:12", "2026-12-29 03:12:05" or "-10min".
Numbers = Union[str, int, Iterable[int]]  # "0,4-7", 3, or range(4).
Globs = Union[str, Iterable[str]]


class Selection(TypedDict, total=False):
    """The keyword arguments of every table. A row must pass all that are given."""

    name: Globs
    host: Globs
    job: Union[Globs, int]  # A number is the scheduler's id.
    pid: Numbers
    rank: Numbers
    thread: Numbers
    phase: Globs
    measured: Union[bool, Numbers]
    start: Moment
    end: Moment
    last: Time
    longer_than: Time
    columns: Union[str, Iterable[str]]


def _time(value: Any) -> list[str]:
    if isinstance(value, datetime.timedelta):
        whole_us = value // datetime.timedelta(microseconds=1)
        return [f"{1000 * whole_us + getattr(value, 'nanoseconds', 0)}ns"]  # pandas has those.
    if isinstance(value, (str, numbers.Integral)):
        return [value if isinstance(value, str) else f"{value}ns"]
    raise TypeError(f'expected a time such as "1.5s", or whole nanoseconds, not {value!r}')


def _moment(value: Any) -> list[str]:
    return [value.isoformat()] if isinstance(value, datetime.datetime) else _time(value)


def nanoseconds(time: Time) -> int:
    return parse_time(_time(time)[0])


def _numbers(value: Any) -> list[str]:
    if isinstance(value, (str, numbers.Integral)):
        return [str(value)]
    ranges: list[list[int]] = []
    for number in sorted({operator.index(item) for item in value}):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return [f"{first}-{last}" for first, last in ranges]


def _texts(value: Any) -> list[str]:
    texts = [value] if isinstance(value, str) else list(value)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"expected text, not {value!r}")
    return texts


_OPTIONS: dict[str, tuple[str, Callable[[Any], list[str]]]] = {
    "name": ("name", _texts),
    "host": ("host", _texts),
    "job": ("job", lambda value: [str(value)] if type(value) is int else _texts(value)),
    "pid": ("pid", _numbers),
    "rank": ("ranks", _numbers),
    "thread": ("threads", _numbers),
    "phase": ("phase", _texts),
    "measured": ("measured", lambda value: [""] if value is True else _numbers(value)),
    "start": ("from", _moment),
    "end": ("until", _moment),
    "last": ("last", _time),
    "longer_than": ("longer-than", _time),
    "columns": ("columns", lambda value: [",".join(_texts(value))]),
}


def options_of(selection: Selection) -> list[str]:
    options = []
    for key, value in selection.items():
        if key not in _OPTIONS:
            raise TypeError(f"cannot select by {key!r}; there are: {', '.join(_OPTIONS)}")
        if value is None or value is False:
            continue
        name, spell = _OPTIONS[key]
        try:
            values = spell(value)
        except TypeError as error:
            raise TypeError(f"{key}: {error}") from None
        if not values:
            raise ValueError(f"{key} is empty, and would select nothing")
        options += [f"{name}={text}" for text in values]
    return options
