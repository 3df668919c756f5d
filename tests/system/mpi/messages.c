/*
 * Two ranks use every form of point-to-point call, on a communicator that swaps their numbers.
 * A message has as many bytes as its tag says, unless a comment says otherwise.
 */
#include <assert.h>
#include <corering.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define MANY 600
#define THREADS 3
#define THREAD_MESSAGES 50

static MPI_Comm comm;
static char out[1000], in[MANY][1000];
static int other;

static void send(int tag)
{
    MPI_Send(out, tag, MPI_CHAR, other, tag, comm);
}

static MPI_Request post(int tag)
{
    MPI_Request request;

    MPI_Irecv(in[tag % MANY], sizeof *in, MPI_CHAR, other, tag, comm, &request);
    return request;
}

static void modes(int sends)
{
    static char space[4096];
    MPI_Request requests[3];
    void *detached;
    int size;

    if (!sends) {
        requests[0] = post(4);
        requests[1] = post(8);
        MPI_Barrier(comm);
        for (int tag = 1; tag <= 7; tag++)
            if (tag != 4)
                MPI_Recv(in[0], sizeof *in, MPI_CHAR, other, tag, comm, MPI_STATUS_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        return;
    }
    MPI_Buffer_attach(space, sizeof space);
    MPI_Barrier(comm);
    send(1);
    MPI_Bsend(out, 1, MPI_SHORT, other, 2, comm);
    MPI_Ssend(out, 3, MPI_CHAR, other, 3, comm);
    MPI_Rsend(out, 1, MPI_INT, other, 4, comm);
    MPI_Isend(out, 5, MPI_CHAR, other, 5, comm, &requests[0]);
    MPI_Ibsend(out, 6, MPI_CHAR, other, 6, comm, &requests[1]);
    MPI_Irsend(out, 1, MPI_DOUBLE, other, 8, comm, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Issend(out, 7, MPI_CHAR, other, 7, comm, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&detached, &size);
}

static void completions(void)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status status;
    int done, index, indices[2];

    requests[1] = post(10);
    MPI_Wait(&requests[1], &status);
    assert(status.MPI_TAG == 10);
    requests[1] = post(11);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    requests[1] = post(12);
    MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
    for (requests[1] = post(13), done = 0; !done;)
        MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
    for (requests[1] = post(14), done = 0; !done;)
        MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    for (requests[1] = post(15), done = 0; !done;)
        MPI_Testany(2, requests, &index, &done, MPI_STATUS_IGNORE);
    for (requests[1] = post(16), done = 0; !done;)
        MPI_Testsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
    for (requests[1] = post(17), done = 0; !done;)
        MPI_Request_get_status(requests[1], &done, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

static void wildcards_and_probes(void)
{
    MPI_Message message;
    MPI_Request request;
    int found = 0;

    MPI_Recv(in[0], sizeof *in, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    MPI_Probe(other, 19, comm, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_ANY_SOURCE, 19, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in[0], sizeof *in, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    while (!found)
        MPI_Improbe(other, MPI_ANY_TAG, comm, &found, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in[0], sizeof *in, MPI_CHAR, &message, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void persistent(int sends)
{
    MPI_Request requests[2];

    for (int i = 0; i < 2; i++)
        if (sends)
            MPI_Send_init(out, 21 + i, MPI_CHAR, other, 21 + i, comm, &requests[i]);
        else
            MPI_Recv_init(in[i], sizeof *in, MPI_CHAR, MPI_ANY_SOURCE, 21 + i, comm, &requests[i]);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Start(&requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE); /* Inactive by now. */
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void outlive_communicator(int sends)
{
    MPI_Request request;
    MPI_Comm brief;

    MPI_Comm_dup(comm, &brief);
    if (sends)
        MPI_Isend(out, 23, MPI_CHAR, other, 23, brief, &request);
    else
        MPI_Irecv(in[0], sizeof *in, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, brief, &request);
    MPI_Comm_free(&brief);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* All with tag 24. The n-th has n bytes, and the requests are listed in reverse. */
static void many(int sends)
{
    MPI_Request requests[MANY];

    for (int i = 0; i < MANY; i++)
        if (sends)
            MPI_Isend(out, i, MPI_CHAR, other, 24, comm, &requests[i]);
        else
            MPI_Irecv(in[i], sizeof *in, MPI_CHAR, other, 24, comm, &requests[MANY - 1 - i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

typedef int wide_exchange(const void *, MPI_Count, MPI_Datatype, int, int, void *, MPI_Count,
                          MPI_Datatype, int, int, MPI_Comm, MPI_Status *);

static void exchanges(void)
{
    MPI_Sendrecv(out, 30, MPI_CHAR, other, 30, in[0], 99, MPI_CHAR, MPI_ANY_SOURCE, 30, comm,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in[0], 31, MPI_CHAR, other, 31, other, 31, comm, MPI_STATUS_IGNORE);

    /* As mpi4py does it, whichever version the library has. */
    wide_exchange *wide = dlsym(RTLD_DEFAULT, "MPI_Sendrecv_c");
    int error = wide ? wide(out, 32, MPI_CHAR, other, 32, in[0], 99, MPI_CHAR, other, 32, comm,
                            MPI_STATUS_IGNORE)
                     : MPI_Sendrecv(out, 32, MPI_CHAR, other, 32, in[0], 99, MPI_CHAR, other, 32,
                                    comm, MPI_STATUS_IGNORE);
    assert(error == MPI_SUCCESS);
#if MPI_VERSION < 4
    assert(!wide || wide(out, 1ll << 32, MPI_CHAR, other, 34, in[0], 99, MPI_CHAR, other, 34, comm,
                         MPI_STATUS_IGNORE) == MPI_ERR_COUNT);
#else
    MPI_Request request;

    MPI_Isendrecv(out, 33, MPI_CHAR, other, 33, in[0], 33, MPI_CHAR, other, 33, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
}

/* Nothing here moves a message. */
static void no_messages(void)
{
    MPI_Request request = post(40);
    MPI_Status status;
    int flag;

    for (int i = 0; i < 1000; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Iprobe(other, 41, comm, &flag, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < 45; i++) {
        usleep(50);
        CR_MARK("before a slow poll");
        MPI_Iprobe(other, 41, comm, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    assert(flag);
    MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 42, comm);
    MPI_Irecv(in[0], 1, MPI_CHAR, MPI_PROC_NULL, 42, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The message with tag 50 is truncated, and the other calls are rejected. */
static void errors(int sends)
{
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int rejected = (MPI_Send(out, 1, MPI_CHAR, 7, 51, comm) != MPI_SUCCESS) +
                   (MPI_Send(out, 1, MPI_DATATYPE_NULL, other, 52, comm) != MPI_SUCCESS) +
                   (MPI_Send(out, 1, MPI_CHAR, other, -5, comm) != MPI_SUCCESS);
    assert(rejected == 3);
    if (sends)
        send(50);
    else if (MPI_Recv(in[0], 9, MPI_CHAR, other, 50, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS)
        abort();
}

/* Threads pass request handles around as fast as MPI frees them. Each has its own tag. */
static void *exchange_in_thread(void *argument)
{
    int tag = (int)(long)argument, found;

    for (int i = 0; i < THREAD_MESSAGES; i++) {
        MPI_Request request = post(tag);

        send(tag);
        while (MPI_Test(&request, &found, MPI_STATUS_IGNORE), !found)
            usleep(50);
    }
    MPI_Mprobe(MPI_PROC_NULL, 0, comm, &(MPI_Message){0}, MPI_STATUS_IGNORE);
    MPI_Improbe(other, 41, comm, &found, &(MPI_Message){0}, MPI_STATUS_IGNORE);
    return NULL;
}

static void threads(void)
{
    pthread_t started[THREADS];

    for (long i = 0; i < THREADS; i++)
        pthread_create(&started[i], NULL, exchange_in_thread, (void *)(60 + i));
    for (int i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
}

int main(int argc, char **argv)
{
    int rank, level;

    MPI_Init_thread(NULL, NULL, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    (void)argv;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    other = rank;
    modes(rank == 0);
    if (rank == 0) {
        for (int tag = 10; tag <= 20; tag++)
            send(tag);
    } else {
        completions();
        wildcards_and_probes();
    }
    persistent(rank == 0);
    outlive_communicator(rank == 0);
    many(rank == 0);
    exchanges();
    no_messages();
    errors(rank == 0);
    if (argc > 1)
        threads();
    return MPI_Finalize();
}
