/* Copies out of the segment the definitions of all that a chunk mentions. */
#ifndef COLLECTORD_DRAIN_DESCRIBE_H
#define COLLECTORD_DRAIN_DESCRIBE_H

#include "collectord/segment/session.h"
#include "libtrace/format/batch.h"
#include "libtrace/format/meta.h"
#include "libtrace/format/stacks.h"
#include "libtrace/write/pack.h"

struct known_kind {
    struct bytes stored; /* Empty until the kind has been looked at. */
    enum trace_type type;
    uint16_t field_count;
    uint16_t text_fields;
};

struct describer {
    struct session *session;
    struct known_kind kinds[SHM_MAX_KINDS];
    struct {
        uint16_t ids[FORMAT_MAX_IDS];
        bool is_listed[FORMAT_MAX_IDS];
        uint32_t count;
    } mentions[DEFINITION_TYPES];
    struct bytes vocabulary, vocabulary_origins;
    uint8_t activities[FORMAT_MAX_IDS]; /* As the vocabulary has them. */
    uint64_t pid_namespace;
    uint32_t now_s;
    uint32_t name_read_at_s[SHM_MAX_THREADS];
};

void describer_init(struct describer *describer, struct session *session);
void describer_forget(struct describer *describer); /* The kinds, and the vocabulary. */

/* NULL if the segment has no such kind. */
const struct known_kind *describer_kind(struct describer *describer, uint32_t id);

/* A snapshot_mention, with the describer as its context. */
bool describer_mention(void *context, enum definition_type type, uint32_t id);

/* Defines all that was mentioned since the last call, and introduces the threads to `stacks`. */
void describer_write(struct describer *describer, struct stacks *stacks, struct chunk_draft *draft);

/* Defines the shapes' names and kinds. Nothing else may have been mentioned. */
void describer_write_vocabulary(struct describer *describer, const struct batch *batch,
                                bool has_new_shapes, struct chunk_draft *draft);

uint64_t describe_thread_identity(const struct shm_segment *segment, uint32_t slot);

#endif
