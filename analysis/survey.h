/* Reads a whole trace for what `corering info` says about each thread. */
#ifndef ANALYSIS_SURVEY_H
#define ANALYSIS_SURVEY_H

#include <glib.h>

#include "libtrace/include/reader.h"

#define SURVEY_LAST_EVENTS 4
#define SURVEY_MAX_OPEN_SPANS 64
#define SURVEY_MAX_NOTICES 100

struct survey_event {
    int64_t time_ns;
    const struct trace_kind *kind;
    const struct trace_name *name;
    union trace_arg first_arg; /* Not to be followed, if it is text. */
};

struct survey_thread {
    uint64_t events, dropped, samples;
    enum { THREAD_RUNNING, THREAD_EXITED, THREAD_DIED } fate;
    struct survey_event last[SURVEY_LAST_EVENTS]; /* Event number n is at n % SURVEY_LAST_EVENTS. */
    GArray *open_spans; /* Of survey_event, innermost first: those it never ended. May be NULL. */
};

struct survey {
    GArray *threads; /* Of survey_thread, by index. */
    GPtrArray *notices;
    uint64_t samples, lost_samples;
};

void survey_trace(struct trace_reader *reader, struct survey *survey);
void survey_free(struct survey *survey);

#endif
