/* Which object a function's name comes from, so that namesakes in different objects stay apart. */
#ifndef LIBTRACE_FORMAT_ORIGIN_H
#define LIBTRACE_FORMAT_ORIGIN_H

#include "libtrace/format/bytes.h"
#include "libtrace/include/name_owners.h"

#define ORIGIN_QUALIFIER_BYTES 100

struct origin {
    uint32_t name;             /* Its id. */
    uint32_t qualifier_length; /* Of what collectord has added to the name for this, if anything. */
    uint32_t path_hash;
    uint32_t build_hash;   /* 0 if the object has no build id. */
    const char *file_name; /* NULL for a name that is no function's. */
};

/* COLUMN_ORIGINS. `previous` is the entry before, or zeros; both calls bring it up to date. */
void origin_put(struct bytes *out, const struct origin *origin, struct origin *previous);
bool origin_get(struct cursor *cursor, struct origin *previous); /* False at the end. */

/* Makes `text` one that no function of another object has: "init" may become "init (libb.so)". It
 * needs room for ORIGIN_QUALIFIER_BYTES more. */
void name_owners_claim(struct name_owners *owners, char *text, const struct origin *origin);

#endif
