"""Launches MPI jobs that stay on this machine, and reads their messages."""

import collections
import os
import re
import shlex
import shutil

import harness
from harness import BUILD, CORERING, need, run

PROGRAMS = BUILD / "tests/system/mpi"
LAUNCHERS = {
    "openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
    "mpich": ["mpirun.mpich", "-localhost", "127.0.0.1"],
}
SETTINGS = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "^ucx",
    "UCX_TLS": "self,sysv",
    "OMP_NUM_THREADS": "1",
    "CORERING_MPI_WAIT_MS": "60000",  # A loaded machine must not look like an untraced rank.
}

Message = collections.namedtuple("Message", "send receive")


class Mpi:
    """One MPI implementation, with a folder to work in."""

    def __init__(self, family, folder):
        need(shutil.which(LAUNCHERS[family][0]) and (PROGRAMS / family).is_dir(), family)
        self.family = family
        self.folder = folder
        self.trace = folder / "trace"
        self.launcher = LAUNCHERS[family]
        self.env = dict(os.environ, **SETTINGS, OMPI_MCA_orte_tmpdir_base=str(folder))

    def program(self, name):
        return PROGRAMS / self.family / name

    def traced(self, *command, trace=None, adapters="mpi"):
        return [CORERING, "run", "-o", trace or self.trace, "--trace", adapters, "--", *command]

    def run(self, *command, **options):
        return run(*command, env=self.env, cwd=self.folder, **options)

    def launch(self, *words, **options):
        return self.run(*self.launcher, *words, **options)

    def record(self, ranks, *command, **how):
        return self.launch("-n", ranks, *self.traced(*command, **how))


def one_rank_each(commands):
    """The launcher's arguments. Debian 13's mpirun crashes on commands that a colon separates."""
    cases = "".join(f"{rank}) exec {shlex.join(map(str, command))};; "
                    for rank, command in enumerate(commands))
    return ["-n", len(commands), "sh", "-c",
            f"case ${{OMPI_COMM_WORLD_RANK-$PMI_RANK}} in {cases}esac"]


def events(*arguments, **options):
    """As in the harness, with each event's arguments beside its other keys."""
    return [{**event.get("args", {}), **event} for event in harness.events(*arguments, **options)]


def lammps_communication_s(output):
    """A rank's mean time in communication, by LAMMPS's own timers."""
    return float(re.search(r"(?m)^Comm +\|[^|]+\| +(\S+)", output)[1])


def match(found, whole=True):
    """Pairs sends with receives as MPI does. In a whole job, each must have its partner."""
    ends = collections.defaultdict(lambda: ([], []))
    for event in found:
        if event["kind"] in ("send", "receive"):
            receives = event["kind"] == "receive"
            ranks = (event["peer"], event["rank"]) if receives else (event["rank"], event["peer"])
            ends[ranks, event["channel"], event["tag"]][receives].append(event)
    for key, (sends, receives) in ends.items():
        assert len(sends) == len(receives) or not whole, key
    return [Message(*pair) for sends, receives in ends.values() for pair in zip(sends, receives)]
