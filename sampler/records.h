/* Turns the kernel's records into facts. */
#ifndef SAMPLER_RECORDS_H
#define SAMPLER_RECORDS_H

#include "sampler/chains.h"
#include "sampler/events.h"

enum { RECORDS_EXITS_REMEMBERED = 1024, RECORDS_TIMERS_REMEMBERED = 65521 };

struct records {
    struct tasks *tasks;
    struct chains *chains;
    struct events *events;
    int64_t period_ns;
    bool is_paused, was_throttled;
    bool has_gap;        /* Records are missing, so /proc must be asked what is alive. */
    uint64_t changed_at; /* When a process last started, ended or loaded code. */
    uint64_t lost;       /* As told to the sink. */
    uint64_t lost_in_rings;
    int64_t sampled_ns,
        unsampled_ns; /* The second is what timers had run when their threads ended. */
    struct timer {
        uint64_t id;
        int64_t unexplained_ns; /* How long it has run since it last fired. */
    } * timers;
    uint64_t *last_times;                 /* Of a record, for each CPU. */
    int *running_tids;                    /* For each CPU, the thread that last ran there; or 0. */
    uint64_t counted_at;                  /* When their time in the kernel was last counted. */
    int exited[RECORDS_EXITS_REMEMBERED]; /* A thread can still be switched after its exit. */
};

void records_init(struct records *records, struct chains *chains, struct events *events);
void records_free(struct records *records);
void records_deliver(struct records *records, struct batch batch);

/* Tells of the losses that no ring has reported, once the last target is closed. So too of much
 * time in threads that were too short for a sample. */
void records_settle_losses(struct records *records);

/* From now on, nothing that we knew about states and mappings holds. */
void records_mark_gap(struct records *records);

#endif
