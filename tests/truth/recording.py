"""Builds a plan's program, and runs it under `corering profile` until a run is not spoiled."""

import contextlib
import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Iterator

from plans import ACTIONS, Plan

SOURCES = Path(__file__).resolve().parent / "programs"
CORES = sorted(os.sched_getaffinity(0))
# The compiler and the main file of each runtime.
BUILDS = {
    "threads": (["gcc"], "threads"),
    "processes": (["gcc"], "processes"),
    "gomp": (["gcc", "-fopenmp"], "openmp"),
    "omp": (["clang", "-fopenmp"], "openmp"),
    "mpi": (["mpicc.openmpi"], "ranks"),
    "hybrid": (["mpicc.openmpi", "-fopenmp"], "ranks"),
}
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
TOOLS = ["gcc", "clang", "mpicc.openmpi", MPIRUN[0]]
MPI_SETTINGS = {"pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo",
                "odls_base_sigkill_timeout": "0"}
# The share of the time in which a worker may lack a core. Every planted cause costs much more.
MOST_DISTURBANCE, MOST_HEALTHY_DISTURBANCE = 0.1, 0.05
LEAST_HEALTHY_EFFICIENCY = 0.9
LIMIT_S = 60
LONGEST_WAIT_S = 10


def build(plan: Plan, folder: Path) -> None:
    compiler, main = BUILDS[plan.runtime]
    compiler = [*compiler, "-D_GNU_SOURCE", "-pthread"]
    shared = folder.parent / "objects"
    shared.mkdir(parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    objects = [shared / f"{plan.runtime}-{part}.o" for part in (main, "worker")]
    for part, target in zip((main, "worker"), objects):
        if not target.exists():
            subprocess.run([*compiler, "-O2", "-g", "-c", SOURCES / f"{part}.c", "-o", target],
                           check=True)
    names = dict(zip(["first_function", "second_function", "planted_function"], plan.functions))
    names["planted_rwlock" if plan.action == "rwlock" else "planted_mutex"] = plan.lock
    program = folder / plan.programs[0]
    subprocess.run([*compiler, *plan.flags, *(f"-D{old}={new}" for old, new in names.items()),
                    SOURCES / "named.c", *objects, "-o", program], check=True)
    if plan.style == "pipeline":
        for stage in plan.programs[1:plan.workers]:
            shutil.copy(program, folder / stage)
    (folder / "plan.json").write_text(json.dumps(dataclasses.asdict(plan)))


def load_plan(folder: Path) -> Plan:
    return Plan(**json.loads((folder / "plan.json").read_text()))


def environment(plan: Plan) -> dict[str, str]:
    values = {key: getattr(plan, key) for key in (
        "style", "workers", "team", "steps", "seed", "culprit", "onset", "period", "hang_s",
        "noise_percent", "common_us", "planted_us")}
    values.update(action=ACTIONS.index(plan.action), drifts=int(plan.cause == "drift"),
                  is_serial=int(plan.cause == "serial"))
    values.update({f"core_{worker}": CORES[core] for worker, core in enumerate(plan.cores)})
    result = {**os.environ, **{f"PLAN_{key.upper()}": str(value) for key, value in values.items()},
              **{f"OMPI_MCA_{key}": value for key, value in MPI_SETTINGS.items()}}
    result["OMPI_MCA_mpi_yield_when_idle"] = str(int(plan.workers // plan.team > len(CORES)))
    if plan.wait_policy:
        result["OMP_WAIT_POLICY"] = plan.wait_policy
    return result


def command(plan: Plan) -> list[str]:
    if plan.style == "pipeline":
        return ["sh", "-c", " | ".join(f"./{name} {stage}" for stage, name
                                       in enumerate(plan.programs[:plan.workers]))]
    launcher = [*MPIRUN, "-n", str(plan.workers // plan.team)] if plan.has_ranks else []
    return [*launcher, f"./{plan.programs[0]}"]


@contextlib.contextmanager
def intruders(plan: Plan) -> Iterator[None]:
    spin = f"import time\nend = time.time() + {LIMIT_S}\nwhile time.time() < end: pass"
    started = [subprocess.Popen([sys.executable, "-S", "-c", spin]) for _ in range(plan.intruders)]
    try:
        for process in started:
            os.sched_setaffinity(process.pid, {CORES[plan.cores[plan.culprit]]})
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def run_once(plan: Plan, folder: Path, corering: Path) -> list[dict[str, int]]:
    """Returns what the workers' own clocks saw."""
    shutil.rmtree(folder / "trace", ignore_errors=True)
    (folder / "clocks.jsonl").unlink(missing_ok=True)
    with intruders(plan), open(folder / "output", "w") as output:
        # A session of its own would get its own share of the cores, whatever the intruders do.
        process = subprocess.Popen([str(corering), "profile", "-o", "trace", "--", *command(plan)],
                                   cwd=folder, env=environment(plan), stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=output, preexec_fn=os.setpgrp)
        try:
            status = process.wait(LIMIT_S)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    (folder / "checkpoint").unlink(missing_ok=True)
    if bool(status) != bool(plan.hang_s):
        sys.exit(f"{plan.name} ended with status {status}:\n{(folder / 'output').read_text()}")
    return [json.loads(line) for line in (folder / "clocks.jsonl").read_text().splitlines()]


def find_truth(plan: Plan, clocks: list[dict[str, int]]) -> dict[str, Any]:
    elapsed = max(c["end_ns"] for c in clocks) - min(c["begin_ns"] for c in clocks)
    useful = sum(c["useful_ns"] for c in clocks) / plan.workers / elapsed
    lacked = {c["worker"]: max(c["off_core_ns"], c["queued_ns"]) / elapsed for c in clocks}
    disturbance = max((lacked[worker] for worker in plan.undisturbed), default=0)
    spoiled = ""
    if disturbance > (MOST_HEALTHY_DISTURBANCE if plan.cause == "none" else MOST_DISTURBANCE):
        spoiled = f"a worker lacked a core for {disturbance:.0%} of the time"
    elif plan.cause == "none" and plan.style != "server" and useful < LEAST_HEALTHY_EFFICIENCY:
        spoiled = f"it was only {useful:.0%} efficient"
    elif plan.intruders and lacked[plan.culprit] < 0.25:
        spoiled = "the intruders did not take the core"
    elif not plan.undisturbed and not plan.hang_s and plan.style != "server":
        # Workers that share cores are pre-empted by plan. The whole then has to be on time.
        planned = plan.steps * 1000 * max(
            plan.common_us * plan.cores.count(0)
            + plan.planted_us * (plan.workers if plan.cause == "lock" else 1), 1)
        if elapsed > 1.2 * planned:
            spoiled = f"it took {elapsed / planned:.0%} of the planned time"
    # Whether the CPU time of I/O is work is a matter of taste, so both answers are right.
    with_io = useful + sum(c["io_cpu_ns"] for c in clocks) / plan.workers / elapsed
    return {
        "spoiled": spoiled,
        "disturbance": disturbance,
        "tid": next((c["tid"] for c in clocks if c["worker"] == plan.culprit), None),
        "efficiency": None if plan.hang_s or plan.style == "server" else [useful, with_io],
        "onset_realtime_ns": min((c["onset_ns"] for c in clocks if c["onset_ns"]), default=None),
        "elapsed_ns": elapsed,
    }


def wait_for_calm() -> None:
    """A run that starts while other programs are busy would only be spoiled."""
    end, calm_looks = time.monotonic() + LONGEST_WAIT_S, 0
    while calm_looks < 3 and time.monotonic() < end:
        running = int(Path("/proc/loadavg").read_text().split()[3].split("/")[0])
        calm_looks = calm_looks + 1 if running <= max(1, len(CORES) - 8) else 0
        time.sleep(0.01)


def is_recorded(folder: Path) -> bool:
    truth = folder / "truth.json"
    return truth.exists() and not json.loads(truth.read_text())["spoiled"]


def record_again(plan: Plan, folder: Path, corering: Path, attempts: int) -> None:
    """A second run of the same program, for `corering diff`."""
    (folder / "again").mkdir(exist_ok=True)
    for name in plan.programs:
        if (folder / name).exists():
            shutil.copy(folder / name, folder / "again")
    record(plan, folder / "again", corering, attempts)


def record(plan: Plan, folder: Path, corering: Path, attempts: int) -> None:
    (folder / "truth.json").unlink(missing_ok=True)
    for attempt in range(1, attempts + 1):
        if attempt > 1:
            wait_for_calm()
        truth = find_truth(plan, run_once(plan, folder, corering))
        if not truth["spoiled"]:
            break
    (folder / "truth.json").write_text(json.dumps({**truth, "attempts": attempt}))
