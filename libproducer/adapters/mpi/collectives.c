#include "collectives.h"

#include "hash.h"

struct volume {
    uint64_t sent;
    uint64_t received;
};

static MPI_Count count_at(const struct blocks *blocks, int i)
{
    return blocks->counts ? blocks->counts[i] : blocks->count;
}

static uint64_t block_bytes(const struct blocks *blocks, int i)
{
    return data_bytes(count_at(blocks, i), blocks->types ? blocks->types[i] : blocks->type);
}

static uint64_t total_bytes(const struct blocks *blocks, int partners)
{
    uint64_t total = 0;

    if (!blocks->counts)
        return partners * block_bytes(blocks, 0);
    for (int i = 0; i < partners; i++)
        total += blocks->types ? block_bytes(blocks, i) : (uint64_t)count_at(blocks, i);
    return blocks->types ? total : data_bytes((MPI_Count)total, blocks->type);
}

static bool is_absent(const struct communicator *comm, int neighbor)
{
    return neighbor < 64 && comm->absent_neighbors >> neighbor & 1;
}

static uint64_t neighbor_bytes(const struct communicator *comm, const struct blocks *blocks,
                               int neighbors)
{
    uint64_t total = 0;

    if (!comm->absent_neighbors)
        return total_bytes(blocks, neighbors);
    for (int i = 0; i < neighbors; i++)
        total += is_absent(comm, i) ? 0 : block_bytes(blocks, i);
    return total;
}

/* This rank's own block, which lies among all the others if the call works in place. */
static uint64_t own_bytes(const struct blocks *own, const struct blocks *all, int rank)
{
    return own->buffer == MPI_IN_PLACE ? block_bytes(all, rank) : block_bytes(own, 0);
}

static struct volume volume_of(const struct communicator *comm, enum pattern pattern, int root,
                               const struct blocks *in, const struct blocks *out)
{
    bool is_root = comm->inter ? root == MPI_ROOT : root == comm->rank;
    bool is_leaf = root >= 0; /* Within one group, the root is a leaf too. */

    switch (pattern) {
    case PATTERN_BARRIER:
        break;
    case PATTERN_BROADCAST:
        return (struct volume){is_root ? block_bytes(in, 0) : 0,
                               is_leaf && !is_root ? block_bytes(out, 0) : 0};
    case PATTERN_REDUCE:
        return (struct volume){is_leaf ? block_bytes(in, 0) : 0, is_root ? block_bytes(out, 0) : 0};
    case PATTERN_GATHER:
        return (struct volume){is_leaf ? own_bytes(in, out, comm->rank) : 0,
                               is_root ? total_bytes(out, comm->peers) : 0};
    case PATTERN_SCATTER:
        return (struct volume){is_root ? total_bytes(in, comm->peers) : 0,
                               is_leaf ? own_bytes(out, in, comm->rank) : 0};
    case PATTERN_REDUCE_ALL:
        return (struct volume){block_bytes(in, 0), block_bytes(out, 0)};
    case PATTERN_REDUCE_EARLIER:
        return (struct volume){block_bytes(in, 0), comm->rank > 0 ? block_bytes(out, 0) : 0};
    case PATTERN_REDUCE_SCATTER:
        return (struct volume){total_bytes(in, comm->size), block_bytes(out, comm->rank)};
    case PATTERN_GATHER_ALL:
        return (struct volume){own_bytes(in, out, comm->rank), total_bytes(out, comm->peers)};
    case PATTERN_ALL_TO_ALL:
        return (struct volume){total_bytes(in->buffer == MPI_IN_PLACE ? out : in, comm->peers),
                               total_bytes(out, comm->peers)};
    case PATTERN_GATHER_NEIGHBORS:
        return (struct volume){
            comm->targets > __builtin_popcountll(comm->absent_neighbors) ? block_bytes(in, 0) : 0,
            neighbor_bytes(comm, out, comm->sources)};
    case PATTERN_NEIGHBOR_TO_NEIGHBOR:
        return (struct volume){neighbor_bytes(comm, in, comm->targets),
                               neighbor_bytes(comm, out, comm->sources)};
    }
    return (struct volume){0, 0};
}

static int world_root(const struct communicator *communicator, int root)
{
    int rank =
        root == MPI_ROOT ? communicator_own_world_rank() : communicator_peer(communicator, root);

    return rank == NO_PEER ? -1 : rank;
}

/* A call that MPI rejected takes no place in the sequence: the other members never learn of it. */
static void collective_failed(struct call *call, int error)
{
    int class = error_class(error);
    bool rejected = class == CALL_ABANDONED || class == MPI_ERR_BUFFER || class == MPI_ERR_COUNT ||
                    class == MPI_ERR_TYPE || class == MPI_ERR_ROOT || class == MPI_ERR_OP ||
                    class == MPI_ERR_ARG || class == MPI_ERR_COMM || class == MPI_ERR_GROUP ||
                    class == MPI_ERR_TOPOLOGY || class == MPI_ERR_DIMS || class == MPI_ERR_INFO;

    if (rejected && call->held->collectives == call->sequence + 1)
        call->held->collectives--;
}

void collective_begin(struct call *call, MPI_Comm comm, enum pattern pattern, int root,
                      const struct blocks *in, const struct blocks *out)
{
    struct communicator *communicator = call_communicator(call, comm);

    if (!communicator) {
        call->origin = 0;
        call_begin(call);
        return;
    }

    uint64_t sequence = call->sequence = communicator->collectives++;
    struct volume volume = volume_of(communicator, pattern, root, in, out);
    const cr_arg args[] = {
        {.u = communicator->channel},
        {.u = sequence},
        {.u = communicator->size + (communicator->inter ? communicator->peers : 0)},
        {.i = world_root(communicator, root)},
        {.u = volume.sent},
        {.u = volume.received},
    };

    call->origin = hash_mix(hash_mix(0, communicator->channel), sequence);
    call_begin_with(call, FIELDS_COLLECTIVE, args);
    call->on_failure = collective_failed;
}

void barrier_begin(struct call *call, MPI_Comm comm)
{
    collective_begin(call, comm, PATTERN_BARRIER, NO_ROOT, NULL, NULL);
}
