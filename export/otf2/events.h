/* The events of an OTF2 archive, and the spooled records that they are written from. */
#ifndef EXPORT_OTF2_EVENTS_H
#define EXPORT_OTF2_EVENTS_H

#include "export/common/communicators.h"
#include "export/exporter.h"

/* The low bit of a spooled record's order says what it holds. */
enum holding { HOLDS_PARTNER, HOLDS_EVENT };

enum purpose { ENTER, LEAVE, INSTANT, POINT };
enum { PURPOSE_BITS = 2 }; /* Above them: the role of a frame, or the kind of a point. */

/* Comes just before the event of a message's end, if the other end is exported too. */
struct partner {
    const struct row *row;
    const struct communicator *communicator;
    uint64_t bytes;
    uint32_t tag;
    bool has_own_tag; /* In place of the real one. */
};

/* Writes the whole archive. The spool's groups are the indexes of rows. */
void otf2_write(struct export *export, struct communicators *communicators);

#endif
