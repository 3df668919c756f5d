#include "libtrace/write/parcel.h"

void parcel_init(struct parcel *parcel)
{
    *parcel = (struct parcel){.encoder = encoder_new(numbers_best())};
    packer_init(&parcel->packer);
}

void parcel_free(struct parcel *parcel)
{
    encoder_free(parcel->encoder);
    bytes_free(&parcel->packed);
    chunk_draft_free(&parcel->draft);
    packer_free(&parcel->packer);
}

/* At either slower pace, compression takes about a twentieth of the time that the events did. */
static enum pack_pace pace_for(uint64_t events, uint64_t ns)
{
    enum { LEISURE_NS = 2000, STEADY_NS = 250, MOST_AT_LEISURE = 8192 };

    if (ns > events * LEISURE_NS && events <= MOST_AT_LEISURE)
        return PACK_AT_LEISURE;
    return ns > events * STEADY_NS ? PACK_STEADILY : PACK_IN_HASTE;
}

void parcel_pack(struct parcel *parcel, struct batch_order order, uint64_t base_ticks,
                 uint64_t ns_per_tick)
{
    const uint32_t count = parcel->encoder->event_count, span = order.ticks[count - 1];

    parcel->base_ticks = base_ticks;
    parcel->last_ticks = base_ticks + span;
    parcel->pace = pace_for(count, (uint64_t)((unsigned __int128)span * ns_per_tick >> 32));
    chunk_draft_clear(&parcel->draft);
    parcel->draft.pace = parcel->pace;
    encoder_write_events(parcel->encoder, order, &parcel->draft);
    packer_pack(&parcel->packer, &parcel->draft, &parcel->packed);
}
