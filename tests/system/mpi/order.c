/*
 * Rank 1 completes its receives in any order but that of their posting. No two messages have the
 * same size, so a pair is right if its ends agree. Rank 0 prints how many it sent, and their bytes.
 */
#include <corering.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define BATCH 12
#define ROOM 50000

static char out[ROOM], in[BATCH][ROOM];
static int rank, messages, bytes;

static int next_size(void)
{
    bytes += ++messages;
    return messages;
}

static void send(int tag)
{
    MPI_Send(out, next_size(), MPI_CHAR, 1, tag, WORLD);
}

static void receive(int tag, int times)
{
    while (times--)
        MPI_Recv(in[0], ROOM, MPI_CHAR, 0, tag, WORLD, MPI_STATUS_IGNORE);
}

static void shuffled(void)
{
    MPI_Request requests[BATCH];
    int tags[BATCH];

    for (int i = 0; i < BATCH; i++) {
        int source = rand() % 3 ? 0 : MPI_ANY_SOURCE, any_tag = rand() % 3 == 0;

        tags[i] = rand() % 4 ? rand() % 2 : -1;
        if (rank == 1)
            MPI_Irecv(in[i], ROOM, MPI_CHAR, source, any_tag ? MPI_ANY_TAG : abs(tags[i]), WORLD,
                      &requests[i]);
    }
    for (int i = 0; i < BATCH && rank == 1; i++)
        if (tags[i] < 0)
            MPI_Cancel(&requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < BATCH && rank == 0; i++)
        if (tags[i] >= 0)
            send(tags[i]);
    for (int left = BATCH; left > 0; left--) {
        int i = rand() % left;

        if (rank == 1) {
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            requests[i] = requests[left - 1];
        }
    }
}

/* With cancels.so, no MPI_Issend leaves, and each can be cancelled. */
static void cancelled_sends(void)
{
    MPI_Request requests[2], sent[2];

    if (rank == 1) {
        MPI_Barrier(WORLD);
        receive(2, 3);
        MPI_Barrier(WORLD);
        receive(2, 1);
        return;
    }
    for (int i = 0; i < 2; i++) {
        MPI_Issend(out, ROOM - i, MPI_CHAR, 1, 2, WORLD, &requests[i]);
        MPI_Isend(out, next_size(), MPI_CHAR, 1, 2, WORLD, &sent[i]);
    }
    MPI_Cancel(&requests[1]);
    MPI_Cancel(&requests[0]);
    MPI_Barrier(WORLD);
    send(2);
    MPI_Waitall(2, sent, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD); /* All three have arrived before the cancellations are known. */
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[1]);
    send(2);
}

static void rejected_calls(void)
{
    MPI_Datatype uncommitted;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(ROOM, MPI_CHAR, &uncommitted);
    if (rank == 0) {
        if (MPI_Send(out, 1, uncommitted, 1, 3, WORLD) == MPI_SUCCESS)
            abort();
        send(3);
    } else {
        if (MPI_Recv(in[0], 1, uncommitted, 0, 3, WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS)
            abort();
        receive(3, 1);
    }
}

static int say_goodbye(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)value, (void)context;
    send(4);
    return MPI_SUCCESS;
}

static void from_a_callback(void)
{
    MPI_Comm brief;
    int key;

    MPI_Comm_dup(WORLD, &brief);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_goodbye, &key, NULL);
    if (rank == 0)
        MPI_Comm_set_attr(brief, key, NULL);
    MPI_Comm_free(&brief);
    rank == 0 ? send(4) : receive(4, 2);
}

/* The first is still on its way at the mark. */
static void into_a_selection(void)
{
    MPI_Request request = MPI_REQUEST_NULL;

    if (rank == 0)
        MPI_Isend(out, next_size(), MPI_CHAR, 1, 5, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        CR_MARK("the selection starts");
        send(5);
        send(5);
    }
    MPI_Barrier(WORLD);
    if (rank == 1)
        receive(5, 3);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* One request is started again while its last message is still in the buffer. */
static void buffered(void)
{
    static char space[5 * ROOM];
    MPI_Request request;

    if (rank == 0) {
        MPI_Buffer_attach(space, sizeof space);
        MPI_Bsend_init(out, 40000, MPI_CHAR, 1, 6, WORLD, &request);
        for (int i = 0; i < 4; i++, messages++, bytes += 40000) {
            MPI_Start(&request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    if (rank == 1)
        receive(6, 4);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    for (int round = 0; round < 10; round++)
        shuffled();
    cancelled_sends();
    rejected_calls();
    from_a_callback();
    buffered();
    into_a_selection();
    if (rank == 0)
        printf("%d %d\n", messages, bytes);
    return MPI_Finalize();
}
