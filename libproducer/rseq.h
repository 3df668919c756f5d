/*
 * Writes one record to the ring of the thread's core as a restartable sequence. If the thread is
 * preempted, moved or signalled before the last store, the kernel abandons the sequence and nothing
 * has been published. False means that, or that a check failed.
 *
 * [publish] The last store pairs with drain_look() in collectord/drain/drain.c.
 * [release] write_limit derives from a read_pos acquired by ring_make_room(), and the branch on it
 * keeps the record's stores behind its load.
 */
#ifndef LIBPRODUCER_RSEQ_H
#define LIBPRODUCER_RSEQ_H

#include "shm-layout/segment.h"

/* A record of up to this size fits if it starts before the ring's write_limit. */
#define RSEQ_SMALL_WORDS 6
#define RSEQ_SMALL_SIZE (SHM_RECORD_HEADER_SIZE + 8 * RSEQ_SMALL_WORDS)

/* The start of the kernel's struct rseq. */
struct rseq_area {
    uint32_t cpu_id_start;
    uint32_t cpu_id; /* Negative while unregistered. */
    uint64_t descriptor;
};

/*
 * Where the fast path finds a core's ring. The low 16 bits of any CPU number are an index, and an
 * offset of 0 leads to `no_ring`, so the test for room is the only one it needs.
 */
struct rseq_table {
    struct {
        uint64_t write_pos, write_limit;
    } no_ring;
    uint64_t masks[SHM_MAX_CORES];
    char *data[SHM_MAX_CORES];
    _Atomic intptr_t ring_offsets[1 << 16]; /* From the start of this table. */
};

#define RSEQ_DESCRIPTOR                                                                            \
    ".pushsection __rseq_cs, \"aw\"\n"                                                             \
    ".balign 32\n"                                                                                 \
    "3: .long 0, 0\n"                                                                              \
    ".quad 1f, 2f - 1f, 4f\n"                                                                      \
    ".popsection\n"

/* Each defines RSEQ_WRITE(find, stamp, copy, operands...), and those parts. */
#if defined(__x86_64__)
#include "libproducer/rseq_x86_64.h"
#elif defined(__aarch64__)
#include "libproducer/rseq_aarch64.h"
#endif

#define RSEQ_TABLE                                                                                 \
    [table] "r"(table), [masks] "i"(offsetof(struct rseq_table, masks)),                           \
        [data] "i"(offsetof(struct rseq_table, data)),                                             \
        [offsets] "i"(offsetof(struct rseq_table, ring_offsets))

/* The tag says how many words there are. Where that is a small constant, there is no loop. */
static inline __attribute__((always_inline)) bool rseq_write(struct rseq_area *area,
                                                             const struct rseq_table *table,
                                                             uint64_t tag, const uint64_t *words,
                                                             unsigned count)
{
    const uint64_t size = SHM_RECORD_HEADER_SIZE + 8 * count;

#define RSEQ_WRITE_SMALL(count, copy, ...)                                                         \
    RSEQ_WRITE(RSEQ_FIND_IN_TABLE(RSEQ_IS_BEFORE_LIMIT), RSEQ_STAMP_NOW, copy, RSEQ_TABLE,         \
               RSEQ_SIZE(SHM_RECORD_HEADER_SIZE + 8 * (count)), ##__VA_ARGS__)
#define RSEQ_CASE(count)                                                                           \
    case count:                                                                                    \
        RSEQ_WRITE_SMALL(count, RSEQ_COPY_EACH(count), [words] "r"(words));                        \
        return true
    switch (__builtin_constant_p(count) ? count : UINT_MAX) {
    case 0:
        RSEQ_WRITE_SMALL(0, "");
        return true;
    case 1:
        RSEQ_WRITE_SMALL(1, RSEQ_COPY_ONE, [value] "r"(words[0]));
        return true;
        RSEQ_CASE(2);
        RSEQ_CASE(3);
        RSEQ_CASE(4);
        RSEQ_CASE(5);
    default:
        RSEQ_WRITE(RSEQ_FIND_IN_TABLE(RSEQ_ENDS_BY_LIMIT), RSEQ_STAMP_NOW, RSEQ_COPY_ALL,
                   RSEQ_TABLE, RSEQ_SIZE(size), [words] "r"(words));
        return true;
    }
failed:
    return false;
}

/* The slow path has found room at a position, which must not have moved. */
struct rseq_place {
    uint64_t cpu;
    struct shm_ring *ring;
    uint64_t write_pos;
    char *record;
    uint64_t ticks; /* From a clock that needs a call: read after write_pos, so in order. Or 0. */
    const uint64_t *process_id; /* Which a fork changes. */
    uint64_t expected_id;
};

_Static_assert(offsetof(struct rseq_place, expected_id) == 48, "the sequences rely on the layout");

static inline bool rseq_write_at(struct rseq_area *area, const struct rseq_place *place,
                                 uint64_t tag, const uint64_t *words)
{
    const uint64_t size = SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag);

    if (place->ticks)
        RSEQ_WRITE(RSEQ_FIND_PLACE, RSEQ_STAMP_GIVEN, RSEQ_COPY_ALL, [table] "r"(NULL),
                   RSEQ_SIZE(size), [words] "r"(words), [place] "r"(place));
    else
        RSEQ_WRITE(RSEQ_FIND_PLACE, RSEQ_STAMP_NOW, RSEQ_COPY_ALL, [table] "r"(NULL),
                   RSEQ_SIZE(size), [words] "r"(words), [place] "r"(place));
    return true;
failed:
    return false;
}

#endif
