/* Takes a stream's chunks in, one at a time: definitions, snapshot and events. */
#ifndef LIBTRACE_READ_LOAD_H
#define LIBTRACE_READ_LOAD_H

#include "libtrace/format/stacks.h"
#include "libtrace/read/calls.h"
#include "libtrace/read/decode.h"

/* Shared by all the streams of a reader. */
struct load_shared {
    struct catalog catalog;
    struct calls calls;
    struct decode_scratch *scratch; /* Its own, or another's. */
    struct decode_scratch own_scratch;
    struct bytes origins;
    struct chunk chunk; /* The one being loaded. */
};

struct load {
    struct load_shared *shared;
    struct catalog_map map;
    struct calls_map calls;
    struct stacks stacks;
    struct decoded decoded;
    struct status status;
    struct stream_facts facts;
    struct trace_excerpt excerpt;
    bool is_sampler;
    struct {
        uint64_t hash, map_changes;
    } vocabulary; /* The last that was taken in. */
};

void load_shared_init(struct load_shared *shared, const char *name_glob);
/* It uses the plain kinds of `kinds`, and `scratch`. For NULL it makes its own. */
void load_shared_init_borrowing(struct load_shared *shared, const char *name_glob,
                                const struct catalog *kinds, struct decode_scratch *scratch);
void load_shared_free(struct load_shared *shared);
void load_free(struct load *load);

/* Each returns false if the chunk makes no sense. They are called in this order. */
bool load_status(struct load *load);      /* And a key chunk's facts. */
bool load_definitions(struct load *load); /* And the layout: all its ids are then defined. */
bool load_snapshot(struct load *load);    /* Only into stacks that were empty. */
bool load_events(struct load *load);

/* The event at a position in time order. */
struct stack_event load_event_at(const struct load *load, uint32_t position);

#endif
