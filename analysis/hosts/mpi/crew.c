/* A crew of MPI ranks. It is built for each family of MPI, and loaded only for `report --mpi`. */
#include "analysis/hosts/crew.h"

#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
    PIECE_BYTES = 1 << 30, /* MPI counts in int. */
    TESTS_BETWEEN_NAPS = 16,
    LONGEST_NAP_NS = 2000000,
};

struct ranks {
    struct crew crew;
    uint64_t *sizes_out, *sizes_in;
    char *received;
};

static void *allocate(size_t size)
{
    void *memory = malloc(size + 1);

    if (!memory)
        exit(EXIT_FAILURE);
    return memory;
}

/* MPI would spin, and take the core from a rank that has work. Naps grow with the wait. A test
 * moves only a few pieces of a message, so each nap is followed by several. */
static void await(int count, MPI_Request *requests)
{
    long waited_ns = 0;

    for (int tests = 0, next = 0, is_done; next < count;) {
        MPI_Test(&requests[next], &is_done, MPI_STATUS_IGNORE);
        next += is_done != 0;
        if (!is_done && ++tests % TESTS_BETWEEN_NAPS == 0) {
            const long ns = waited_ns / 2 < LONGEST_NAP_NS ? waited_ns / 2 : LONGEST_NAP_NS;

            nanosleep(&(struct timespec){0, ns + 1}, NULL);
            waited_ns += ns + 50000; /* The kernel's usual slack. */
        }
    }
}

static int piece_of(uint64_t size, uint64_t at)
{
    return size - at < PIECE_BYTES ? (int)(size - at) : PIECE_BYTES;
}

static void exchange(struct crew *crew, const struct bag *out, struct bag *in)
{
    struct ranks *ranks = (struct ranks *)crew;
    size_t total = 0, most_requests = 0;
    MPI_Request sizes;
    int count = 0;

    for (unsigned i = 0; i < crew->count; i++)
        ranks->sizes_out[i] = i == crew->index ? 0 : out[i].size;
    MPI_Ialltoall(ranks->sizes_out, 1, MPI_UINT64_T, ranks->sizes_in, 1, MPI_UINT64_T,
                  MPI_COMM_WORLD, &sizes);
    await(1, &sizes);
    for (unsigned i = 0; i < crew->count; i++) {
        total += ranks->sizes_in[i];
        most_requests += 2 + (ranks->sizes_in[i] + ranks->sizes_out[i]) / PIECE_BYTES;
    }
    free(ranks->received);

    char *next = ranks->received = allocate(total);
    MPI_Request *requests = allocate(most_requests * sizeof(MPI_Request));
    for (unsigned i = 0; i < crew->count; i++) {
        const uint64_t size_in = ranks->sizes_in[i], size_out = ranks->sizes_out[i];

        for (uint64_t at = 0; at < size_in; at += PIECE_BYTES)
            MPI_Irecv(next + at, piece_of(size_in, at), MPI_BYTE, (int)i, 0, MPI_COMM_WORLD,
                      &requests[count++]);
        for (uint64_t at = 0; at < size_out; at += PIECE_BYTES)
            MPI_Isend(out[i].data + at, piece_of(size_out, at), MPI_BYTE, (int)i, 0, MPI_COMM_WORLD,
                      &requests[count++]);
        in[i] = i == crew->index ? out[i] : (struct bag){next, size_in};
        next += size_in;
    }
    await(count, requests);
    free(requests);
}

static void rest(struct crew *crew)
{
    struct ranks *ranks = (struct ranks *)crew;

    free(ranks->received);
    ranks->received = NULL;
}

struct crew *crew_join_mpi(void)
{
    struct ranks *ranks = allocate(sizeof(*ranks));
    int index, count, level;

    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &index);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    *ranks = (struct ranks){{(unsigned)index, (unsigned)count, exchange, rest},
                            allocate((size_t)count * sizeof(uint64_t)),
                            allocate((size_t)count * sizeof(uint64_t)),
                            NULL};
    return &ranks->crew;
}

void crew_leave_mpi(struct crew *crew)
{
    struct ranks *ranks = (struct ranks *)crew;
    MPI_Request all;

    MPI_Ibarrier(MPI_COMM_WORLD, &all);
    await(1, &all);
    MPI_Finalize();
    free(ranks->sizes_out);
    free(ranks->sizes_in);
    free(ranks->received);
    free(ranks);
}
