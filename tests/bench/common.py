"""What the benchmarks share: paths, timing a command, and the table of results."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ["CORERING_BUILD"])
PREFIX = BUILD / "bench-prefix"
CORERING = PREFIX / "bin/corering"
COLLECTORD = PREFIX / "bin/collectord"


def program(name):
    """The built form of tests/bench/programs/NAME.c."""
    return BUILD / "tests/bench/programs" / name


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_bytes: int
    output: str


def timed(*command, keep_output=True, **options):
    """Runs a command that must succeed. CPU time and memory include the children it waited for."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen([str(word) for word in command], stderr=errors,
                                   stdout=out if keep_output else subprocess.DEVNULL, **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} exited with {process.returncode}: {errors.read()}")
        return Usage(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, out.read())


class Table:
    """Prints each figure's median, its spread and its target."""

    def __init__(self, scratch):
        self.scratch = scratch  # A folder that lasts for the whole run.
        self.missed = 0

    def add(self, figure, samples, unit="", at_most=None, at_least=None):
        middle = statistics.median(samples)
        target = ""
        if at_most is not None or at_least is not None:
            met = middle <= at_most if at_least is None else middle >= at_least
            self.missed += not met
            target = f"<= {at_most:g}" if at_least is None else f">= {at_least:g}"
            target = f"{target:<9}{'met' if met else 'MISSED'}"
        spread = f"{min(samples):.3g}-{max(samples):.3g}" if len(samples) > 1 else ""
        print(f"{figure:<60}{middle:>9.3g} {unit:<12}{spread:<16}{target}".rstrip(), flush=True)
