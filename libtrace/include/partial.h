/*
 * What the replay of one host has found, as bytes that any thread or process of this program can
 * merge into the replay of the whole trace.
 *
 * One function serves both directions. Each call below writes while the host's result is packed,
 * and changes nothing. When the same calls are made in the same order while merging, they read.
 */
#ifndef LIBTRACE_INCLUDE_PARTIAL_H
#define LIBTRACE_INCLUDE_PARTIAL_H

#include "libtrace/include/replay.h"

struct partial {
    bool is_merging;
    /* The host's names and calls by its own indexes, and its threads. While merging, they are
     * their equals in the whole. */
    GPtrArray *names, *calls, *threads;

    GString *out;
    const char *at;
    GHashTable *equals; /* By the host's address. */
};

/* Both begin with the replay's own part: its threads, their sums, and all that they name. */
void partial_start_packing(struct partial *partial, struct replay *host, GString *out);
void partial_start_merging(struct partial *partial, struct replay *whole, const void *bytes);
void partial_end(struct partial *partial);

/* Once, when all hosts are merged. */
void replay_end_merging(struct replay *whole);

/* The host's bytes replace the whole's. */
void partial_copy(struct partial *partial, void *bytes, size_t size);
#define PARTIAL_COPY(partial, variable) partial_copy(partial, &(variable), sizeof(variable))

/* The host's number is added to the whole's. */
#define PARTIAL_ADD(partial, variable)                                                             \
    do {                                                                                           \
        __typeof__(variable) hosts_ = (variable);                                                  \
        PARTIAL_COPY(partial, hosts_);                                                             \
        (variable) += (partial)->is_merging ? hosts_ : 0;                                          \
    } while (0)

/* These two return the host's value. A text may be NULL, and lasts as long as the bytes. */
uint64_t partial_number(struct partial *partial, uint64_t number);
const char *partial_text(struct partial *partial, const char *text);

/* An array of plain elements, or NULL, replaces a pointer that owns nothing. */
void partial_array(struct partial *partial, GArray **array, guint element_size);

/* For an array of plain elements by thread. */
void partial_by_thread(struct partial *partial, GArray *array);

/* Turns a pointer that was copied from the host into the whole's equal. That works for names and
 * their texts, calls, replay_threads, both sorts of process, NULL, and all that has been paired. */
void *partial_equal(const struct partial *partial, const void *address);
#define PARTIAL_MEND(partial, pointer) ((pointer) = partial_equal(partial, pointer))
void partial_pair(struct partial *partial, const void *own);

/* Mends a span that was copied. It loses its kind. */
void partial_mend_span(const struct partial *partial, struct replay_span *span);

static inline struct replay_thread *partial_thread(const struct partial *partial, guint index)
{
    return partial->threads->pdata[index];
}

static inline const struct trace_name *partial_name(const struct partial *partial, guint index)
{
    return partial->names->pdata[index];
}

#endif
