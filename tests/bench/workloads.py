"""Unmodified Debian programs with their inputs, and running them under a tracer."""

import os
import random
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from common import CORERING, fresh, info, timed

SYSTEM_TESTS = Path(__file__).resolve().parents[1] / "system"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
# Open MPI has its usual settings: ranks are bound to cores and poll without yielding, which is when
# a tracer's share of a poll is largest.
MPIRUN = ("mpirun.openmpi", "--allow-run-as-root", "--mca", "pml", "ob1", "--mca", "btl",
          "self,vader", "--mca", "oob_tcp_if_include", "lo", "-n", 2)


@dataclass
class Workload:
    """Runs in an empty folder, where a tracer leaves its trace. mpirun starts one for each rank."""

    title: str
    adapters: str
    command: tuple
    folder: Path
    dropped: int = 0

    def prepare(self):
        pass

    def check(self):
        pass

    def set_up(self, *tracer):
        """Returns the command and Popen's options."""
        is_mpi = self.adapters == "mpi"
        fresh(self.folder)
        self.prepare()
        return ((*(MPIRUN if is_mpi else ()), *tracer, *self.command),
                dict(cwd=self.folder, stdin=subprocess.DEVNULL,
                     env=dict(os.environ, OMP_NUM_THREADS="1" if is_mpi else "2",
                              OMP_WAIT_POLICY="passive")))

    def run(self, *tracer, keep_output=False):
        command, options = self.set_up(*tracer)
        usage = timed(*command, keep_output=keep_output, **options)
        self.check()
        return usage

    def record(self, keep_output=False):
        usage = self.run(CORERING, "run", "-o", "trace", "--trace", self.adapters, "--",
                         keep_output=keep_output)
        self.trace = self.folder / "trace"
        self.info = info(self.trace)
        self.dropped += self.info["dropped"]
        if not self.info["events"]:
            raise RuntimeError(f"{self.title} recorded nothing")
        return usage


class Hpcc(Workload):
    def prepare(self):
        (self.folder / "hpccinf.txt").write_text(
            re.sub(r"(?m)^2( +Ps)", r"1\1", HPCC_INPUT.read_text()))

    def check(self):
        if "Success=1" not in (self.folder / "hpccoutf.txt").read_text():
            raise RuntimeError("hpcc did not succeed")


def workload(table, title, adapters, program, *arguments, kind=Workload):
    path = shutil.which(program)
    if not path:
        raise RuntimeError(f"{program} is not installed")
    return kind(title, adapters, (path, *arguments), table.scratch / "workload")


@cache
def text_file(scratch):
    chance = random.Random(1)
    words = [chance.randbytes(4).hex() for _ in range(1000)]
    (scratch / "text").write_text(" ".join(chance.choices(words, k=1_000_000)) * 20)
    return scratch / "text"


def pigz(table):
    return workload(table, "pigz", "pthread,io", "pigz", "-p2", "-c", text_file(table.scratch))


def xz(table):
    return workload(table, "xz", "pthread,io", "xz", "-T2", "-1", "-c", text_file(table.scratch))


def sysbench(table):
    return workload(table, "sysbench", "pthread", "sysbench", "mutex", "--threads=2",
                    "--mutex-num=1", "--mutex-locks=200000", "--mutex-loops=100", "run")


def kalign(table):
    sequences = table.scratch / "sequences.fa"
    sequences.write_text(
        timed(sys.executable, SYSTEM_TESTS / "stock/make_sequences.py", 3200).output)
    # Debian's command is a shell script, which uftrace refuses.
    variant = "avx2" if "avx2" in Path("/proc/cpuinfo").read_text() else "plain"
    binary = Path(f"/usr/lib/kalign/kalign-{variant}")
    return workload(table, "kalign", "omp", binary if binary.exists() else "kalign",
                    "-i", sequences, "-o", "aligned.fa", "--nthreads", 2)


def graphicsmagick(table):
    return workload(table, "GraphicsMagick", "omp", "gm", "convert", "-size", "1500x1500",
                    "gradient:red-blue", "-blur", "0x5", "-resize", "150%", "out.ppm")


def lammps(table):
    return workload(table, "LAMMPS", "mpi", "lmp", "-var", "fill", 13, "-var", "steps", 1400,
                    "-in", SYSTEM_TESTS / "mpi/melt.lmp", "-log", "none")


def hpcc(table):
    return workload(table, "hpcc", "mpi", "hpcc", kind=Hpcc)
