/* Finds where a stream stopped, so that a new collector can go on exactly there. */
#ifndef COLLECTORD_DRAIN_RESUME_H
#define COLLECTORD_DRAIN_RESUME_H

#include "collectord/segment/session.h"
#include "libtrace/format/meta.h"
#include "libtrace/format/stacks.h"
#include "libtrace/write/store.h"

struct resumption {
    struct chunk_header last; /* Its size is 0 if the stream is new. */
    struct status status;
    struct stacks stacks; /* Empty unless the last chunk came from this segment. */
};

/* Opens the stream's last file, and cuts off what was never written in full. Says why not. */
bool resume_stream(struct store *store, const struct session *session, struct resumption *out);

#endif
