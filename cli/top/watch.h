/*
 * Follows the end of a trace and keeps what `top` shows. It reads only as far back as it can in a
 * moment, and skips ahead when the job records faster than it reads.
 */
#ifndef CLI_TOP_WATCH_H
#define CLI_TOP_WATCH_H

#include "cli/top/sampled.h"
#include "libtrace/include/records.h"

struct watched_value {
    struct record record; /* By interned host and thread. */
    double value;
    int64_t at_ns; /* Values with supplied times come in any order. */
};

struct watched_values {
    struct records latest; /* The watched_value of each thread; no table if there is none. */
    double sum;            /* Of the finite ones. */
    uint32_t finite;
    struct trend mean;
};

struct watched_name {
    char *text;
    struct recent self_ns;
    struct recent ended;
    int64_t longest_ns; /* Of the spans that ended. */
    struct watched_values counter, gauge;
};

struct watched_thread {
    const struct replay_thread *replayed;
    struct recent busy_ns;   /* The work of its account. */
    int64_t changed_ns;      /* When its stack or state last changed, or the watch joined. */
    int64_t state_ns;        /* When its state really began. */
    GArray *begins;          /* Likewise for its spans, by depth. */
    const char *lost_in;     /* The innermost span that it was in when it vanished. */
    struct sampled *sampled; /* NULL if no sampler has seen it. */
    /* Private. */
    int64_t credited_ns;
    int64_t accounted_ns, work_ns; /* When its account was last read, and the work until then. */
    int64_t polled_ns;             /* As last seen. */
    double polling_share;          /* Of the time before its latest polls were recorded. */
};

struct watch {
    const char *directory;
    struct replay *replay;
    int64_t now_ns;
    int64_t joined_ns;
    struct recent events;
    GHashTable *names;           /* struct watched_name, by text. They outlast a skip. */
    GPtrArray *threads;          /* struct watched_thread, by the reader's index; some are NULL. */
    bool finished;               /* There is no more to read... */
    bool has_ended;              /* ...and not just because a window, or a cut, stops here. */
    struct trace_totals of_jobs; /* Only events, dropped and samples, if jobs are selected. */
    bool has_sampler;
    const struct selection *given; /* It must outlive the watch. */
    /* Private. */
    struct selection selection;
    GPtrArray *names_by_index;
    int64_t end_ns; /* Of the trace, when it was last joined. */
    int64_t clipped_begin_ns;
    int64_t look_again_us, count_again_us;
};

/* These two return NULL and false with a message in `error`. */
struct watch *watch_open(const char *directory, const struct selection *selection,
                         char error[TRACE_ERROR_SIZE]);
bool watch_update(struct watch *watch, char error[TRACE_ERROR_SIZE]);
void watch_close(struct watch *watch);

/* The share of the recent time in which the thread worked. */
double watch_busy_share(const struct watch *watch, const struct watched_thread *thread);

/* Where the recent sums begin. */
int64_t watch_start(const struct watch *watch);

/* How long they run from there. Never 0. */
double watch_seconds(const struct watch *watch);

/* With its host, this stands for a thread even after the watch has skipped ahead. */
uint64_t watch_thread_key(const struct watch *watch, const struct trace_thread *thread);

/* When the span at this depth really began. */
int64_t watch_begin_of(const struct watched_thread *thread, uint32_t depth);

#endif
