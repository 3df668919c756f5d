"""The report on LAMMPS, with atoms in 13 or in all 20 of 20 cells. Run by .ci/lammps.step."""

import math
import os
import resource
from pathlib import Path

import pytest

from harness import need_tool
from mpi_jobs import Mpi, lammps_communication_s
from sampling import need_perf_events
from scripting import report

ATTEMPTS = 3
RANKS = 2


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_lammps(folder, fill, adapters="mpi", most_waiting_s=math.inf):
    """A rank that is kept off its core is late in earnest, so only a run without that counts.

    `most_waiting_s` bounds a rank's mean time in communication, by LAMMPS's own timers.
    """
    for attempt in range(ATTEMPTS):
        (folder / f"{fill}-{attempt}").mkdir()
        mpi = Mpi("openmpi", folder / f"{fill}-{attempt}")
        before = cpu_seconds()
        output = mpi.record(RANKS, "lmp", "-var", "fill", fill, "-log", "none", "-in",
                            Path(os.environ["LAMMPS_INPUT"]).resolve(), adapters=adapters).stdout
        waiting_s = lammps_communication_s(output)
        used = cpu_seconds() - before
        result = report(mpi.trace)
        # Waiting ranks spin, so between MPI_Init and MPI_Finalize each uses a whole core.
        if used >= RANKS * result["efficiency"]["elapsed_ns"] / 1e9 and waiting_s < most_waiting_s:
            return result
    pytest.skip("other work kept the ranks off their cores")


def test_the_rank_with_more_atoms_is_late(tmp_path):
    need_tool("lmp")
    uneven = run_lammps(tmp_path, 13)
    first = uneven["findings"][0]
    assert (first["kind"], first.get("rank")) == ("late", 0), uneven["findings"]
    assert uneven["late_receivers"][0]["late"]["rank"] == 0
    assert uneven["efficiency"]["load_balance"] < 0.8

    even = run_lammps(tmp_path, 20, most_waiting_s=first["lost_ns"] / 1e9 / RANKS / 3)
    assert all(row["lost_ns"] < first["lost_ns"] / 2 for row in even["findings"]), even["findings"]


def test_the_first_finding_names_the_rank_and_its_function(tmp_path):
    need_tool("lmp")
    need_perf_events()
    uneven = run_lammps(tmp_path, 13, "auto")
    first = uneven["findings"][0]
    assert (first["kind"], first.get("rank")) == ("late", 0), uneven["findings"]
    assert "PairLJCut::compute" in first["function"] and first["function"] in first["text"]
    assert first["working_ns"] > 1.5 * first["others_working_ns"]
    assert uneven["efficiency"]["workers"] == RANKS, "MPI's helper threads only sleep"
