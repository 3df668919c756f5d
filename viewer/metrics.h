/* A trace's numbers in Prometheus's text format. Any thread may call. */
#ifndef VIEWER_METRICS_H
#define VIEWER_METRICS_H

#include "viewer/summary.h"

#define METRICS_MAX_HOSTS 1024
#define METRICS_MAX_JOBS 100
#define METRICS_MAX_SPANS 500
#define METRICS_MAX_VALUES 1000

struct metrics;

struct metrics *metrics_new(struct summary *summary);
void metrics_free(struct metrics *metrics);

/* `course` is a monitor_result(), or NULL. Returns NULL with a message in `error`. */
GString *metrics_scrape(struct metrics *metrics, const json_t *course,
                        char error[TRACE_ERROR_SIZE]);

#endif
