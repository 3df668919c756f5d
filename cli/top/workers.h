/* What each thread is doing at this moment, whom it waits for, and whether that looks wrong. */
#ifndef CLI_TOP_WORKERS_H
#define CLI_TOP_WORKERS_H

#include <jansson.h>

#include "cli/top/watch.h"

enum worker_health { WORKER_FINE, WORKER_STUCK, WORKER_DEADLOCKED };

struct worker {
    const struct watched_thread *watched;
    const struct trace_thread *thread;
    const char *doing; /* Its innermost span, else its state, else NULL. */
    int64_t for_ns;
    double busy; /* The recent share of its time that it was working. */
    bool has_shares;
    double shares[SAMPLED_SHARES];
    const struct trace_function *function; /* The hottest of late, or NULL. */
    double function_share;
    char *waits_for;
    struct worker *blocker; /* The one among those it waits for that is itself blocked. */
    enum worker_health health;
};

/* An array of pointers to struct worker, which it owns. Valid until the watch is updated.
 * `findings` are the monitor's, or NULL. */
GPtrArray *workers_list(const struct watch *watch, const json_t *findings);

/* "rank 3" or "thread 1234", to g_free(). */
char *worker_title(const struct worker *worker, const struct worker *seen_from);

#endif
