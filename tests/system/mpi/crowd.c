/*
 * crowd flood|threads: many messages with one tag, on two ranks. No two have the same size, so a
 * pair is right if its ends agree.
 */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define ROOM 4000
#define BATCH 100
#define RACE_LENGTH 100

enum { QUESTION, ANSWER, NEWS };

static const char out[ROOM];
static int rank;

static void receive(int tag)
{
    char in[ROOM];

    MPI_Recv(in, ROOM, MPI_CHAR, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
}

/* Bursts that overflow a small ring, at other places on each rank. */
static void flood(void)
{
    static char in[BATCH][ROOM];
    MPI_Request requests[BATCH];

    for (int first = 0; first < ROOM; first += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            if (rank == 0)
                MPI_Isend(out, first + i, MPI_CHAR, 1, NEWS, WORLD, &requests[i]);
            else
                MPI_Irecv(in[i], ROOM, MPI_CHAR, i % 7 ? 0 : MPI_ANY_SOURCE, NEWS, WORLD,
                          &requests[i]);
        }
        usleep(2000);
        for (int i = 0; i < BATCH; i++)
            MPI_Wait(&requests[first % (2 * BATCH) ? BATCH - 1 - i : i], MPI_STATUS_IGNORE);
        usleep(2000);
    }
}

static void *ask(void *size)
{
    char in[ROOM];

    MPI_Sendrecv(out, *(int *)size, MPI_CHAR, 1, QUESTION, in, ROOM, MPI_CHAR, 1, ANSWER, WORLD,
                 MPI_STATUS_IGNORE);
    return NULL;
}

/* Takes in no question until all have been asked, so the calls that ask them overlap. */
static void answer(int count, int first_size)
{
    MPI_Message questions[2];
    char in[ROOM];

    for (int i = 0; i < count; i++)
        MPI_Mprobe(0, QUESTION, WORLD, &questions[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        MPI_Mrecv(in, ROOM, MPI_CHAR, &questions[i], MPI_STATUS_IGNORE);
        MPI_Send(out, first_size + i, MPI_CHAR, 0, ANSWER, WORLD);
    }
}

static void *race(void *first_size)
{
    for (int i = 0; i < RACE_LENGTH; i++) {
        MPI_Request request;

        if (rank == 1) {
            receive(NEWS);
            continue;
        }
        MPI_Send_init(out, *(int *)first_size + i, MPI_CHAR, 1, NEWS, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
    return NULL;
}

/* A probe that finds nothing must leave the numbers alone. */
static void *probe(void *blocks)
{
    char in[ROOM];

    for (int i = 0; i < RACE_LENGTH; i++) {
        MPI_Message message;
        int found = *(int *)blocks;

        if (found)
            MPI_Mprobe(MPI_ANY_SOURCE, NEWS, WORLD, &message, MPI_STATUS_IGNORE);
        while (!found && (MPI_Improbe(0, NEWS, WORLD, &found, &message, MPI_STATUS_IGNORE), !found))
            usleep(20);
        MPI_Mrecv(in, ROOM, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void in_two_threads(void *(*run)(void *), int one, int other)
{
    pthread_t thread;

    pthread_create(&thread, NULL, run, &one);
    run(&other);
    pthread_join(thread, NULL);
}

/* Sizes 1 to 4 compete for certain, and 5 to 8 have their tags to themselves. */
static void threads(void)
{
    rank == 0 ? in_two_threads(ask, 1, 2) : answer(2, 3);
    rank == 0 ? (void)ask(&(int){5}) : answer(1, 6);
    in_two_threads(race, 1000, 2000);
    for (int i = 0; i < 2 * RACE_LENGTH && rank == 0; i++) {
        MPI_Send(out, 3000 + i, MPI_CHAR, 1, NEWS, WORLD);
        usleep(i % 10 ? 0 : 200);
    }
    if (rank == 1)
        in_two_threads(probe, 0, 1);
    for (int size = 7; size <= 8; size++)
        rank == 0 ? (void)MPI_Send(out, size, MPI_CHAR, 1, NEWS, WORLD) : receive(NEWS);
}

int main(int argc, char **argv)
{
    int level, has_threads = argc > 1 && strcmp(argv[1], "threads") == 0;

    MPI_Init_thread(NULL, NULL, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(WORLD, &rank);
    has_threads ? threads() : flood();
    return MPI_Finalize();
}
