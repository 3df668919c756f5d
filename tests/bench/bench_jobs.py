"""How soon the readers find their way in the trace of a collector that has run for long."""

import json
import os
import shutil
import sys
from pathlib import Path

from common import CORERING, bytes_in, program, timed
from table import Table

sys.path.append(str(Path(__file__).parents[1] / "system"))

from harness import Session  # noqa: E402

GIB = float(os.environ.get("CORERING_BENCH_JOBS_GIB", 20))
JOBS = 10000
SHORT_JOB = program("mixed"), 200000
ROUNDS = 5


def record(folder: Path, others: int) -> Path:
    """The short job, in the middle of so many others."""
    folder.mkdir()
    session = Session(folder)
    half = program("filling_jobs"), others // 2, int(GIB * 2 ** 30 / JOBS)
    try:
        session.start()
        for command in half, SHORT_JOB, half:
            session.run(*command, timeout=3600)
        session.stop()
    finally:
        session.close()
    return Path(session.trace)


def cold(trace: Path, command: str, *options: object) -> float:
    """Seconds that the command takes when none of the trace is in the page cache."""
    for path in trace.glob("*/*.crt"):
        with open(path) as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return float(timed(CORERING, command, trace, *options).wall_s)


def cold_cut(trace: Path, events: int, *options: object) -> float:
    new = trace.parent / "cut"
    seconds = cold(trace, "cut", "-o", new, *options)
    if json.loads(timed(CORERING, "report", new, "--json").output)["trace"]["events"] != events:
        raise RuntimeError("the job's cut is not whole")
    shutil.rmtree(new)
    return seconds


def add_pairs(table: Table, command: str, where: str, pairs: list[tuple[float, float]]) -> None:
    table.add(f"{command} --job: {where}", [among for among, _ in pairs], "s")
    table.add(f"{command} of that job alone, cold", [single for _, single in pairs], "s")
    table.add(f"{command} --job / (2 x alone + 0.2 s)",
              [among / (2 * single + 0.2) for among, single in pairs], at_most=1)


def compare(table: Table, big: Path, alone: Path) -> None:
    listed = json.loads(timed(CORERING, "jobs", big, "--json").output)
    reports = [json.loads(timed(CORERING, "report", trace, "--json", "--job", "mixed").output)
               for trace in (big, alone)]
    if len(listed) != JOBS + 1 or reports[0]["trace"]["events"] != reports[1]["trace"]["events"]:
        raise RuntimeError(f"{len(listed)} jobs are listed, or the job's report is not whole")
    where = f"{bytes_in(big) / 2 ** 30:.1f} GiB, {JOBS:,} jobs, cold"
    table.add(f"jobs: {where}", [cold(big, "jobs") for _ in range(ROUNDS)], "s", at_most=1)
    table.add(f"top --once: {where}", [cold(big, "top", "--once") for _ in range(ROUNDS)], "s",
              at_most=1)
    add_pairs(table, "report", where, [(cold(big, "report", "--job", "mixed"),
                                        cold(alone, "report")) for _ in range(ROUNDS)])
    events = reports[1]["trace"]["events"]
    add_pairs(table, "cut", where, [(cold_cut(big, events, "--job", "mixed"),
                                     cold_cut(alone, events)) for _ in range(ROUNDS)])


def measure(table: Table) -> None:
    if shutil.disk_usage(table.scratch).free < 1.5 * GIB * 2 ** 30:
        print(f"not measured: needs {1.5 * GIB:g} GiB of free disk")
        return
    folders = table.scratch / "many-jobs", table.scratch / "one-job"
    try:
        compare(table, record(folders[0], JOBS), record(folders[1], 0))
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
