"""What the adapters cost stock programs, beside EZTrace and uftrace on the same commands.

A slowdown compares whole commands, with the tracer's start and stop: corering's with the untraced
runs just before and after, and the others' with the median of those.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from common import CORERING, program, timed

ROUNDS = 5
RIVAL_ROUNDS = 2
CALLS = 5_000_000
SEQUENCES = Path(__file__).parents[1] / "system/stock/make_sequences.py"
ENVIRONMENT = dict(os.environ, OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")


def is_installed(*tools):
    missing = [tool for tool in tools if not shutil.which(tool)]
    if missing:
        print(f"not measured: needs {', '.join(missing)}")
    return not missing


class Runner:
    """Runs each command in an empty folder, where a tracer leaves its trace."""

    def __init__(self, scratch):
        self.folder = scratch / "adapters-run"
        self.dropped = 0

    def run(self, *command, keep_output=False):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        usage = timed(*command, keep_output=keep_output, cwd=self.folder, env=ENVIRONMENT,
                      stdin=subprocess.DEVNULL)
        if command[0] == CORERING:
            self.info = json.loads(timed(CORERING, "info", self.folder / "trace", "--json").output)
            self.dropped += self.info["dropped"]
            if not self.info["events"]:
                raise RuntimeError(f"{command} recorded nothing")
        return usage

    def trace_megabytes(self):
        return sum(path.stat().st_size for path in self.folder.glob("*/**/*")) / 1e6


def corering(adapters):
    return CORERING, "run", "-o", "trace", "--trace", adapters, "--"


def compare(table, runner, title, command, adapters, eztrace_module):
    untraced, slowdowns = [runner.run(*command).wall_s], []
    for _ in range(ROUNDS):
        traced = runner.run(*corering(adapters), *command).wall_s
        size = runner.trace_megabytes()
        untraced.append(runner.run(*command).wall_s)
        slowdowns.append(100 * (traced / statistics.mean(untraced[-2:]) - 1))
    table.add(f"{title}: untraced run", untraced, "s")
    table.add(f"{title}: slowdown, --trace {adapters}", slowdowns, "%", at_most=3)
    table.add(f"{title}: trace size, corering", [size], "MB")
    for rival in ("eztrace", "-t", eztrace_module), ("uftrace", "record", "--force"):
        if is_installed(rival[0]):
            walls = [runner.run(*rival, *command).wall_s for _ in range(RIVAL_ROUNDS)]
            table.add(f"{title}: slowdown, {' '.join(rival)}",
                      [100 * (wall / statistics.median(untraced) - 1) for wall in walls], "%")
            table.add(f"{title}: trace size, {rival[0]}", [runner.trace_megabytes()], "MB")


def measure_pigz(table, runner):
    chance = random.Random(1)
    words = [chance.randbytes(4).hex() for _ in range(1000)]
    text = table.scratch / "adapters-text"
    text.write_text(" ".join(chance.choices(words, k=1_000_000)) * 20)
    # EZTrace 2.0 deadlocks pigz if its I/O module is on as well.
    compare(table, runner, "pigz", (shutil.which("pigz"), "-p2", "-c", text), "pthread,io",
            "pthread")
    text.unlink()


def kalign_binary():
    """Debian's command is a shell script, which uftrace refuses."""
    variant = "avx2" if "avx2" in Path("/proc/cpuinfo").read_text() else "plain"
    binary = Path(f"/usr/lib/kalign/kalign-{variant}")
    return binary if binary.exists() else shutil.which("kalign")


def measure_kalign(table, runner):
    sequences = table.scratch / "adapters.fa"
    sequences.write_text(timed(sys.executable, SEQUENCES, 3200).output)
    command = kalign_binary(), "-i", sequences, "-o", "aligned.fa", "--nthreads", 2
    compare(table, runner, "kalign", command, "omp", "openmp")


def measure_calls(table, runner):
    def call_ns(*tracer):
        return float(runner.run(*tracer, program("function_calls"), CALLS, keep_output=True).output)

    ours, theirs = [], []
    for _ in range(ROUNDS):
        untraced = call_ns()
        ours.append(call_ns(*corering("functions")) - untraced)
        if runner.info["events"] + runner.info["dropped"] != 2 * (CALLS + 1):
            raise RuntimeError(f"{runner.info['events']} events for {CALLS} calls")
        if shutil.which("uftrace"):
            theirs.append(call_ns("uftrace", "record") - untraced)
    table.add("traced function call, corering", ours, "ns")
    if is_installed("uftrace"):
        table.add("traced function call, uftrace", theirs, "ns")
        table.add("traced function call, cheaper than uftrace by",
                  [their / our for our, their in zip(ours, theirs)], "x", at_least=3)


def measure(table):
    runner = Runner(table.scratch)
    table.add("start and stop of corering run --trace pthread,io",
              [1e3 * runner.run(*corering("pthread,io"), "echo").wall_s for _ in range(9)], "ms")
    if is_installed("pigz"):
        measure_pigz(table, runner)
    if is_installed("kalign"):
        measure_kalign(table, runner)
    measure_calls(table, runner)
    table.add("events dropped in these runs, default config", [runner.dropped], at_most=0)
    shutil.rmtree(runner.folder)
