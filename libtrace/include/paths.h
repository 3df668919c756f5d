/* A tree of call paths, of spans or of sampled functions, with the self time of each path. */
#ifndef LIBTRACE_INCLUDE_PATHS_H
#define LIBTRACE_INCLUDE_PATHS_H

#include <glib.h>

#include "libtrace/include/samples.h"
#include "libtrace/include/sum.h"

/* In a path's number: it found no room, and counts as the child `paths_others` of a known path. */
#define PATHS_FOLDED (1u << 31)

struct path {
    const struct trace_name *name; /* Names are equal if their addresses are. */
    uint32_t parent;
    uint32_t depth;
    uint64_t count; /* The caller adds to these two. */
    trace_sum self_ns;
};

struct paths {
    GArray *list; /* By number. 0 is the root, and a parent comes before its children. */
    bool is_full; /* Some path has been folded. */
    /* The rest is private. */
    uint32_t limit;
    uint32_t *slots; /* A hash table of numbers, by parent and name. */
    uint32_t slot_bits;
    GArray *of_calls;
};

extern const struct trace_name paths_others;

/* It takes `limit` paths, and then at most one more below each. */
void paths_init(struct paths *paths, uint32_t limit);
void paths_clear(struct paths *paths);

/* Both add what is missing, which moves the others. All calls must be of one reader. */
uint32_t paths_child(struct paths *paths, uint32_t parent, const struct trace_name *name);
uint32_t paths_of_call(struct paths *paths, const struct trace_call *call);

static inline struct path *paths_at(const struct paths *paths, uint32_t number)
{
    return &g_array_index(paths->list, struct path, number & ~PATHS_FOLDED);
}

/* Where a path stands among the others. 0 is none. */
struct path_links {
    trace_sum total_ns;
    uint32_t first_child, next_sibling; /* The largest comes first. */
};

/* By number, to g_free(). It leaves out paths that have neither time nor a count. */
struct path_links *paths_link(const struct paths *paths);

/* The path after this one, with each parent before its children. It starts and ends with 0. */
uint32_t paths_next(const struct paths *paths, const struct path_links *links, uint32_t number);

#endif
