/*
 * A census sums up a run of chunks: which processes lived, from when to when, what they recorded,
 * and how the wall clock was stepped. A writer stores it in key chunks, as COLUMN_CENSUS. A reader
 * takes it in the same way wherever that column is missing.
 */
#ifndef LIBTRACE_FORMAT_CENSUS_H
#define LIBTRACE_FORMAT_CENSUS_H

#include "libtrace/format/stacks.h"
#include "libtrace/include/census.h"

/* The chunks of one file that a stored census covers. The first is a key chunk. */
struct census_range {
    uint64_t offset, sequence, end;
};

/* All zeros is empty. */
struct census {
    struct trace_life *slots; /* By the id of the process. They own their texts. */
    size_t slot_capacity;
    struct bytes settled; /* Entries that no longer change. */
    uint32_t arrivals;    /* Processes and steps that are new since the restart. */
    int64_t skew_ns;
    bool has_skew;
};

void census_free(struct census *census);

/* Forgets what was counted, but not who has which id. */
void census_restart(struct census *census);

/* Takes the process, the namespace and the texts of `life`. */
void census_define(struct census *census, uint32_t id, const struct trace_life *life);

/* The process lived from first_ns to last_ns, and had so many events of any kind. */
void census_count(struct census *census, uint32_t id, uint64_t events, int64_t first_ns,
                  int64_t last_ns);
void census_count_living(struct census *census, const struct stacks *stacks, int64_t ns);

/* For the two callbacks of the stacks, once the chunk's events are counted. */
void census_note_change(struct census *census, const struct stack_change *change);
void census_note_remark(struct census *census, uint32_t id, const struct stack_event *event);

void census_note_skew(struct census *census, int64_t ns, int64_t skew_ns);

void census_put(struct bytes *out, const struct census *census, struct census_range range);

struct census_entry {
    bool is_step;
    struct trace_life life; /* Its texts lie in the column. */
    struct trace_step step;
};

struct census_range census_get_range(struct cursor *cursor);
bool census_get(struct cursor *cursor, struct census_entry *entry); /* False at the end. */

#endif
