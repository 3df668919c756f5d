"""Delays planted in real MPI, OpenMP and pthread programs, which measure what the delays cost."""

import json
import os

import pytest

from building import build
from harness import BUILD, corering, need, program
from mpi_jobs import Mpi
from scripting import by, finding, report

CLOCK = """
#include <stdio.h>
#include <time.h>
#include <unistd.h>
static long now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000L + t.tv_nsec;
}
"""

# Rank 1 is late three times. Each rank prints when it made each of those calls.
MPI_PROGRAM = CLOCK + """
#include <mpi.h>
static char big[1 << 20];
int main(int argc, char **argv) {
    int rank;
    long at[3];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 3; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) usleep(200000);
        at[step] = now();
        if (step == 2) MPI_Allreduce(MPI_IN_PLACE, big, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        else if (rank == step) MPI_Recv(big, sizeof big, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, 0);
        else MPI_Send(big, sizeof big, MPI_CHAR, !rank, 0, MPI_COMM_WORLD);
    }
    printf("%d %ld %ld %ld\\n", rank, at[0], at[1], at[2]);
    return MPI_Finalize();
}
"""

OPENMP_PROGRAM = CLOCK + """
#include <omp.h>
int main(void) {
    long lost = 0;
    for (int round = 0; round < 2; round++) {
        long busy[3], most = 0;
#pragma omp parallel num_threads(3)
        {
            long start = now();
            usleep(omp_get_thread_num() == 0 ? 200000 : 10000);
            busy[omp_get_thread_num()] = now() - start;
        }
        for (int i = 0; i < 3; i++) most = busy[i] > most ? busy[i] : most;
        lost += 3 * most - busy[0] - busy[1] - busy[2];
    }
    printf("%ld\\n", lost);
}
"""

LOCK_PROGRAM = CLOCK + """
#include <pthread.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long asked;
static void *contend(void *unused) {
    asked = now();
    pthread_mutex_lock(&lock);
    printf("%ld\\n", now() - asked);
    pthread_mutex_unlock(&lock);
    return unused;
}
int main(void) {
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, contend, NULL);
    while (!asked) usleep(1000);
    usleep(300000);
    pthread_mutex_unlock(&lock);
    return pthread_join(thread, NULL);
}
"""


def near(ns):
    """On a loaded machine, a thread can be off its core between its reading and the trace's."""
    return pytest.approx(ns, abs=60e6)


def traced(folder, adapters, *command):
    output = corering("run", "-o", folder / "trace", *adapters, "--", *command,
                      env=dict(os.environ, OMP_WAIT_POLICY="passive")).stdout
    return output, report(folder / "trace")


def test_mpi(tmp_path):
    mpi = Mpi("openmpi", tmp_path)
    built = build(tmp_path, "mpicc.openmpi", "late.c", MPI_PROGRAM, libraries=[])
    output = mpi.record(2, built).stdout
    lines = sorted(list(map(int, line.split())) for line in output.splitlines())
    planted = [late - early for early, late in zip(lines[0][1:], lines[1][1:])]
    result = report(mpi.trace)

    for table, call, delay in zip(("late_senders", "late_receivers", "collectives"),
                                  ("MPI_Recv", "MPI_Send", "MPI_Allreduce"), planted):
        assert by("name", [row for row in result[table] if row["late"]["rank"] == 1]
                  )[call]["wait_ns"] == near(delay)
    assert result["findings"][0]["text"].startswith("rank 1 is late")
    assert result["efficiency"]["setup_ns"] > 0
    assert [row["bytes"] for row in result["matrix"]] == [1 << 20] * 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_openmp(tmp_path, compiler):
    built = build(tmp_path, compiler, "region.c", OPENMP_PROGRAM, "-fopenmp", "-g", libraries=[])
    output, result = traced(tmp_path, ["--trace", "omp"], built)
    region, = result["regions"]
    assert region["count"] == 2 and region["lost_ns"] == pytest.approx(int(output), rel=0.2)
    first = result["findings"][0]
    assert first["kind"] == "imbalance" and first["worker"]["tid"] == first["worker"]["pid"]


def test_pthread(tmp_path):
    built = build(tmp_path, "gcc", "lock.c", LOCK_PROGRAM, "-pthread", libraries=[])
    output, result = traced(tmp_path, ["--trace", "pthread"], built)
    found = finding(result, "lock")
    assert found["lost_ns"] == near(int(output))
    assert found["worker"]["tid"] == found["worker"]["pid"]


def test_example_runtime_tallies(tmp_path):
    output, result = traced(tmp_path, [], BUILD / "examples/work_stealing", 3, 6)
    whole, *workers = [dict(pair.split("=") for pair in line.split())
                       for line in output.splitlines()]
    tasks = result["tasks"]
    assert tasks["count"] == int(whole["tasks"])
    assert tasks["dependences"] == int(whole["dependences"])
    assert 0 < tasks["critical_path_ns"] < tasks["work_ns"]
    for key, table in ("steals", "steals"), ("pushes", "pushes"), ("reads", "data_reads"):
        assert sum(row["count"] for row in result[table]) == sum(int(one[key]) for one in workers)
    assert "factorise" in {row["phase"] for row in result["scheduler"]}


def test_papi_counters_per_span(session):
    need(program("counted").exists(), "PAPI")
    once, twice = "sde:::Test::n", "sde:::Test::twice"
    session.record(program("counted"), "spans",
                   config=json.dumps({"counters": {"sets": [[once, twice]], "spans": ["*"]}}))
    rows = {(row["name"], row["counter"]): row for row in report(session.trace)["span_counters"]}
    assert (rows["outer", once]["total"], rows["outer", twice]["total"]) == (306, 612)
    assert rows["outer", once]["per_call"] == 102
    assert 0 < rows["inner", once]["total"] < 306
