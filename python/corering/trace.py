"""A trace folder: its tables, its losses and its report."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .errors import DamagedTraceError, TraceError, describe_loss, warn_of_loss
from .native import PREFIX, Reader, Status
from .selection import Selection, options_of
from .table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

TABLES = ("spans", "events", "intervals", "messages", "counters", "samples", "states", "threads",
          "streams")
_EXIT_USAGE = 2


class Trace:
    """A finished or a live trace. It holds no file open, and may be pickled."""

    def __init__(self, path: str | os.PathLike[str], salvage: bool = False) -> None:
        self.path = os.path.abspath(os.fsdecode(path))
        self.salvage = salvage
        self.streams()  # Fails if there is no trace.
        if salvage:  # An Arrow stream has no way to warn, so the damage is looked for now.
            with self.threads()._open() as reader:
                list(self.threads()._advance(reader))

    def __repr__(self) -> str:
        return f"corering.open({self.path!r})"

    def spans(self, **selection: Unpack[Selection]) -> Table:
        """One row for each span or task, with its duration, self time and arguments."""
        return Table(self, "spans", options_of(selection))

    def events(self, **selection: Unpack[Selection]) -> Table:
        """One row for each event."""
        return Table(self, "events", options_of(selection))

    def intervals(self, **selection: Unpack[Selection]) -> Table:
        """One row for each interval, whose times the program supplied."""
        return Table(self, "intervals", options_of(selection))

    def messages(self, **selection: Unpack[Selection]) -> Table:
        """One row for each message or flow, with both its ends. It is selected by its send."""
        return Table(self, "messages", options_of(selection))

    def counters(self, **selection: Unpack[Selection]) -> Table:
        """One row for each value of a counter, a gauge or a PAPI counter."""
        return Table(self, "counters", options_of(selection))

    def samples(self, **selection: Unpack[Selection]) -> Table:
        """One row for each sample of a call stack."""
        return Table(self, "samples", options_of(selection))

    def states(self, **selection: Unpack[Selection]) -> Table:
        """One row for each stretch in which a thread keeps its activity, state or CPU state."""
        return Table(self, "states", options_of(selection))

    def threads(self, **selection: Unpack[Selection]) -> Table:
        """One row for each thread, with its name and its command."""
        return Table(self, "threads", options_of(selection))

    def streams(self, **selection: Unpack[Selection]) -> Table:
        """One row for each collector and sampler, with its totals and losses."""
        return Table(self, "streams", options_of(selection))

    def report(self, *options: str, **selection: Unpack[Selection]) -> dict[str, Any]:
        """What `corering report --json` gives. `options` are more of its own, such as "--tree"."""
        self._warn_of_losses()
        words = [f"--{option}" for option in options_of(selection)]
        done = subprocess.run([PREFIX / "bin/corering", "report", "--json", *words, *options,
                               self.path], stdin=subprocess.DEVNULL, capture_output=True)
        said = os.fsdecode(done.stderr).strip()
        if done.returncode == _EXIT_USAGE:
            raise ValueError(said.split("\n")[0])
        if done.returncode < 0 or not done.stdout:
            self.events(**selection)  # Raises ValueError if the trace has no such job, pid or time.
            raise TraceError(said or f"the report ended with status {done.returncode}")
        if done.returncode and not self.salvage:
            raise DamagedTraceError(said)
        if said:
            warn_of_loss(said)
        result: dict[str, Any] = json.loads(done.stdout)
        return result

    def _streams(self, options: Sequence[str] = ()) -> list[dict[str, Any]]:
        rows = []
        with Reader(self.path, "streams", options) as reader:
            while reader.next() == Status.ROWS:
                columns = {name: column.to_list() for name, column in reader.columns().items()}
                rows += [dict(zip(columns, row)) for row in zip(*columns.values())]
        return rows

    def _warn_of_losses(self, is_followed: bool = False) -> dict[str, int]:
        """Returns the counts that it has told of."""
        streams = self._streams()
        told = {what: sum(stream[what] for stream in streams)
                for what in ("dropped", "lost_samples")}
        found = {
            **{describe_loss(what, count): count for what, count in told.items()},
            "keep_size has deleted its oldest part":
                any(stream["start_deleted"] for stream in streams),
            "it is not closed: it is still being written, or its end is missing":
                not is_followed and not all(stream["closed"] for stream in streams),
            "a host's folder is a copy of another, so its rows appear twice":
                any(stream["is_copy"] for stream in streams),
        }
        if losses := [words for words, holds in found.items() if holds]:
            warn_of_loss(f"{self.path}: {'; '.join(losses)}")
        return told


def open(path: str | os.PathLike[str], *, salvage: bool = False) -> Trace:
    """Opens a trace folder. With `salvage`, damage gives a LossWarning in place of an exception,
    and tables hold all that can be read."""
    return Trace(path, salvage)
