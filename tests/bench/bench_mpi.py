"""What --trace mpi costs LAMMPS and hpcc on two ranks, beside EZTrace and uftrace."""

import json

import workloads
from common import CORERING, timed
from slowdown import SECONDS, compare

RIVALS = {
    "EZTrace": ("eztrace", "-t", "openmpi"),
    "uftrace": ("sh", "-c", 'exec uftrace record --force -F "MPI_.*" -d "u$PMIX_RANK" "$@"', "-"),
}


def count_unmatched(table, workload):
    workload.record()
    report = json.loads(timed(CORERING, "report", workload.trace, "--json").output)
    if "MPI_Send" not in {span["name"] for span in report["spans"]}:
        raise RuntimeError("no MPI_Send was recorded")
    table.add("  messages without their partner",
              [report["trace"]["unmatched_sends"] + report["trace"]["unmatched_receives"]],
              at_most=0)


def measure(table):
    lammps, hpcc = workloads.lammps(table), workloads.hpcc(table)
    compare(table, lammps, 3, RIVALS)
    count_unmatched(table, lammps)
    compare(table, hpcc, 25, RIVALS, seconds=SECONDS / 2, megabytes=10)
    count_unmatched(table, hpcc)
