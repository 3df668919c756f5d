/*
 * Follows a trace on a thread of its own, and keeps the findings of course.h up to date. They are
 * those that `report` would give for the same time. Any thread may call.
 */
#ifndef ANALYSIS_MONITOR_H
#define ANALYSIS_MONITOR_H

#include <jansson.h>
#include <stdint.h>

#include "libtrace/include/selection.h"

/* How many events it may go back at the start. */
#define MONITOR_LONG_LOOK (UINT64_C(128) << 20)
#define MONITOR_QUICK_LOOK (UINT64_C(4) << 20)

struct monitor;

/* `directory` and `selection`, which may be NULL, must outlive it. It keeps trying a trace that it
 * cannot open. */
struct monitor *monitor_start(const char *directory, const struct selection *selection,
                              uint64_t most_events);
void monitor_stop(struct monitor *monitor);

/* A copy of the newest {findings, steps, from_ns, to_ns}, in the form of a report. It waits this
 * long for the first, and returns NULL if there is none. */
json_t *monitor_result(struct monitor *monitor, int64_t patience_us);

#endif
