/* Recording one event: the inline fast path, and the slow path behind it. */
#ifndef LIBPRODUCER_RECORD_H
#define LIBPRODUCER_RECORD_H

#include <corering.h>

#include "libproducer/process.h"
#include "libproducer/thread.h"
#include "shm-layout/kinds.h"

#pragma GCC visibility push(hidden)

/* The tag lacks the thread. They keep errno. */
void record_slowly(uint64_t tag, const uint64_t *words);
void record_one_slowly(uint64_t tag, uint64_t word);

/* The tag counts the fields. Those of type text are 0 in `words`, and their strings are `texts`. */
void record_with_text(uint64_t tag, const uint64_t *words, const char *const *texts,
                      unsigned text_count);

/* Whether this thread, its process or its core is not recording. */
bool record_is_paused(void);

/* The thread's new state could not be recorded: its next event will restate it. */
void record_hide_state(void);

/* For no entry, the name that says that the table is full. */
cr_name name_of(const struct shm_entry *entry);

/* Whether it is an entry of the segment, on or off. */
bool name_is_real(cr_name name);

/* The built-in kind that a defined one acts as; SHM_KIND_MARK if none. */
enum shm_kind kind_shape(unsigned kind);

#pragma GCC visibility pop

static inline const struct shm_entry *entry_of(cr_name name)
{
    return (const struct shm_entry *)(const void *)name;
}

/* `name` is as it lies in a tag. */
static inline __attribute__((always_inline)) void record(unsigned kind, uint32_t name,
                                                         const uint64_t *words, unsigned count)
{
    const bool is_prepared =
        __builtin_constant_p(kind) && kind < PREPARED_KINDS && kind != SHM_KIND_INTERVAL;
    const uint64_t kind_tag = SHM_TAG(0, 0, kind, count);
    struct rseq_area *gate = self.gate;

    /* A signal handler may open the gate, and sets the thread's number before that. */
    atomic_signal_fence(memory_order_seq_cst);
    uint64_t tag = name | (is_prepared ? self.tags[kind] : kind_tag | self.slot);
    if (__builtin_expect(rseq_write(gate, &process.fast_path, tag, words, count), 1))
        return;
    /* From the tag and by value, so that the fast path needs no more registers, and no frame. */
    __asm__("" : "+r"(tag));
    tag = is_prepared ? (tag & SHM_TAG(0, UINT16_MAX, 0, 0)) | kind_tag : tag >> 16 << 16;
    if (__builtin_constant_p(count) && count == 1)
        record_one_slowly(tag, words[0]);
    else
        record_slowly(tag, words);
}

/* RECORD(KIND, name, words...) records an event of a built-in kind, if its name is on. */
#define RECORD(kind, name, ...)                                                                    \
    do {                                                                                           \
        if (__builtin_expect(cr_enabled(name), 1)) {                                               \
            const uint64_t words_[] = {__VA_ARGS__};                                               \
            record(kind, entry_of(name)->tag, words_, sizeof words_ / sizeof *words_);             \
        }                                                                                          \
    } while (0)

static inline __attribute__((always_inline)) void record_bare(unsigned kind, cr_name name)
{
    if (__builtin_expect(cr_enabled(name), 1))
        record(kind, entry_of(name)->tag, NULL, 0);
}

static inline uint64_t word_of_double(double value)
{
    return (cr_arg){.f = value}.u;
}

#endif
