/* Who takes part in each channel, as far as the exported events tell. */
#ifndef EXPORT_COMMON_COMMUNICATORS_H
#define EXPORT_COMMON_COMMUNICATORS_H

#include "export/common/rows.h"
#include "libtrace/include/records.h"

enum communicator_space {
    COMMUNICATOR_OF_RANKS, /* Its members are processes, each shown by its speaker. */
    COMMUNICATOR_OF_THREADS,
    COMMUNICATOR_OF_FLOWS,
};

struct communicator {
    struct record record; /* By channel, and by space and job. */
    enum communicator_space space;
    uint64_t channel;
    uint32_t index;
    GPtrArray *members; /* Rows; once arranged, by their rank in the communicator. */
    GHashTable *ranks;  /* By row. */
    GHashTable *by_world_rank;
};

struct communicators {
    GPtrArray *all; /* By index. */
    struct records by_channel;
};

void communicators_init(struct communicators *set, struct pool *pool);

/* Makes the row's process a member. */
struct communicator *communicators_join(struct communicators *set, uint64_t channel,
                                        struct row *row);

/* Makes both ends members. */
struct communicator *communicators_link(struct communicators *set, struct row *from, struct row *to,
                                        const struct cr_trace_message *message);

/* Learns from the mark "communicator", and ignores other events. */
void communicators_notice(struct communicators *set, struct row *row,
                          const struct cr_trace_event *event);

/* After rows_arrange(). Numbers each communicator's members from 0, with no gaps. */
void communicators_arrange(struct communicators *set);

uint32_t communicator_rank(const struct communicator *communicator, const struct row *row);

/* The member with that rank in the job, or NULL. */
const struct row *communicator_find(const struct communicator *communicator, int64_t world_rank);

#endif
