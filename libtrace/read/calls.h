/* The functions and call stacks that a reader has met, each once. */
#ifndef LIBTRACE_READ_CALLS_H
#define LIBTRACE_READ_CALLS_H

#include "libtrace/format/calls.h"
#include "libtrace/include/samples.h"
#include "libtrace/read/catalog.h"

/* Both may start as zeros. */
struct calls {
    void *texts, *functions, *tree; /* tsearch() trees. */
    uint32_t function_count;
    struct trace_call **items;
    size_t count, capacity;
};

/* What one stream's ids stand for at present. */
struct calls_map {
    uint64_t key_sequence;
    const void **items[CALLS_LISTS];
    size_t capacities[CALLS_LISTS];
};

/* Takes in a chunk's column. False if it makes no sense. */
bool calls_define(struct calls *calls, struct catalog *catalog, struct calls_map *map,
                  struct cursor column);

/* For an id that is not defined, a stack of one unknown frame. */
const struct trace_call *calls_look_up(struct calls *calls, struct catalog *catalog,
                                       const struct calls_map *map, uint64_t id);

/* The equal of another reader's call, whose caller is one of these already. */
const struct trace_call *calls_adopt(struct calls *calls, struct catalog *catalog,
                                     const struct trace_call *model);

void calls_free(struct calls *calls);
void calls_map_free(struct calls_map *map);

#endif
