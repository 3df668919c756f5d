/* The constants and fixed parts of the file format that docs/format.md describes. */
#ifndef LIBTRACE_FORMAT_FORMAT_H
#define LIBTRACE_FORMAT_FORMAT_H

#include "libtrace/include/event.h"

#define FORMAT_MAGIC                                                                               \
    "\x89"                                                                                         \
    "CRT"
#define FORMAT_MAGIC_SIZE 4
#define FORMAT_VERSION 1
#define FORMAT_KNOWN_FEATURES 0u

#define FORMAT_MAX_HEADER_SIZE 1024
#define FORMAT_MAX_CHUNK_SIZE (48u << 20) /* Also of all its columns once unpacked. */
#define FORMAT_MAX_EVENTS 65536u
#define FORMAT_MAX_IDS 65536u /* Of names, kinds, threads and processes. */
#define FORMAT_MAX_RINGS 8192u
#define FORMAT_MAX_NIBBLE_CHOICES                                                                  \
    4096u /* Up to here, an index's high byte is stored in 4 bits.                                 \
           */
#define FORMAT_MAX_STRING 4096u
#define FORMAT_MAX_NS (1ll << 61)

enum chunk_flag {
    CHUNK_KEY = 1 << 0,    /* Describes the stream and all that is open. Reading can start here. */
    CHUNK_CLOSED = 1 << 1, /* The collector stopped here in good order. */
};

/* Columns follow, and then the XXH3 of all that precedes it. */
struct chunk_header {
    char magic[FORMAT_MAGIC_SIZE];
    uint16_t version;
    uint16_t header_size; /* In every version, these three come first and the checksum last. */
    uint32_t features;    /* A reader must know each bit that is set. */
    uint32_t flags;       /* A reader may ignore bits. */
    uint32_t size;
    uint32_t event_count;
    uint64_t offset;     /* Its own, so that bytes which only look like a header are told apart. */
    uint64_t key_offset; /* Of the last key chunk of this file, which may be itself. */
    uint64_t sequence;
    uint64_t released; /* When it was sealed, the chunks before this number had been written. */
    uint64_t segment_id;
    int64_t origin_ns; /* The stream's time 0, since the Unix epoch. */
    uint64_t start_ticks;
    uint64_t end_ticks;
    int64_t start_ns;
    uint64_t ns_per_tick; /* 32.32 fixed point. */
    uint64_t checksum;
};

_Static_assert(sizeof(struct chunk_header) == 112, "the header is written as it is in memory");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "likewise");

enum column {
    COLUMN_STATUS,
    COLUMN_STREAM,
    COLUMN_DEFINITIONS,
    COLUMN_SNAPSHOT,
    COLUMN_VOCABULARY,
    COLUMN_SHAPES,
    COLUMN_LAYOUT,
    COLUMN_TEXT,
    /* From here on they come in pairs: low and high bytes, or heads and tails. */
    COLUMN_EVENT_LANES,
    COLUMN_EVENT_SHAPES = COLUMN_EVENT_LANES + 2,
    COLUMN_TIMES = COLUMN_EVENT_SHAPES + 2,
    COLUMN_FIELDS = COLUMN_TIMES + 2,
    COLUMN_SUPPLIED = COLUMN_FIELDS + 2 * TRACE_MAX_FIELDS,
    COLUMN_ORIGINS,
    COLUMN_JOBS,
    COLUMN_NAMESPACES,
    COLUMN_CALLS,
    COLUMN_CENSUS,
    COLUMN_WALL_SKEW,
    COLUMN_LAUNCHES,
    COLUMN_EXCERPT,
    COLUMN_PAUSES,
    COLUMN_COUNT,
};

static inline bool format_is_time(int64_t ns)
{
    return ns >= -FORMAT_MAX_NS && ns <= FORMAT_MAX_NS;
}

static inline int64_t chunk_ns(const struct chunk_header *header, uint64_t ticks_since_start)
{
    return header->start_ns +
           (int64_t)((unsigned __int128)ticks_since_start * header->ns_per_tick >> 32);
}

static inline int64_t chunk_end_ns(const struct chunk_header *header)
{
    return chunk_ns(header, header->end_ticks - header->start_ticks);
}

#endif
