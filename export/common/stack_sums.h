/* The self time of each stack of names, summed over all threads. */
#ifndef EXPORT_COMMON_STACK_SUMS_H
#define EXPORT_COMMON_STACK_SUMS_H

#include "export/exporter.h"
#include "libtrace/include/sum.h"

/* The first member of a format's own state, which is the `self` of these calls. */
struct stack_sums {
    struct export *export;
    /* `names` are innermost first. A stack of spans may come more than once. */
    void (*write)(void *self, const GPtrArray *names, trace_sum self_ns);

    GArray *stacks;
    guint limit;
    GHashTable *numbers; /* By parent and name. */
    GArray *of_calls;    /* The number of each call's stack, or 0. */
    GHashTable *streams; /* A name for each stream of a GPU, by its text. */
    uint32_t next_name;  /* No name in a stack has this index or a higher one. */
};

/* Set `write` first. */
void stack_sums_init(struct stack_sums *sums);

/* An exporter uses either the first two, or the third. */
void stack_sums_open(void *self, struct row *row, int64_t time_ns,
                     const struct cr_trace_event *event);
void stack_sums_close(void *self, struct row *row, int64_t time_ns,
                      const struct cr_trace_event *event);
void stack_sums_add_sample(void *self, struct row *row, const struct stack_sample *sample);

/* Writes the sums so far. */
void stack_sums_write(struct stack_sums *sums);

#endif
