/*
 * polling HOW: rank 0 polls for a message that rank 1 sends after 200 ms. Between polls it "spins",
 * "naps" or "works". It prints the nanoseconds from its first poll to its last, and the CPU time of
 * its work in between.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long long read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long work(void)
{
    long long start = read_ns(CLOCK_THREAD_CPUTIME_ID), spent;

    while ((spent = read_ns(CLOCK_THREAD_CPUTIME_ID) - start) < 200000)
        ;
    return spent;
}

int main(int argc, char **argv)
{
    const int naps = strcmp(argv[1], "naps") == 0, works = strcmp(argv[1], "works") == 0;
    int rank, value = 0, has_come = 0;
    MPI_Request request;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        MPI_Recv(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(200000);
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        return MPI_Finalize();
    }
    MPI_Ssend(&rank, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);

    long long start = read_ns(CLOCK_MONOTONIC), worked = 0;
    while (MPI_Test(&request, &has_come, MPI_STATUS_IGNORE) == MPI_SUCCESS && !has_come) {
        if (naps)
            usleep(300);
        if (works)
            worked += work();
    }
    printf("%lld %lld\n", read_ns(CLOCK_MONOTONIC) - start, worked);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
