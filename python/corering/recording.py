"""Records the program's own spans, marks and counters, through libcorering.

--trace python knows this file by its name, and records none of its functions.
"""

import ctypes
import functools
import inspect
import operator
import os
import sys
import threading
from collections.abc import Callable, Generator
from ctypes import c_char_p, c_double, c_int64, c_uint64, c_void_p
from types import FrameType
from typing import Any, TypeVar, cast

from .native import PREFIX

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SONAME = "libcorering.so.1"
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# These enter or leave a block for another function, as those of contextlib.ExitStack do.
_DELEGATES = frozenset({"enter_context", "__enter__", "__exit__", "__aenter__", "__aexit__"})
_SIGNATURES: dict[str, list[Any]] = {
    "cr_intern": [c_void_p, c_char_p],
    "cr_now": [c_uint64],
    "cr_begin": [None, c_void_p],
    "cr_end": [None, c_void_p],
    "cr_mark": [None, c_void_p],
    "cr_counter": [None, c_void_p, c_int64],
    "cr_gauge": [None, c_void_p, c_double],
    "cr_interval": [None, c_void_p, c_uint64, c_uint64, c_uint64],
}


@functools.lru_cache(maxsize=None)
def _library() -> Any:
    """Loaded at the first use, so that a program which only reads traces joins no session."""
    try:  # An adapter or an extension module may have brought one, and a process needs just one.
        library = ctypes.PyDLL(_SONAME, os.RTLD_NOLOAD)
    except OSError:
        library = ctypes.PyDLL(str(PREFIX / "lib" / _SONAME))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def _intern(name: str) -> int:
    if not isinstance(name, str):
        raise TypeError(f'expected a name, as in corering.span("solve"), not {name!r}')
    return cast(int, _library().cr_intern(name.encode(errors="replace")))


def mark(name: str) -> None:
    """Records that something happened at this moment."""
    _library().cr_mark(_intern(name))


def counter(name: str, value: float) -> None:
    """Records this thread's present value. What is no 64-bit integer is recorded as a gauge."""
    try:
        whole = operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        whole = None
    if whole is not None and -2**63 <= whole < 2**63:
        _library().cr_counter(_intern(name), whole)
    else:
        _library().cr_gauge(_intern(name), float(value))


def _interval_key(frame: FrameType) -> int:
    """What the two ends of a block share if it need not nest with other spans, or else 0."""
    code = frame.f_code
    if code.co_name in _DELEGATES:
        return -threading.get_ident()
    return id(frame) if code.co_flags & _SUSPENDS else 0


class span:
    """Records a `with` block, or each call of a function that it decorates.

    Generators and coroutines take turns, so their blocks do not nest and are recorded as intervals.
    So is a block that outlasts the function that entered it.
    """

    def __init__(self, name: str) -> None:
        self._name = _intern(name)
        self._starts: dict[int, list[int]] = {}  # Of the open intervals, by their keys.

    def __enter__(self) -> None:
        if key := _interval_key(sys._getframe(1)):
            self._starts.setdefault(key, []).append(_library().cr_now())
        else:
            _library().cr_begin(self._name)

    def __exit__(self, *_: object) -> None:
        library = _library()
        key = (_interval_key(sys._getframe(1)) or -threading.get_ident()) if self._starts else 0
        if key in self._starts:
            library.cr_interval(self._name, 0, self._starts[key].pop(), library.cr_now())
            if not self._starts[key]:
                del self._starts[key]
        else:
            library.cr_end(self._name)

    def __call__(self, function: _Function) -> _Function:
        if inspect.isasyncgenfunction(function):
            raise TypeError("corering.span cannot decorate an asynchronous generator; "
                            "use it in a `with` block inside")

        def call(*args: Any, **options: Any) -> Any:
            with self:
                return function(*args, **options)

        def generate(*args: Any, **options: Any) -> Generator[Any, Any, Any]:
            with self:
                return (yield from function(*args, **options))

        async def wait(*args: Any, **options: Any) -> Any:
            with self:
                return await function(*args, **options)

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        return cast(_Function, functools.wraps(function)(wrapper))
