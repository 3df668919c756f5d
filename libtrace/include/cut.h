/* Writes a selection of a trace as a trace of its own. */
#ifndef LIBTRACE_INCLUDE_CUT_H
#define LIBTRACE_INCLUDE_CUT_H

#include <stdatomic.h>

#include "libtrace/include/reader.h"
#include "libtrace/include/selection.h"
#include "libtrace/include/stream_settings.h"

/* Keeps the files of a live trace readable after keep_size has deleted them. A file's room on the
 * disk is freed only once its pin is. */
struct pins;

/* Its folder is made in `scratch`. Files that were last written before this time of the wall clock
 * are left out. */
struct pins *pins_new(const char *directory, const char *scratch, int64_t since_realtime_ns,
                      char error[TRACE_ERROR_SIZE]);
void pins_free(struct pins *pins);

/* Pins the files that have come since. Returns the size of those that only the pins still hold. */
uint64_t pins_renew(struct pins *pins);

/* A folder that reads as the trace did, with all the pinned files. */
const char *pins_folder(const struct pins *pins);

/* Of the folder beside its target in which a cut is made. */
#define CUT_UNFINISHED_PREFIX ".cut-"

struct cut_options {
    const struct selection *selection; /* Resolved. */
    const struct pins *pins;           /* If not NULL, these are read in place of the folder. */
    uint64_t most_bytes;               /* 0 for no limit. */
    struct space_rule keep_free;
    const atomic_bool *cancel; /* Any thread or signal handler may set it. */
    void (*on_problem)(void *context, enum trace_problem problem, const char *message);
    void *context;
};

struct cut_result {
    uint64_t events, samples, bytes;
    bool has_threads;
    bool is_too_large; /* Why it failed. */
};

/* `target` must not exist, or be an empty folder. It appears whole or not at all. */
bool cut_trace(const char *directory, const char *target, const struct cut_options *options,
               struct cut_result *result, char error[TRACE_ERROR_SIZE]);

#endif
