#include "export/common/communicators.h"

#include <string.h>

#include "export/common/labels.h"
#include "libtrace/include/compare.h"

#define UNKNOWN_RANK UINT32_MAX

static void free_communicator(void *pointer)
{
    struct communicator *communicator = pointer;

    g_ptr_array_unref(communicator->members);
    g_hash_table_unref(communicator->ranks);
    g_hash_table_unref(communicator->by_world_rank);
    g_free(communicator);
}

void communicators_init(struct communicators *set, struct pool *pool)
{
    set->all = POOL_POINTERS(pool, NULL);
    records_init(POOL_OWN(pool, &set->by_channel, records_clear), sizeof(struct communicator),
                 free_communicator);
}

static struct communicator *join(struct communicators *set, enum communicator_space space,
                                 uint64_t channel, struct row *row)
{
    uint32_t job = space == COMMUNICATOR_OF_RANKS ? row->group->process->job : 0;
    struct communicator *communicator =
        records_get(&set->by_channel, channel, (uint64_t)space << 32 | job);

    if (!communicator->members) {
        communicator->space = space;
        communicator->channel = channel;
        communicator->index = set->all->len;
        communicator->members = g_ptr_array_new();
        communicator->ranks = g_hash_table_new(NULL, NULL);
        communicator->by_world_rank = g_hash_table_new(NULL, NULL);
        g_ptr_array_add(set->all, communicator);
    }
    if (space == COMMUNICATOR_OF_RANKS) {
        if (!row->group->speaker)
            row->group->speaker = row;
        row = row->group->speaker;
    }
    if (!g_hash_table_contains(communicator->ranks, row)) {
        g_hash_table_insert(communicator->ranks, row, GUINT_TO_POINTER(UNKNOWN_RANK));
        g_ptr_array_add(communicator->members, row);
    }
    return communicator;
}

struct communicator *communicators_join(struct communicators *set, uint64_t channel,
                                        struct row *row)
{
    return join(set, COMMUNICATOR_OF_RANKS, channel, row);
}

struct communicator *communicators_link(struct communicators *set, struct row *from, struct row *to,
                                        const struct cr_trace_message *message)
{
    enum communicator_space space = message->type == CR_TRACE_FLOW_OUT ? COMMUNICATOR_OF_FLOWS
                                    : message->id                      ? COMMUNICATOR_OF_THREADS
                                                                       : COMMUNICATOR_OF_RANKS;

    join(set, space, message->channel, from);
    return join(set, space, message->channel, to);
}

void communicators_notice(struct communicators *set, struct row *row,
                          const struct cr_trace_event *event)
{
    if (event->type != CR_TRACE_MARK || strcmp(event->name->text, "communicator") != 0)
        return;

    const union cr_trace_arg *channel = label_find_integer(event, "channel");
    const union cr_trace_arg *rank = label_find_integer(event, "rank");
    if (!channel || !rank)
        return;

    struct communicator *communicator = communicators_join(set, channel->u, row);
    g_hash_table_insert(communicator->ranks, row->group->speaker,
                        GUINT_TO_POINTER((uint32_t)rank->i));
}

uint32_t communicator_rank(const struct communicator *communicator, const struct row *row)
{
    if (communicator->space == COMMUNICATOR_OF_RANKS)
        row = row->group->speaker;
    return GPOINTER_TO_UINT(g_hash_table_lookup(communicator->ranks, row));
}

static int compare_members(const void *left, const void *right, void *communicator)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    uint64_t first = (uint64_t)communicator_rank(communicator, a) << 32 | a->position;
    uint64_t second = (uint64_t)communicator_rank(communicator, b) << 32 | b->position;

    return COMPARE(first, second);
}

void communicators_arrange(struct communicators *set)
{
    for (guint i = 0; i < set->all->len; i++) {
        struct communicator *communicator = set->all->pdata[i];

        g_ptr_array_sort_with_data(communicator->members, compare_members, communicator);
        for (guint rank = 0; rank < communicator->members->len; rank++) {
            struct row *row = communicator->members->pdata[rank];

            g_hash_table_insert(communicator->ranks, row, GUINT_TO_POINTER(rank));
            g_hash_table_insert(communicator->by_world_rank,
                                GINT_TO_POINTER(row->group->process->rank), row);
        }
    }
}

const struct row *communicator_find(const struct communicator *communicator, int64_t world_rank)
{
    return world_rank < 0 || world_rank > INT32_MAX
               ? NULL
               : g_hash_table_lookup(communicator->by_world_rank, GINT_TO_POINTER(world_rank));
}
