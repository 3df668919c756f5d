/* The part of a trace that a report or an export covers. */
#ifndef LIBTRACE_INCLUDE_SELECTION_H
#define LIBTRACE_INCLUDE_SELECTION_H

#include <getopt.h>
#include <glib.h>

#include "libtrace/include/event.h"
#include "libtrace/include/units.h"

#define SELECTION_MAX_RANGES 256

struct selection_numbers {
    size_t count; /* 0 stands for all. */
    struct units_range ranges[SELECTION_MAX_RANGES];
};

/* All zeros selects everything. An event must pass every part. */
struct selection {
    int64_t from_ns;
    int64_t to_ns; /* Inclusive, and used if has_to. */
    bool has_to;
    int64_t last_ns; /* If not 0, start this long before the present end of the trace. */
    struct selection_numbers ranks;
    GPtrArray *phases;                  /* Globs for the phase that a process is in. */
    bool measured;                      /* While any process has a measurement interval open. */
    struct selection_numbers intervals; /* Which of those, counting from 1. */
    GHashTable *threads;                /* Filled by selection_keep_thread(). */
};

/* Rows for a getopt_long() table. On SELECTION_OPTION, pass the row's name to selection_set(). */
enum { SELECTION_OPTION = 0x1000 };
/* clang-format off */
#define SELECTION_OPTIONS                                                                          \
    {"from", required_argument, NULL, SELECTION_OPTION},                                           \
    {"until", required_argument, NULL, SELECTION_OPTION},                                          \
    {"last", required_argument, NULL, SELECTION_OPTION},                                           \
    {"ranks", required_argument, NULL, SELECTION_OPTION},                                          \
    {"phase", required_argument, NULL, SELECTION_OPTION},                                          \
    {"measured", optional_argument, NULL, SELECTION_OPTION}
/* clang-format on */

#define SELECTION_HELP                                                                             \
    "  --from T, --until T  only this time since the trace began, such as 1.5s\n"                  \
    "  --last T             only the newest T of the trace\n"                                      \
    "  --ranks LIST         only these ranks, such as 0,4-7\n"                                     \
    "  --phase GLOB         only phases with this name; may be repeated\n"                         \
    "  --measured[=LIST]    only the measurement intervals, or those numbered (from 1)\n"

/* `option` is a name from the table, or "to" for "until": export's --to is its format.
 * Returns NULL, or a whole message to g_free(). Prints nothing. */
char *selection_set(struct selection *selection, const char *option, const char *value);

/* Once one thread is kept, the others are left out. It holds for any reader of the same trace. */
void selection_keep_thread(struct selection *selection, const struct trace_thread *thread);

void selection_clear(struct selection *selection);

bool selection_holds_number(const struct selection_numbers *numbers, int64_t number);
bool selection_holds_phase(const struct selection *selection, const struct trace_name *phase);
bool selection_holds_thread(const struct selection *selection, const struct trace_thread *thread);

#endif
