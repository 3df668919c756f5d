"""What the benchmarks share: paths, and running and timing a command."""

import json
import os
import shutil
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
    output: str
    peak_bytes: int = 0


def timed(*command, keep_output=True, **options):
    """Runs a command that must succeed. CPU time includes the children it waited for."""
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
        return Usage(wall, usage.ru_utime + usage.ru_stime, out.read())


def timed_with_memory(*command):
    """Through GNU time, since a child of ours would inherit the peak of Python's own memory."""
    with tempfile.NamedTemporaryFile("r") as kibibytes:
        usage = timed("time", "-f", "%M", "-o", kibibytes.name, *command)
        usage.peak_bytes = int(kibibytes.read()) * 1024
    return usage


def cpu_s_of(pid):
    """Of all its threads, in the kernel too. The number is that of clock_getcpuclockid()."""
    return time.clock_gettime(~pid << 3 | 2)


def is_installed(*tools):
    missing = [str(tool) for tool in tools if not shutil.which(tool)]
    if missing:
        print(f"not measured: needs {', '.join(missing)}")
    return not missing


def info(trace):
    return json.loads(timed(CORERING, "info", trace, "--json").output)


def bytes_in(folder, pattern="**/*"):
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file())


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder
