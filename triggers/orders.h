/* What collectord tells corering-triggers when it starts it. Both are of one build. */
#ifndef TRIGGERS_ORDERS_H
#define TRIGGERS_ORDERS_H

#include "libtrace/include/stream_settings.h"

#define TRIGGERS_PROGRAM "lib/corering/corering-triggers" /* Below the prefix. */
#define TRIGGERS_SUFFIX ".kept" /* By default, the cuts of DIR go to DIR.kept. */

enum { TRIGGERS_MAX_GLOBS = 32, TRIGGERS_GLOB_SIZE = 256, TRIGGERS_LEAST_KEEP_SIZE = 64 << 10 };

/* The user's settings in the section `triggers`. */
struct trigger_settings {
    unsigned span_count, mark_count;
    struct span_trigger {
        char name[TRIGGERS_GLOB_SIZE];
        uint64_t longer_than_ns;
    } spans[TRIGGERS_MAX_GLOBS];
    char marks[TRIGGERS_MAX_GLOBS][TRIGGERS_GLOB_SIZE];
    bool signals, slowdowns, hangs;
    uint64_t before_ns, after_ns, keep_size;
    char directory[PATH_MAX]; /* Empty for the default. */
};

static inline bool triggers_are_set(const struct trigger_settings *settings)
{
    return settings->span_count || settings->mark_count || settings->signals ||
           settings->slowdowns || settings->hangs;
}

/* It comes as one message on the standard input, whose end says that the collector has stopped. */
struct trigger_orders {
    struct trigger_settings settings;
    struct space_rule keep_free;
    char trace[PATH_MAX], host[HOST_NAME_MAX + 1];
    int64_t since_ns; /* Where to begin: the stream's time 0, plus its own time. */
};

#endif
