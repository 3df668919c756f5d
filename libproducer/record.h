/* Recording one event: the inline fast path, and the slow path behind it. */
#ifndef LIBPRODUCER_RECORD_H
#define LIBPRODUCER_RECORD_H

#include <corering.h>

#include "libproducer/kinds.h"
#include "libproducer/names.h"
#include "libproducer/thread.h"
#include "shm-layout/kinds.h"

#pragma GCC visibility push(hidden)

/* The tag has only the kind, by its number in kinds.h, and the count of words. They keep errno. */
void record_slowly(cr_name name, const uint64_t *words, uint64_t tag);
void record_one_slowly(cr_name name, uint64_t word, uint64_t tag);

/* Fields of type text are 0 in `words`, and their strings are `texts`. */
void record_with_text(unsigned kind, cr_name name, const uint64_t *words, unsigned field_count,
                      const char *const *texts, unsigned text_count);

/* Whether this thread, its process or its core is not recording. */
bool record_is_paused(void);

/* The thread's new state could not be recorded: its next event will restate it. */
void record_hide_state(void);

#pragma GCC visibility pop

static inline __attribute__((always_inline)) bool
record_quickly(unsigned kind, cr_name name, const uint64_t *words, unsigned count)
{
    const bool is_fixed = __builtin_constant_p(kind);
    struct attachment *attachment = self.attachment;

    /* A signal handler may move the thread to another segment, where the name has another id. */
    atomic_signal_fence(memory_order_seq_cst);
    struct rseq_area *gate = self.gate;
    /* It may also open the gate, and sets the thread's number before that. */
    atomic_signal_fence(memory_order_seq_cst);
    uint64_t tag = entry_of(name)->tag;

    if (is_fixed && kind_builtin_times(kind) &&
        __builtin_expect(attachment->time_offset_ns != 0, 0))
        return false;
    if (is_fixed && kind < PREPARED_KINDS && kind != SHM_KIND_INTERVAL) {
        tag |= self.tags[kind];
    } else if (is_fixed) {
        tag |= SHM_TAG(0, 0, kind, count) | self.slot;
    } else {
        const uint64_t id = atomic_load_explicit(&attachment->kind_ids[kind], memory_order_relaxed);

        if (__builtin_expect(!id, 0))
            return false;
        tag |= SHM_TAG(0, 0, id - 1, count) | self.slot;
    }
    return rseq_write(gate, &attachment->process.fast_path, tag, words, count);
}

static inline __attribute__((always_inline)) void record(unsigned kind, cr_name name,
                                                         const uint64_t *words, unsigned count)
{
    /* In one register: the fast path has no other to spare, and would need a frame. */
    uintptr_t origin = (uintptr_t)name * SHM_MAX_KINDS + kind;

    if (!__builtin_constant_p(kind))
        __asm__("" : "+r"(origin));
    if (__builtin_expect(record_quickly(kind, name, words, count), 1))
        return;
    if (!__builtin_constant_p(kind)) {
        name = (cr_name)(origin / SHM_MAX_KINDS);
        kind = origin % SHM_MAX_KINDS;
    }
    /* By value, for the same reason. */
    if (__builtin_constant_p(count) && count == 1)
        record_one_slowly(name, words[0], SHM_TAG(0, 0, kind, 1));
    else
        record_slowly(name, words, SHM_TAG(0, 0, kind, count));
}

/* RECORD(KIND, name, words...) records an event of a built-in kind, if its name is on. */
#define RECORD(kind, name, ...)                                                                    \
    do {                                                                                           \
        if (__builtin_expect(cr_enabled(name), 1)) {                                               \
            const uint64_t words_[] = {__VA_ARGS__};                                               \
            record(kind, name, words_, sizeof words_ / sizeof *words_);                            \
        }                                                                                          \
    } while (0)

static inline __attribute__((always_inline)) void record_bare(unsigned kind, cr_name name)
{
    if (__builtin_expect(cr_enabled(name), 1))
        record(kind, name, NULL, 0);
}

static inline uint64_t word_of_double(double value)
{
    return (cr_arg){.f = value}.u;
}

#endif
