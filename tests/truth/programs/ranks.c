/* MPI ranks, each with a team of threads if it is built with OpenMP. They meet in a collective, or
 * pass a message down a chain that starts at the culprit. */
#include <mpi.h>
#include <unistd.h>

#include "plan.h"

#ifdef _OPENMP
#include <omp.h>
#define EACH_THREAD _Pragma("omp parallel num_threads(plan.team)")
#define WORKER (rank * plan.team + omp_get_thread_num())
#else
#define EACH_THREAD
#define WORKER rank
#endif

static int rank, ranks;

static void receive_from(int sender)
{
    MPI_Request request;
    int message, has_come = 0;

    if (style_is("blocking")) {
        MPI_Recv(&message, 1, MPI_INT, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Irecv(&message, 1, MPI_INT, sender, 0, MPI_COMM_WORLD, &request);
    while (!style_is("nonblocking") && !has_come) {
        MPI_Test(&request, &has_come, MPI_STATUS_IGNORE);
        if (!has_come && style_is("napping"))
            usleep(200);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void pass_down_chain(int step)
{
    int head = plan.culprit == EVERYONE ? 0 : plan.culprit / plan.team;
    int next = (rank + 1) % ranks;

    if (rank != head)
        receive_from((rank + ranks - 1) % ranks);
    if (next != head)
        MPI_Send(&step, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
}

static void exchange_in_ring(int step)
{
    MPI_Request request;

    MPI_Isend(&step, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &request);
    receive_from((rank + ranks - 1) % ranks);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void communicate(int step)
{
    MPI_Request request;
    int sum;

    if (style_is("barrier")) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (style_is("allreduce")) {
        MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else if (style_is("iallreduce")) {
        MPI_Iallreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (ranks > 2 && plan.culprit != EVERYONE) {
        pass_down_chain(step);
    } else {
        exchange_in_ring(step);
    }
}

int main(int count, char **words)
{
    int provided;

    plan_read();
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    EACH_THREAD
        worker_begin(WORKER);
    for (int step = 0; step < plan.steps; step++) {
        EACH_THREAD
            worker_step(WORKER, step);
        communicate(step);
        if (plan.is_serial) {
            int result = step;

            worker_serial_part(rank * plan.team, step);
            MPI_Bcast(&result, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    }
    EACH_THREAD
        worker_end(WORKER);
    MPI_Finalize();
    return 0;
}
