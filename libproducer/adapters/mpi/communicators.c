#include "communicators.h"

#include "hash.h"
#include "order.h"

#include <corering.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* Channels stay exact in tools that hold numbers as doubles. */
#define CHANNEL_MASK ((1ull << 48) - 1)

static struct communicator world;
static MPI_Group world_group;
static int attribute;
bool communicators_are_known;

void communicator_free(struct communicator *communicator)
{
    order_free(communicator->order);
    free(communicator->world_ranks);
    free(communicator);
}

int communicator_own_world_rank(void)
{
    return world.rank;
}

/* Frees the group. Returns NULL without memory. */
static int *world_ranks_of(MPI_Group group, int size)
{
    int *ranks = calloc(size, sizeof *ranks);
    int *translated = ranks ? calloc(size, sizeof *translated) : NULL;

    if (translated) {
        for (int i = 0; i < size; i++)
            ranks[i] = i;
        PMPI_Group_translate_ranks(group, size, ranks, world_group, translated);
        for (int i = 0; i < size; i++)
            translated[i] = translated[i] == MPI_UNDEFINED ? NO_PEER : translated[i];
    }
    free(ranks);
    PMPI_Group_free(&group);
    return translated;
}

static uint64_t hash_ranks(const int *ranks, int count)
{
    uint64_t hash = 0;

    for (int i = 0; i < count; i++)
        hash = hash_mix(hash, ranks[i]);
    return hash;
}

static void count_neighbors(MPI_Comm comm, struct communicator *communicator)
{
    int topology, weighted, count = 0;

    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(comm, &communicator->sources, &communicator->targets,
                                        &weighted);
        return;
    }
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &count);
        for (int dimension = 0; dimension < count && dimension < 32; dimension++) {
            int below, above;

            PMPI_Cart_shift(comm, dimension, 1, &below, &above);
            communicator->absent_neighbors |=
                (uint64_t)((below == MPI_PROC_NULL) | (above == MPI_PROC_NULL) << 1)
                << 2 * dimension;
        }
        count *= 2;
    } else if (topology == MPI_GRAPH) {
        PMPI_Graph_neighbors_count(comm, communicator->rank, &count);
    }
    communicator->sources = communicator->targets = count;
}

struct membership {
    uint64_t hash; /* The same from both sides of an intercommunicator. */
    int position;  /* Of this process among all members. */
};

static bool list_members(MPI_Comm comm, struct communicator *communicator,
                         struct membership *membership)
{
    MPI_Group group;

    PMPI_Comm_group(comm, &group);
    int *local = world_ranks_of(group, communicator->size);
    if (!local)
        return false;
    *membership = (struct membership){hash_ranks(local, communicator->size), communicator->rank};
    if (!communicator->inter) {
        communicator->peers = communicator->size;
        communicator->world_ranks = local;
        return true;
    }

    PMPI_Comm_remote_size(comm, &communicator->peers);
    PMPI_Comm_remote_group(comm, &group);
    int *remote = communicator->world_ranks = world_ranks_of(group, communicator->peers);
    if (remote) {
        membership->hash += hash_ranks(remote, communicator->peers);
        membership->position += remote[0] < local[0] ? communicator->peers : 0;
    }
    free(local);
    return remote != NULL;
}

static void announce(const struct communicator *communicator, int position)
{
    CR_MARK_WITH("communicator", "channel:uint rank:int members:uint", communicator->channel,
                 position, communicator->size + (communicator->inter ? communicator->peers : 0));
}

struct tally {
    uint64_t key;
    uint64_t count;
};

static int compare_tallies(const void *left, const void *right)
{
    uint64_t a = ((const struct tally *)left)->key, b = ((const struct tally *)right)->key;

    return (a > b) - (a < b);
}

/* How often this process has seen `key` before. */
static uint64_t count_repeats(uint64_t key)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *tallies;
    struct tally *fresh = malloc(sizeof *fresh);

    if (!fresh)
        return 0;
    *fresh = (struct tally){.key = key};
    pthread_mutex_lock(&lock);
    struct tally **found = tsearch(fresh, &tallies, compare_tallies);
    uint64_t repeats = found ? (*found)->count++ : 0;
    bool kept = found && *found == fresh;
    pthread_mutex_unlock(&lock);
    if (!kept)
        free(fresh);
    return repeats; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds it. */
}

static struct communicator *describe(MPI_Comm comm, uint64_t origin, bool origin_repeats)
{
    struct membership membership;
    int inter;

    if (!communicators_ready() || comm == MPI_COMM_NULL ||
        PMPI_Comm_test_inter(comm, &inter) != MPI_SUCCESS)
        return NULL;

    struct communicator *communicator = calloc(1, sizeof *communicator);
    if (!communicator)
        return NULL;
    communicator->references = 1;
    communicator->inter = inter;
    PMPI_Comm_rank(comm, &communicator->rank);
    PMPI_Comm_size(comm, &communicator->size);
    if (!list_members(comm, communicator, &membership)) {
        free(communicator);
        return NULL;
    }
    if (!inter)
        count_neighbors(comm, communicator);

    uint64_t identity = hash_mix(origin, membership.hash);
    if (origin_repeats)
        identity = hash_mix(identity, count_repeats(identity));
    communicator->channel = identity & CHANNEL_MASK;
    PMPI_Comm_set_attr(comm, attribute, communicator);
    announce(communicator, membership.position);
    return communicator;
}

void communicator_derived(MPI_Comm comm, uint64_t origin)
{
    describe(comm, origin, false);
}

void communicator_joined(MPI_Comm comm, int tag)
{
    describe(comm, tag, true);
}

static struct communicator *look_up(MPI_Comm comm)
{
    struct communicator *communicator;
    int found = 0;

    PMPI_Comm_get_attr(comm, attribute, &communicator, &found);
    return found ? communicator : NULL;
}

static __attribute__((noinline)) struct communicator *other_than_world(MPI_Comm comm)
{
    static pthread_mutex_t first_use = PTHREAD_MUTEX_INITIALIZER;
    struct communicator *communicator = look_up(comm);
    if (communicator)
        return communicator;

    /* Its making was not seen, so its members alone name it. */
    pthread_mutex_lock(&first_use);
    communicator = look_up(comm);
    if (!communicator)
        communicator = describe(comm, 0, false);
    pthread_mutex_unlock(&first_use);
    return communicator;
}

struct communicator *communicator_of(MPI_Comm comm)
{
    if (!communicators_ready() || !comm || comm == MPI_COMM_NULL)
        return NULL;
    return comm == MPI_COMM_WORLD ? &world : other_than_world(comm);
}

static int forget(MPI_Comm comm, int key, void *communicator, void *context)
{
    (void)comm, (void)key, (void)context;
    communicator_release(communicator);
    return MPI_SUCCESS;
}

void communicators_start(void)
{
    PMPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &world.size);
    world.peers = world.size;
    PMPI_Comm_group(MPI_COMM_WORLD, &world_group);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &attribute, NULL);
    communicators_are_known = true;
    cr_set_rank(world.rank);
    announce(&world, world.rank);
}

void communicators_stop(void)
{
    communicators_are_known = false;
    PMPI_Comm_free_keyval(&attribute);
    PMPI_Group_free(&world_group);
}
