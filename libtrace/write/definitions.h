/* Writes the definitions of all that a chunk mentions, as the writer's client describes them. */
#ifndef LIBTRACE_WRITE_DEFINITIONS_H
#define LIBTRACE_WRITE_DEFINITIONS_H

#include "libtrace/format/census.h"
#include "libtrace/write/encode.h"
#include "libtrace/write/writer.h"

struct definitions {
    const struct writer_client *client;
    struct stacks *stacks; /* Each thread that is defined is introduced to these. */
    struct census *census; /* And each process to this. */
    struct {
        uint16_t ids[FORMAT_MAX_IDS];
        bool is_listed[FORMAT_MAX_IDS];
        uint32_t count;
    } mentions[DEFINITION_TYPES];
    struct bytes vocabulary, vocabulary_origins; /* They last for as long as the shapes do. */
    struct bytes threads; /* Their definitions wait here for those of their processes. */
};

/* Writes the snapshot of the stacks too. */
void definitions_write_for_key(struct definitions *definitions, struct bytes *columns);
void definitions_write_for_events(struct definitions *definitions, const struct encoder *encoder,
                                  struct bytes *columns);
void definitions_free(struct definitions *definitions);

#endif
