"""Gathers batches into a pandas frame, without pyarrow."""

import mmap
from typing import Any, Union

import numpy
import pandas

from .native import Column


class _Numbers:
    """A column in a mapping of its own, which grows without a copy and becomes the frame's.
    Fresh pages cost more than all the rest, so it touches as few as it can."""

    def __init__(self, form: str) -> None:
        self.dtype = numpy.dtype(form)
        self.count = 0
        self.memory = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)

    def append(self, values: Any) -> None:
        start = self.count * self.dtype.itemsize
        self.count += len(values)
        end = self.count * self.dtype.itemsize
        if end > len(self.memory):
            self.memory.resize(1 << end.bit_length())
        if len(values) and (values[0] or values.view("B").max()):  # A new page holds zeros.
            numpy.frombuffer(self.memory, self.dtype, len(values), start)[:] = values

    def extend(self, column: Column) -> None:
        self.append(numpy.frombuffer(column.values, column.format))

    def finish(self) -> Any:
        self.memory.resize(max(self.count * self.dtype.itemsize, 1))
        return numpy.frombuffer(self.memory, self.dtype, self.count)


class _Texts:
    """Its codes are as narrow as pandas keeps them."""

    def __init__(self) -> None:
        self.known: dict[bytes, int] = {}
        self.codes = _Numbers("b")

    def extend(self, column: Column) -> None:
        codes = [self.known.setdefault(text, len(self.known)) for text in column.texts or ()]
        while len(self.known) >= numpy.iinfo(self.codes.dtype).max:
            narrow, self.codes = self.codes, _Numbers(f"i{2 * self.codes.dtype.itemsize}")
            self.codes.append(narrow.finish())
        values = numpy.frombuffer(column.values, column.format)
        if len(codes) == 1:
            self.codes.append(numpy.full(len(values), codes[0], self.codes.dtype))
        else:
            self.codes.append(numpy.array(codes, self.codes.dtype).take(values, mode="wrap"))

    def finish(self) -> Any:
        texts = [text.decode() for text in self.known]
        return pandas.Categorical.from_codes(self.codes.finish(), texts)


class FrameBuilder:
    def __init__(self, model: dict[str, Column]) -> None:
        self._columns: dict[str, Union[_Numbers, _Texts]] = {
            name: _Numbers(column.format) if column.texts is None else _Texts()
            for name, column in model.items()}

    def add(self, batch: dict[str, Column]) -> None:
        for name, column in batch.items():
            self._columns[name].extend(column)

    def finish(self) -> "pandas.DataFrame":
        columns = self._columns
        return pandas.DataFrame({name: columns.pop(name).finish() for name in list(columns)},
                                copy=False)
