"""The public reader, <corering/read.h>, through ctypes."""

import ctypes
import enum
import errno
import os
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple, Optional

from .errors import TraceError

_HERE = Path(__file__).resolve().parent
PREFIX = _HERE / "prefix" if (_HERE / "prefix").is_dir() else _HERE.parents[3]
_ERROR_SIZE = 1024
_FORMATS = "iqQdi"  # Of the struct module, by enum cr_column_type.
_TEXT = 4


class Status(enum.IntEnum):
    END, ROWS, WAIT, DAMAGE, DELETED, FAILED = range(6)


class _Column(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", c_int), ("values", c_void_p),
                ("texts", POINTER(c_char_p)), ("text_count", c_size_t)]


class _Batch(ctypes.Structure):
    _fields_ = [("row_count", c_size_t), ("column_count", c_size_t),
                ("columns", POINTER(POINTER(_Column)))]


class _Summary(ctypes.Structure):
    _fields_ = [*((name, c_int64) for name in ("epoch_ns", "from_ns", "until_ns", "end_ns")),
                ("copied_streams", c_uint64),
                *((name, c_int64) for name in ("first_ns", "last_ns", "selected_ns")),
                *((name, c_uint64) for name in ("events", "samples", "dropped", "lost_samples",
                                                "unmatched"))]


def _bind(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, arguments
    return function


_library = ctypes.CDLL(str(_HERE / "libcapsule.so"), use_errno=True)
_open = _bind(_library, "cr_read_open", c_void_p, c_char_p, c_char_p, POINTER(c_char_p), c_char_p)
_close = _bind(_library, "cr_read_close", None, c_void_p)
_next = _bind(_library, "cr_read_next", c_int, c_void_p)
_batch = _bind(_library, "cr_read_batch", POINTER(_Batch), c_void_p)
_message = _bind(_library, "cr_read_message", c_char_p, c_void_p)
_summary = _bind(_library, "cr_read_summary", POINTER(_Summary), c_void_p)
_time = _bind(_library, "cr_read_time", c_int64, c_char_p, c_char_p)
_capsule = _bind(ctypes.PyDLL(_library._name), "corering_capsule", ctypes.py_object, c_void_p)
_view = _bind(ctypes.pythonapi, "PyMemoryView_FromMemory", ctypes.py_object, c_void_p,
              ctypes.c_ssize_t, c_int)
_READ_ONLY = 0x100  # PyBUF_READ


def parse_time(text: str) -> int:
    error = ctypes.create_string_buffer(_ERROR_SIZE)
    ns: int = _time(os.fsencode(text), error)
    if ns < 0:
        raise ValueError(f"{text}: {os.fsdecode(error.value)}")
    return ns


class Column(NamedTuple):
    format: str
    values: memoryview  # The reader's own memory: see Reader.columns().
    texts: Optional[list[bytes]]  # If there are any, the values are positions in them.

    def to_list(self) -> list[Any]:
        values = self.values.cast(self.format).tolist()
        if self.texts is None:
            return values
        texts = [text.decode() for text in self.texts]
        return [texts[code] for code in values]


class Reader:
    def __init__(self, directory: str, table: str, options: Sequence[str]) -> None:
        words = [os.fsencode(word) for word in (directory, table, *options)]
        if any(b"\0" in word for word in words):
            raise ValueError("embedded null byte")
        error = ctypes.create_string_buffer(_ERROR_SIZE)
        self._handle = _open(*words[:2], (c_char_p * (len(options) + 1))(*words[2:]), error)
        if not self._handle:
            kinds = {errno.EINVAL: ValueError, errno.ENOMEM: MemoryError}
            raise kinds.get(ctypes.get_errno(), TraceError)(os.fsdecode(error.value))
        self._batch = _batch(self._handle).contents

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        handle, self._handle = self._handle, None
        _close(handle)

    def next(self) -> Status:
        return Status(_next(self._handle))

    def message(self) -> str:
        return os.fsdecode(_message(self._handle))

    def loss(self, what: str) -> int:
        return int(getattr(_summary(self._handle).contents, what))

    def row_count(self) -> int:
        return int(self._batch.row_count)

    def columns(self) -> dict[str, Column]:
        """The values last while the next rows are read, but no longer, nor beyond closing."""
        found = {}
        for pointer in self._batch.columns[:self._batch.column_count]:
            column = pointer.contents
            form = _FORMATS[column.type]
            size = self.row_count() * (4 if form == "i" else 8)
            values = _view(column.values, size, _READ_ONLY) if size else memoryview(b"")
            texts = column.texts[:column.text_count] if column.type == _TEXT else None
            found[column.name.decode()] = Column(form, values, texts)
        return found

    def into_capsule(self) -> object:
        handle, self._handle = self._handle, None
        return _capsule(handle)
