"""A table of a trace, and the ways to read it."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Callable, Optional

from .errors import DamagedTraceError, describe_loss, warn_of_loss
from .native import Reader, Status

if TYPE_CHECKING:
    import dask.dataframe
    import pandas

    from .selection import Time
    from .trace import Trace

Warn = Callable[[str], None]

_POLL_S = 0.025


class Table:
    """A selection of rows. It holds none: each use reads the trace again, batch by batch."""

    def __init__(self, trace: "Trace", name: str, options: Sequence[str] = ()) -> None:
        self.trace, self.name, self.options = trace, name, tuple(options)
        self.columns: list[str]
        self._unmatched: Optional[tuple[int, int]] = None  # The trace's events, and the count then.
        with self._open() as reader:
            self.columns = list(reader.columns())

    def __repr__(self) -> str:
        selection = "".join(f" {option}" for option in self.options)
        return f"<{self.name} of {self.trace.path}{selection}: {', '.join(self.columns)}>"

    def _open(self, *more: str) -> Reader:
        return Reader(self.trace.path, self.name, [*self.options, *more])

    def _advance(self, reader: Reader, warn: Warn = warn_of_loss) -> Iterator[None]:
        """Yields whenever the reader has a batch with rows, and tells of all that goes wrong."""
        while (status := reader.next()) != Status.END:
            if status == Status.WAIT:
                time.sleep(_POLL_S)
            elif status == Status.FAILED:
                raise MemoryError(reader.message())
            elif status == Status.DAMAGE and not self.trace.salvage:
                raise DamagedTraceError(reader.message())
            elif status != Status.ROWS:
                warn(reader.message())
            elif reader.row_count():
                yield
        self._warn_of_unmatched(reader.loss("unmatched"), warn)

    def _warn_of_unmatched(self, count: int, warn: Warn = warn_of_loss) -> None:
        if count:
            warn(f"{self.trace.path}: {describe_loss('unmatched', count)}")

    def _count_unmatched(self) -> int:
        """It takes a pass of its own, and DuckDB asks for several streams in one query."""
        events = sum(stream["events"] for stream in self.trace._streams())
        if not self._unmatched or self._unmatched[0] != events:
            with self._open("salvage", "columns=sent_ns") as reader:
                while reader.next() == Status.ROWS:
                    pass
                self._unmatched = events, reader.loss("unmatched")
        return self._unmatched[1]

    def _batches(self, follow: bool) -> Iterator[Reader]:
        told = self.trace._warn_of_losses(is_followed=follow)

        def warn_of_new_losses() -> None:
            for what in told:
                if (count := reader.loss(what)) > told[what]:
                    told[what] = count
                    warn_of_loss(f"{self.trace.path}: {describe_loss(what, count)}")

        with self._open(*["follow"] * follow) as reader:
            for _ in self._advance(reader):
                warn_of_new_losses()
                yield reader
            warn_of_new_losses()

    def _frame(self, *more: str, warn: Warn = warn_of_loss) -> "pandas.DataFrame":
        from .frames import FrameBuilder

        # While one batch goes into the frame, the next is read. Neither holds Python's lock.
        with self._open(*more) as reader, ThreadPoolExecutor(1) as pool:
            builder = FrameBuilder(reader.columns())
            added = pool.submit(builder.add, {})
            for _ in self._advance(reader, warn):
                batch = reader.columns()
                added.result()
                added = pool.submit(builder.add, batch)
            added.result()
        return builder.finish()

    def rows(self, *, follow: bool = False) -> Iterator[dict[str, Any]]:
        """Each row as a dict. With `follow`, it goes on until a live trace is closed."""
        for reader in self._batches(follow):
            columns = [column.to_list() for column in reader.columns().values()]
            yield from (dict(zip(self.columns, row)) for row in zip(*columns))

    def batches(self, *, follow: bool = False) -> Iterator["pandas.DataFrame"]:
        """Frames of up to about 65,000 rows. `follow` is as for rows()."""
        from .frames import FrameBuilder

        for reader in self._batches(follow):
            builder = FrameBuilder(batch := reader.columns())
            builder.add(batch)
            yield builder.finish()

    def to_pandas(self) -> "pandas.DataFrame":
        """All rows in one frame. Texts are categories."""
        self.trace._warn_of_losses()
        return self._frame()

    def to_dask(self, window: Optional["Time"] = None) -> "dask.dataframe.DataFrame":
        """One partition for each host and window of time. Workers must see the trace at the same
        path. By default a window has about 4 million events."""
        from .partitions import to_dask

        self.trace._warn_of_losses()
        return to_dask(self, window)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream, for any library that knows Arrow's PyCapsule interface."""
        self.trace._warn_of_losses()
        if self.name == "messages":  # A stream has no way to warn.
            self._warn_of_unmatched(self._count_unmatched())
        return self._open(*["salvage"] * self.trace.salvage).into_capsule()
