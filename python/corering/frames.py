"""Gathers batches into a pandas frame, without pyarrow."""

import mmap
from contextlib import suppress
from typing import Any, Optional

import numpy
import pandas

from .native import Column

_FIRST_ROWS = 1 << 12


class _Growing:
    """A column in a mapping of its own, which grows without a copy and becomes the frame's."""

    def __init__(self, model: Column) -> None:
        self.dtype = numpy.dtype(model.format)
        self.codes: Optional[dict[bytes, int]] = None if model.texts is None else {}
        self.count = 0
        self.memory = mmap.mmap(-1, _FIRST_ROWS * self.dtype.itemsize, flags=mmap.MAP_PRIVATE)
        with suppress(OSError, AttributeError):  # Page faults would take most of the time.
            self.memory.madvise(mmap.MADV_HUGEPAGE)

    def extend(self, column: Column) -> None:
        values = numpy.frombuffer(column.values, self.dtype)
        start = self.count * self.dtype.itemsize
        if start + values.nbytes > len(self.memory):
            # The kernel aligns a multiple of its huge pages, and then moves them whole.
            self.memory.resize(1 << (start + values.nbytes).bit_length())
        place = numpy.frombuffer(self.memory, self.dtype, len(values), start)
        self.count += len(values)
        if self.codes is None or column.texts is None:
            place[:] = values
            return
        codes = [self.codes.setdefault(text, len(self.codes)) for text in column.texts]
        if codes == list(range(len(codes))):
            place[:] = values
        else:
            numpy.array(codes, self.dtype).take(values, out=place, mode="wrap")

    def finish(self) -> Any:
        self.memory.resize(max(self.count * self.dtype.itemsize, 1))
        values = numpy.frombuffer(self.memory, self.dtype, self.count)
        if self.codes is None:
            return values
        return pandas.Categorical.from_codes(values, [text.decode() for text in self.codes])


class FrameBuilder:
    def __init__(self, model: dict[str, Column]) -> None:
        self._columns = {name: _Growing(column) for name, column in model.items()}

    def add(self, batch: dict[str, Column]) -> None:
        for name, column in batch.items():
            self._columns[name].extend(column)

    def finish(self) -> "pandas.DataFrame":
        columns = self._columns
        return pandas.DataFrame({name: columns.pop(name).finish() for name in list(columns)},
                                copy=False)
