/*
 * ring LAPS [MILLISECONDS]: passes a token both ways round the ranks, with a pause after each lap.
 * Its receives take any message at all, so a stray one would spoil the token that rank 0 prints.
 */
#include <corering.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LAST_TAG 1

static int rank, size, token;

/* Sleeping, since there are more ranks than cores. */
static void receive(void)
{
    MPI_Request request;
    int done;

    MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done)
        usleep(20);
}

static void lap(int step)
{
    if (rank > 0)
        receive();
    token++;
    MPI_Send(&token, 1, MPI_INT, (rank + step + size) % size, 0, MPI_COMM_WORLD);
    if (rank == 0)
        receive();
}

/* Libraries clean up like this, inside MPI_Finalize, while other ranks have yet to get there. */
static int last_word(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)value, (void)context;
    MPI_Send(&token, 1, MPI_INT, 0, LAST_TAG, MPI_COMM_WORLD);
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    int laps = (int)strtol(argv[1], NULL, 10), key;
    long pause_ms = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

    CR_MARK("before MPI_Init");
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < laps; i++) {
        lap(i % 2 ? -1 : 1);
        if (rank == 0)
            usleep(pause_ms * 1000);
    }
    if (rank == 0)
        printf("token %d\n", token);
    CR_GAUGE("laps", laps);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_word, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    } else if (rank == 0 && size > 1) {
        MPI_Recv(&token, 1, MPI_INT, 1, LAST_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
