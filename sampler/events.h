/* The perf events: one for each CPU and each thread that was added. Children inherit them. */
#ifndef SAMPLER_EVENTS_H
#define SAMPLER_EVENTS_H

#include <glib.h>

#include "sampler/rings.h"

struct events {
    struct sampler_settings settings;
    int cpu_count;
    int *ring_fds; /* Events that count nothing. They hold the rings, and outlive every target. */
    struct rings *rings;
    GArray *targets; /* Of struct pollfd. */
    bool is_paused;
    bool has_build_ids, counts_losses; /* From Linux 5.12 and 6.0. */
    uint64_t lost_by_closed; /* A ring tells of a loss only with its next record, if one comes. */
};

enum events_kind {
    EVENTS_NOW,
    EVENTS_AT_EXEC,
    EVENTS_DEEP, /* Only samples, with the largest copy of the stack; not inherited. */
};

int events_open(struct events *events, const struct sampler_settings *settings, int cpu_count,
                char error[SAMPLER_ERROR_SIZE]);
void events_close(struct events *events);

/* Returns 0 or a negative errno, and then has added nothing. */
int events_add(struct events *events, int tid, enum events_kind kind);

/* Closes the targets that were added since there were `count`. */
void events_keep_first(struct events *events, unsigned count);

/* Closes those whose thread has ended, with all that inherited from it. */
void events_close_ended(struct events *events);

void events_pause(struct events *events, bool is_paused);

/* Whether perf events are allowed here. It locks no memory, so many ranks may ask at once. */
int events_check(char error[SAMPLER_ERROR_SIZE]);

#endif
