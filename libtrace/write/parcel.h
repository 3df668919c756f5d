/* The events of one chunk, encoded and compressed. That is most of the work for a chunk, and needs
 * nothing of its stream, so any thread can do it. */
#ifndef LIBTRACE_WRITE_PARCEL_H
#define LIBTRACE_WRITE_PARCEL_H

#include "libtrace/write/encode.h"

struct parcel {
    struct encoder *encoder; /* The caller fills it. */
    uint64_t base_ticks, last_ticks;
    enum pack_pace pace;
    struct bytes packed; /* The beginning of the chunk, which the writer takes. */
    struct chunk_draft draft;
    struct packer packer;
};

void parcel_init(struct parcel *parcel);
void parcel_free(struct parcel *parcel);

/* The encoder has events. The order's ticks count from `base_ticks`. `ns_per_tick` is in 32.32
 * fixed point, and may be rough. */
void parcel_pack(struct parcel *parcel, struct batch_order order, uint64_t base_ticks,
                 uint64_t ns_per_tick);

#endif
