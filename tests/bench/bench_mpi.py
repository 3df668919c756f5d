"""What --trace mpi costs LAMMPS and hpcc on two ranks, beside EZTrace and uftrace.

Each tracer is started by mpirun, once for each rank. Open MPI has its usual settings: ranks are
bound to cores and poll without yielding, which is when a tracer's share of a poll is largest.
"""

import json
import re
import shutil
import statistics
import subprocess
from pathlib import Path

from bench_adapters import ENVIRONMENT, Runner, corering, is_installed
from common import CORERING, timed

ROUNDS = 5
MELT = Path(__file__).resolve().parents[1] / "system/mpi/melt.lmp"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
MPIRUN = ("mpirun.openmpi", "--allow-run-as-root", "--mca", "pml", "ob1", "--mca", "btl",
          "self,vader", "--mca", "oob_tcp_if_include", "lo", "-n", 2)
RIVALS = {
    "EZTrace": ("eztrace", "-t", "openmpi"),
    "uftrace": ("sh", "-c", 'exec uftrace record --force -F "MPI_.*" -d "u$PMIX_RANK" "$@"', "-"),
}


class MpiRunner(Runner):
    def __init__(self, scratch):
        super().__init__(scratch)
        self.folder = scratch / "mpi-run"
        self.unmatched = 0

    def run(self, *command):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        is_hpcc = Path(command[-1]).name == "hpcc"
        if is_hpcc:
            (self.folder / "hpccinf.txt").write_text(
                re.sub(r"(?m)^2( +Ps)", r"1\1", HPCC_INPUT.read_text()))
        usage = timed(*MPIRUN, *command, cwd=self.folder, stdin=subprocess.DEVNULL,
                      env=dict(ENVIRONMENT, OMP_NUM_THREADS="1"))
        if is_hpcc and "Success=1" not in (self.folder / "hpccoutf.txt").read_text():
            raise RuntimeError(f"{command} did not succeed")
        if command[0] == CORERING:
            self.check_trace()
        return usage

    def check_trace(self):
        report = json.loads(timed(CORERING, "report", self.folder / "trace", "--json").output)
        if "MPI_Send" not in {span["name"] for span in report["spans"]}:
            raise RuntimeError("no MPI_Send was recorded")
        self.dropped += report["trace"]["dropped"]
        self.unmatched += report["trace"]["unmatched_sends"] + report["trace"]["unmatched_receives"]


def compare(table, runner, title, command, most_percent, most_megabytes=None):
    untraced_s, traced_s, sizes = [runner.run(*command).wall_s], [], []
    for _ in range(ROUNDS):
        traced_s.append(runner.run(*corering("mpi"), *command).wall_s)
        sizes.append(runner.trace_megabytes())
        untraced_s.append(runner.run(*command).wall_s)
    table.add(f"{title}: untraced run", untraced_s, "s")
    table.add(f"{title}: slowdown, --trace mpi",
              [100 * (2 * traced / (before + after) - 1)
               for before, traced, after in zip(untraced_s, traced_s, untraced_s[1:])],
              "%", at_most=most_percent)
    table.add(f"{title}: trace size, corering", sizes, "MB", at_most=most_megabytes)
    for name, rival in RIVALS.items():
        if is_installed(name.lower()):
            ratio = runner.run(*rival, *command).wall_s / statistics.median(untraced_s)
            table.add(f"{title}: slowdown, {name} (one run)", [100 * (ratio - 1)], "%")
            table.add(f"{title}: trace size, {name}", [runner.trace_megabytes()], "MB")


def measure(table):
    if not is_installed(MPIRUN[0], "lmp", "hpcc"):
        return
    runner = MpiRunner(table.scratch)
    compare(table, runner, "LAMMPS",
            (shutil.which("lmp"), "-var", "fill", 13, "-var", "steps", 1400, "-in", MELT, "-log",
             "none"), 3)
    compare(table, runner, "hpcc", (shutil.which("hpcc"),), 25, 10)
    table.add("messages without their partner in these runs", [runner.unmatched], at_most=0)
    table.add("events dropped in these runs, default config", [runner.dropped], at_most=0)
    shutil.rmtree(runner.folder)
