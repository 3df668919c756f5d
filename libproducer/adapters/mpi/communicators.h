/*
 * What is known of each communicator. Members arrive at the same channel number without sending a
 * message, since some of them may be untraced.
 */
#ifndef MPI_ADAPTER_COMMUNICATORS_H
#define MPI_ADAPTER_COMMUNICATORS_H

#include "lock.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define ANY_PEER (-1)
#define NO_PEER (-2) /* MPI_PROC_NULL, a rank out of range, or a process of another world. */

struct communicator {
    _Atomic unsigned references; /* Not counted in the world. */
    uint64_t channel;
    uint64_t collectives;
    struct order *order; /* Of its messages. */
    bool inter;
    int rank;
    int size;
    int peers; /* The size of the group that ranks in calls refer to. */
    int sources;
    int targets;               /* Both are neighbours in its topology. */
    uint64_t absent_neighbors; /* A bit for each that lies beyond the edge of a grid. */
    int *world_ranks;          /* Of the peers. NULL in the world itself. */
};

/* Between MPI_Init and MPI_Finalize. At other times, no communicator is known. */
void communicators_start(void);
void communicators_stop(void);

extern bool communicators_are_known __attribute__((visibility("hidden")));

static inline bool communicators_ready(void)
{
    return communicators_are_known;
}

/* May return NULL. The result lasts as long as `comm`, or while it is held. */
struct communicator *communicator_of(MPI_Comm comm);
void communicator_free(struct communicator *communicator);

/* Returns the new count. */
static inline unsigned communicator_count_references(struct communicator *communicator, int change)
{
    if (world_is_threaded)
        return atomic_fetch_add(&communicator->references, change) + change;

    unsigned count = atomic_load_explicit(&communicator->references, memory_order_relaxed) + change;
    atomic_store_explicit(&communicator->references, count, memory_order_relaxed);
    return count;
}

/* Both accept NULL. */
static inline void communicator_hold(struct communicator *communicator)
{
    if (communicator && communicator->world_ranks)
        communicator_count_references(communicator, +1);
}

static inline void communicator_release(struct communicator *communicator)
{
    if (communicator && communicator->world_ranks &&
        communicator_count_references(communicator, -1) == 0)
        communicator_free(communicator);
}

/* A world rank, or NO_PEER. */
static inline int communicator_peer(const struct communicator *communicator, int rank)
{
    if (!communicator || rank < 0 || rank >= communicator->peers)
        return NO_PEER;
    return communicator->world_ranks ? communicator->world_ranks[rank] : rank;
}

int communicator_own_world_rank(void);

/* `origin` identifies the collective that made it. */
void communicator_derived(MPI_Comm comm, uint64_t origin);

/* For one that was made by its members alone, with no collective on a parent. */
void communicator_joined(MPI_Comm comm, int tag);

#endif
