/* Collective calls: their place in a communicator's sequence, and the bytes that they move. */
#ifndef MPI_ADAPTER_COLLECTIVES_H
#define MPI_ADAPTER_COLLECTIVES_H

#include "call.h"

enum pattern {
    PATTERN_BARRIER,
    PATTERN_BROADCAST,
    PATTERN_REDUCE,
    PATTERN_GATHER,
    PATTERN_SCATTER,
    PATTERN_REDUCE_ALL,
    PATTERN_REDUCE_EARLIER,
    PATTERN_REDUCE_SCATTER,
    PATTERN_GATHER_ALL,
    PATTERN_ALL_TO_ALL,
    PATTERN_GATHER_NEIGHBORS,
    PATTERN_NEIGHBOR_TO_NEIGHBOR,
};

#define NO_ROOT MPI_PROC_NULL

/* A buffer with one block for each partner. MPI ignores some arguments on some ranks, and those may
 * hold anything, so nothing here is looked at before the pattern says that it counts. */
struct blocks {
    const void *buffer;
    MPI_Count count;
    const int *counts; /* In place of `count`. */
    MPI_Datatype type;
    const MPI_Datatype *types; /* In place of `type`. */
};

#define EQUAL(data, number, kind) (&(struct blocks){(data), (number), .type = (kind)})
#define VARIED(data, numbers, kind) (&(struct blocks){(data), 0, (numbers), .type = (kind)})
#define MIXED(data, numbers, kinds) (&(struct blocks){(data), 0, (numbers), .types = (kinds)})

/* Both set call->origin. */
void collective_begin(struct call *call, MPI_Comm comm, enum pattern pattern, int root,
                      const struct blocks *in, const struct blocks *out);
void barrier_begin(struct call *call, MPI_Comm comm);

#endif
