#include "export/common/communicators.h"

#include <string.h>

#include "export/common/labels.h"
#include "libtrace/include/compare.h"

#define UNKNOWN_RANK UINT32_MAX

static guint hash_channel(const void *pointer)
{
    return g_int64_hash(&((const struct communicator *)pointer)->channel);
}

static gboolean channels_are_equal(const void *left, const void *right)
{
    const struct communicator *a = left, *b = right;

    return a->space == b->space && a->channel == b->channel && a->job == b->job;
}

static void free_communicator(void *pointer)
{
    struct communicator *communicator = pointer;

    g_ptr_array_unref(communicator->members);
    g_hash_table_unref(communicator->ranks);
    g_hash_table_unref(communicator->by_world_rank);
    g_free(communicator);
}

void communicators_init(struct communicators *set)
{
    set->all = g_ptr_array_new_with_free_func(free_communicator);
    set->by_channel = g_hash_table_new(hash_channel, channels_are_equal);
}

void communicators_clear(struct communicators *set)
{
    g_hash_table_unref(set->by_channel);
    g_ptr_array_unref(set->all);
}

static struct communicator *join(struct communicators *set, enum communicator_space space,
                                 uint64_t channel, struct row *row)
{
    struct communicator key = {.space = space,
                               .channel = channel,
                               .job = space == COMMUNICATOR_OF_RANKS ? row->group->process->job : 0,
                               .index = set->all->len};
    struct communicator *communicator = g_hash_table_lookup(set->by_channel, &key);

    if (!communicator) {
        key.members = g_ptr_array_new();
        key.ranks = g_hash_table_new(NULL, NULL);
        key.by_world_rank = g_hash_table_new(NULL, NULL);
        communicator = g_memdup2(&key, sizeof(key));
        g_ptr_array_add(set->all, communicator);
        g_hash_table_add(set->by_channel, communicator);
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
                                        const struct replay_message *message)
{
    enum communicator_space space = message->type == TRACE_FLOW_OUT ? COMMUNICATOR_OF_FLOWS
                                    : message->id                   ? COMMUNICATOR_OF_THREADS
                                                                    : COMMUNICATOR_OF_RANKS;

    join(set, space, message->channel, from);
    return join(set, space, message->channel, to);
}

void communicators_notice(struct communicators *set, struct row *row,
                          const struct trace_event *event)
{
    if (event->type != TRACE_MARK || strcmp(event->name->text, "communicator") != 0)
        return;

    const union trace_arg *channel = label_find_integer(event, "channel");
    const union trace_arg *rank = label_find_integer(event, "rank");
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
