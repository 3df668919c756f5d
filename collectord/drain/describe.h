/* Copies out of the segment the definitions of all that a chunk mentions. */
#ifndef COLLECTORD_DRAIN_DESCRIBE_H
#define COLLECTORD_DRAIN_DESCRIBE_H

#include <pthread.h>

#include "collectord/segment/naming.h"
#include "collectord/segment/session.h"
#include "libtrace/format/kinds.h"
#include "libtrace/write/writer.h"

struct describer {
    struct session *session;
    pthread_mutex_t learning;
    _Atomic bool knows_kind[SHM_MAX_KINDS]; /* Then the next two stay as they are. */
    struct bytes stored_kinds[SHM_MAX_KINDS];
    struct kind_outline kinds[SHM_MAX_KINDS];
    uint64_t pid_namespace;
    uint32_t name_read_at_s[SHM_MAX_THREADS];

    /* Programs may change the segment, so a description points to these copies. */
    struct shm_name name;
    struct shm_object object;
    char command[sizeof((struct shm_process *)0)->command];
    struct shm_launch launch;
    char thread_name[sizeof((struct shm_thread *)0)->name];
};

void describer_init(struct describer *describer, struct session *session);
void describer_forget(struct describer *describer); /* The kinds. */

/* NULL if the segment has no such kind. Of all these, only this is for any thread. */
const struct kind_outline *describer_kind(struct describer *describer, uint32_t id);

void describer_describe(struct describer *describer, struct description *description);

#endif
