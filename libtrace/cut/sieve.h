/* Decides of each stored event of a stream whether it goes into the cut, and in what form. */
#ifndef LIBTRACE_CUT_SIEVE_H
#define LIBTRACE_CUT_SIEVE_H

#include "libtrace/cut/outlet.h"
#include "libtrace/cut/plan.h"

/* A stored event. Its `ns` is the stream's own time. */
struct sieved {
    struct stack_event event;
    int64_t trace_ns;
    int16_t cpu;
};

struct sieve {
    const struct plan *plan;
    struct load *load;
    struct outlet *outlet;
    const GArray *edges; /* Of this host. */
    guint next_edge;
    GHashTable *selected; /* The threads that are so now, by the index in their edges. */
    GHashTable *ids;      /* By that index too: the id in this stream, plus 1. */
    const void *met[FORMAT_MAX_IDS];
};

struct sieve *sieve_new(const struct plan *plan, struct load *load, struct outlet *outlet);
void sieve_free(struct sieve *sieve);

/* Starts the cut with what the source has open. Its key chunk gets the stream's time `ns`. */
void sieve_begin(struct sieve *sieve, int64_t trace_ns, int64_t ns);

/* Lets threads enter and leave, up to and including this time. */
void sieve_move_to(struct sieve *sieve, int64_t trace_ns);

/* For an event inside the window. It is applied to the source's stacks too. */
void sieve_take(struct sieve *sieve, const struct sieved *sieved);

/* For one outside, which is kept only if it has a supplied time inside. */
void sieve_take_displaced(struct sieve *sieve, const struct sieved *sieved);

/* All threads leave, and each enters again with its next event. */
void sieve_note_damage(struct sieve *sieve, int64_t ns);

#endif
