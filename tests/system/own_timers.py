"""The report against the timers of three packaged MPI programs. Run by .ci/own-timers.step."""

import os
import re

import pytest

from harness import ROOT, need_tool
from mpi_jobs import Mpi, events, lammps_communication_s
from sampling import need_perf_events
from scripting import by, report

RANKS = 2
POINTS = 0.10

WATER = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spc.itp"
[ system ]
water
[ molecules ]
"""
DYNAMICS = """nsteps = 250
dt = 0.002
coulombtype = reaction-field
rcoulomb = 0.9
rvdw = 0.9
"""
ATOM = """&input title='H', zed=1, rel=0, config='1s1', iswitch=3, dft='LDA' /
&inputp pseudotype=1, file_pseudopw='H.UPF', lloc=0, tm=.true. /
1
1S 1 0 1.00 0.00 1.20 1.20
"""
MOLECULES = """&control pseudo_dir='.', outdir='.', verbosity='high', disk_io='none' /
&system ibrav=1, celldm(1)=14, nat=8, ntyp=1, ecutwfc=80 /
&electrons /
ATOMIC_SPECIES
H 1 H.UPF
ATOMIC_POSITIONS bohr
""" + "".join(f"H {x} {y} {y / 3}\n" for x in (0, 1.4, 6, 7.4) for y in (0, 6)) + "K_POINTS gamma\n"


@pytest.fixture
def mpi(tmp_path):
    """Ranks spin without yielding, as they do on a cluster."""
    mpi = Mpi("openmpi", tmp_path)
    mpi.env["OMPI_MCA_mpi_yield_when_idle"] = "0"
    return mpi


def ranks_of(result):
    ranks = [row for row in result["workers"] if row["is_worker"]]
    assert len(ranks) == RANKS
    return ranks


def waiting_s(trace, last_s):
    """A rank's mean time in MPI at the end of the run, since the timers leave out the start."""
    end_ns = events(trace, "--name", "MPI_Finalize", kind="begin")[0]["time_ns"]
    result = report(trace, "--from", f"{max(end_ns - int(last_s * 1e9), 0)}ns",
                    "--to", f"{end_ns}ns")
    keys = "communicating_ns", "spinning_ns", "polling_ns"
    return sum(row[key] for row in ranks_of(result) for key in keys) / RANKS / 1e9


def compare(what, own_s, found_s, whole_s):
    print(f"\n{what}: {own_s / whole_s:.1%} by its timers, {found_s / whole_s:.1%} by the report")
    assert found_s / whole_s == pytest.approx(own_s / whole_s, abs=POINTS)


@pytest.mark.parametrize("adapters", ["mpi", "auto"])
def test_lammps(mpi, adapters):
    need_tool("lmp")
    need_perf_events()
    output = mpi.record(RANKS, "lmp", "-var", "fill", 13, "-var", "steps", 600, "-log", "none",
                        "-in", ROOT / "tests/system/mpi/melt.lmp", adapters=adapters).stdout
    loop_s = float(re.search(r"Loop time of (\S+)", output)[1])
    communication_s = lammps_communication_s(output)
    compare(f"LAMMPS, {adapters}", communication_s, waiting_s(mpi.trace, loop_s), loop_s)


@pytest.mark.parametrize("adapters", ["mpi", "auto"])
def test_gromacs(mpi, adapters):
    """One rank has most of the water, and the other is not allowed to take any."""
    need_tool("gmx_mpi")
    need_perf_events()
    (mpi.folder / "topol.top").write_text(WATER)
    (mpi.folder / "grompp.mdp").write_text(DYNAMICS)
    for words in ("solvate -cs spc216.gro -box 4 3.5 3.5 -p topol.top -o water.gro",
                  "editconf -f water.gro -box 8 3.5 3.5 -noc -translate 0.5 0 0 -o conf.gro",
                  "grompp -maxwarn 2"):
        mpi.run("gmx", *words.split())
    mpi.record(RANKS, "gmx_mpi", "mdrun", "-ntomp", 1, "-dlb", "no", "-dd", RANKS, 1, 1,
               "-noconfout", adapters=adapters)
    log = (mpi.folder / "md.log").read_text()
    rows = re.findall(r"(?m)^ ([A-Z][^\d\n]+?) +(?:\d+ +\d+ +\d+ +)?([\d.]+) +[\d.]+ +([\d.]+)$",
                      log)
    whole_s = next(float(seconds) for name, seconds, _ in rows if name == "Total")
    share = sum(float(percent) for name, _, percent in rows if "Comm." in name) / 100
    compare(f"GROMACS, {adapters}", share * whole_s, waiting_s(mpi.trace, whole_s), whole_s)


def test_quantum_espresso(mpi):
    """It times rank 0's exchanges in its FFTs. On one core, they take much of the run."""
    need_tool("pw.x")
    mpi.env["OMPI_MCA_mpi_yield_when_idle"] = "1"
    mpi.run("ld1.x", input=ATOM)
    (mpi.folder / "scf.in").write_text(MOLECULES)
    output = mpi.record(RANKS, "taskset", "-c", min(os.sched_getaffinity(0)),
                        "pw.x", "-in", "scf.in").stdout
    wall_s = {name: float(seconds)
              for name, seconds in re.findall(r"(\w+) *: +[\d.]+s CPU +([\d.]+)s WALL", output)}
    spans = by("name", report(mpi.trace, "--ranks", 0)["spans"])
    compare("Quantum ESPRESSO", wall_s["fft_scatt_yz"], spans["MPI_Alltoall"]["total_ns"] / 1e9,
            wall_s["PWSCF"])
