"""Unmodified MPI programs with known answers. CI runs this file; `make test` does not."""

import collections
import json
import re
from pathlib import Path

import pytest

from harness import ROOT, corering, info, need_tool
from mpi_jobs import Mpi, events, match


@pytest.fixture
def mpi(tmp_path):
    return Mpi("openmpi", tmp_path)


def physics(output):
    """The rows of step, temperature and energies."""
    return re.findall(r"(?m)^ +\d+(?: +[-.\de]+){5} *$", output)


def test_lammps_waits_for_a_late_receiver(mpi):
    need_tool("lmp")
    command = "lmp", "-var", "fill", 13, "-in", ROOT / "tests/system/mpi/melt.lmp", "-log", "none"
    untraced = physics(mpi.launch("-n", 2, *command).stdout)
    assert untraced and physics(mpi.record(2, *command).stdout) == untraced
    assert info(mpi.trace)["dropped"] == 0

    found = events(mpi.trace)
    messages = match(found)
    assert len(messages) >= 2 * 200
    assert all(send["bytes"] == got["bytes"] and send["time_ns"] <= got["time_ns"]
               for send, got in messages)

    # Rank 1 has few atoms. It waits in MPI_Send for rank 0 to post its receive, not in MPI_Wait.
    spent = collections.Counter()
    for event in found:
        sign = {"begin": -1, "end": 1}.get(event["kind"], 0)
        spent[event["rank"], event["name"]] += sign * event["time_ns"]
    assert spent[1, "MPI_Send"] > spent[1, "MPI_Wait"]


def test_hpcc_folds_its_polls_and_matches_its_messages(mpi):
    need_tool("hpcc")
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    (mpi.folder / "hpccinf.txt").write_text(re.sub(r"(?m)^2( +Ps)", r"1\1", example))
    mpi.record(2, "hpcc")
    assert "Success=1" in (mpi.folder / "hpccoutf.txt").read_text()

    summary = info(mpi.trace)
    assert summary["dropped"] == 0 and summary["bytes"] <= 10e6
    report = json.loads(corering("report", mpi.trace, "--json").stdout)
    assert report["trace"]["unmatched_sends"] == report["trace"]["unmatched_receives"] == 0
    assert {"MPI_Isend", "MPI_Alltoall", "MPI_Cancel"} <= {span["name"] for span in report["spans"]}
    runs = events(mpi.trace, "--name", "MPI_Testany", kind="interval")
    # hpcc limits this part by time, so a busy host makes far fewer polls than the usual millions.
    assert sum(run["count"] for run in runs) > max(10_000, 10 * len(runs))
    assert events(mpi.trace, "--name", "cancelled")
    assert len({mark["channel"] for mark in events(mpi.trace, "--name", "communicator")}) > 1
