"""What can be wrong with a trace."""

import os
import sys
import warnings
from types import FrameType
from typing import Optional


class TraceError(OSError):
    """A trace cannot be read."""


class DamagedTraceError(TraceError):
    """A part of a file cannot be read. The message names the file."""


class LossWarning(UserWarning):
    """The trace lacks something that happened, so figures from it may be too low."""


_LOSSES = {"dropped": ("event was dropped while recording", "events were dropped while recording"),
           "lost_samples": ("sample or context switch was lost while recording",
                            "samples or context switches were lost while recording"),
           "unmatched": ("send has no receive in the trace, and so no row",
                         "sends have no receive in the trace, and so no row")}


def describe_loss(what: str, count: int) -> str:
    return f"{count} {_LOSSES[what][count != 1]}"


def warn_of_loss(message: str) -> None:
    """The warning points at the nearest caller outside this package."""
    frame: Optional[FrameType] = sys._getframe()
    level = 1
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LossWarning, stacklevel=level)
