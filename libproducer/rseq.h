/*
 * Writes one record to the ring of `cpu` as a restartable sequence. If the thread is preempted,
 * moved or signalled before the last store, the kernel abandons the sequence and nothing has been
 * published. False means that, or that the record would pass the ring's write_limit.
 *
 * [publish] The last store pairs with drain_look() in collectord/drain.c.
 * [release] write_limit derives from a read_pos acquired by make_room(), and the branch on it keeps
 * the record's stores behind its load.
 */
#ifndef LIBPRODUCER_RSEQ_H
#define LIBPRODUCER_RSEQ_H

#include "shm-layout/segment.h"

/* The start of the kernel's struct rseq. */
struct rseq_area {
    uint32_t cpu_id_start;
    uint32_t cpu_id; /* Negative while unregistered. */
    uint64_t descriptor;
};

#define RSEQ_DESCRIPTOR                                                                            \
    ".pushsection __rseq_cs, \"aw\"\n"                                                             \
    ".balign 32\n"                                                                                 \
    "3: .long 0, 0\n"                                                                              \
    ".quad 1f, 2f - 1f, 4f\n"                                                                      \
    ".popsection\n"

/* clang-format off */
#if defined(__x86_64__)

/* %rcx is the write position in `check`, and the record's address after it. So few registers are
 * used that the callers need save none. Stores ahead of rdtsc would cost a fifth more. */
#define RSEQ_WRITE(check, stamp, copy, ...)                                                        \
    __asm__ goto(RSEQ_DESCRIPTOR                                                                   \
        "lea 3b(%%rip), %%rax\n"                                                                   \
        "mov %%rax, 8(%[area])\n"                                                                  \
        "1: cmp %[cpu], 4(%[area])\n"                                                              \
        "jne %l[failed]\n"                                                                         \
        "mov (%[view]), %%r8\n"                                                                    \
        "mov (%%r8), %%rcx\n"                                                                      \
        check                                                                                      \
        "mov %[size], %%rax\n"                                                                     \
        "add %%rcx, %%rax\n"                                                                       \
        "cmp 8(%%r8), %%rax\n"                                                                     \
        "ja %l[failed]\n"                                                                          \
        "and 16(%[view]), %%rcx\n"                                                                 \
        "add 8(%[view]), %%rcx\n"                                                                  \
        stamp                                                                                      \
        "prefetchw 512(%%rcx)\n"                                                                   \
        "mov %[tag], 8(%%rcx)\n"                                                                   \
        copy                                                                                       \
        "addq %[size], (%%r8)\n"                                                                   \
        "2:\n"                                                                                     \
        ".pushsection __rseq_failure, \"ax\"\n"                                                    \
        ".byte 0x0f, 0xb9, 0x3d\n" /* ud1, with glibc's signature as its operand */                \
        ".long 0x53053053\n"                                                                       \
        "4: jmp %l[failed]\n"                                                                      \
        ".popsection\n"                                                                            \
        : : [area] "r"(area), [cpu] "r"(cpu), [view] "r"(view), [tag] "r"(tag), __VA_ARGS__      \
        : "rax", "rcx", "rdx", "r8", "memory", "cc" : failed)

#define RSEQ_SIZE(bytes) [size] "re"((uint64_t)(bytes))
#define RSEQ_STAMP_NOW "rdtsc\nmov %%eax, (%%rcx)\nmov %%edx, 4(%%rcx)\n"
#define RSEQ_STAMP_GIVEN "mov (%[given]), %%rax\nmov %%rax, (%%rcx)\n"
#define RSEQ_CHECK_UNMOVED "cmp 8(%[given]), %%rcx\njne %l[failed]\n"
#define RSEQ_COPY_ONE "mov %[value], 16(%%rcx)\n"
#define RSEQ_COPY_ALL                                                                              \
    "mov %[size], %%rdx\n"                                                                         \
    "sub $16, %%rdx\n"                                                                             \
    "jz 6f\n"                                                                                      \
    "5: mov -8(%[words], %%rdx), %%rax\n"                                                          \
    "mov %%rax, 8(%%rcx, %%rdx)\n"                                                                 \
    "sub $8, %%rdx\n"                                                                              \
    "jnz 5b\n"                                                                                     \
    "6:\n"

#elif defined(__aarch64__)

/* x9 is the write position in `check`, and the record's address after it. */
#define RSEQ_WRITE(check, stamp, copy, ...)                                                        \
    __asm__ goto(RSEQ_DESCRIPTOR                                                                   \
        "adrp x9, 3b\n"                                                                            \
        "add x9, x9, :lo12:3b\n"                                                                   \
        "str x9, [%[area], #8]\n"                                                                  \
        "1: ldr w9, [%[area], #4]\n"                                                               \
        "cmp w9, %w[cpu]\n"                                                                        \
        "b.ne %l[failed]\n"                                                                        \
        "ldp x9, x11, [%[ring]]\n"                                                                 \
        check                                                                                      \
        "add x10, x9, %[size]\n"                                                                   \
        "cmp x10, x11\n"                                                                           \
        "b.hi %l[failed]\n"                                                                        \
        "ldp x11, x12, [%[view], #8]\n"                                                            \
        "and x9, x9, x12\n"                                                                        \
        "add x9, x9, x11\n"                                                                        \
        "str %[tag], [x9, #8]\n"                                                                   \
        copy                                                                                       \
        stamp                                                                                      \
        "stlr x10, [%[ring]]\n"                                                                    \
        "2: b 7f\n"                                                                                \
        ".inst 0xd428bc00\n" /* brk, which is glibc's signature */                                 \
        "4: b %l[failed]\n"                                                                        \
        "7:\n"                                                                                     \
        : : [area] "r"(area), [cpu] "r"(cpu), [view] "r"(view), [ring] "r"(view->ring),            \
            [tag] "r"(tag), __VA_ARGS__                                                            \
        : "x9", "x10", "x11", "x12", "memory", "cc" : failed)

#define RSEQ_SIZE(bytes) [size] "r"((uint64_t)(bytes))
#define RSEQ_STAMP_NOW "isb\nmrs x11, cntvct_el0\nstr x11, [x9]\n"
#define RSEQ_STAMP_GIVEN "ldr x11, [%[given]]\nstr x11, [x9]\n"
#define RSEQ_CHECK_UNMOVED "ldr x12, [%[given], #8]\ncmp x9, x12\nb.ne %l[failed]\n"
#define RSEQ_COPY_ONE "str %[value], [x9, #16]\n"
#define RSEQ_COPY_ALL                                                                              \
    "subs x12, %[size], #16\n"                                                                     \
    "b.eq 6f\n"                                                                                    \
    "5: sub x12, x12, #8\n"                                                                        \
    "ldr x11, [%[words], x12]\n"                                                                   \
    "add x12, x12, #16\n"                                                                          \
    "str x11, [x9, x12]\n"                                                                         \
    "subs x12, x12, #16\n"                                                                         \
    "b.ne 5b\n"                                                                                    \
    "6:\n"

#endif
/* clang-format on */

_Static_assert(offsetof(struct shm_ring_view, data) == 8 &&
                   offsetof(struct shm_ring_view, mask) == 16,
               "the sequences rely on it");

/* The tag says how many words there are. Where that is a constant 0 or 1, there is no loop. */
static inline __attribute__((always_inline)) bool rseq_write(struct rseq_area *area, uint32_t cpu,
                                                             const struct shm_ring_view *view,
                                                             uint64_t tag, const uint64_t *words,
                                                             unsigned count)
{
    if (__builtin_constant_p(count) && count == 0)
        RSEQ_WRITE("", RSEQ_STAMP_NOW, "", RSEQ_SIZE(SHM_RECORD_HEADER_SIZE));
    else if (__builtin_constant_p(count) && count == 1)
        RSEQ_WRITE("", RSEQ_STAMP_NOW, RSEQ_COPY_ONE,
                   RSEQ_SIZE(SHM_RECORD_HEADER_SIZE + 8), [value] "r"(words[0]));
    else
        RSEQ_WRITE("", RSEQ_STAMP_NOW, RSEQ_COPY_ALL,
                   RSEQ_SIZE(SHM_RECORD_HEADER_SIZE + 8 * count), [words] "r"(words));
    return true;
failed:
    return false;
}

/* For a clock that needs a call. `given` is the time, and the write position from before it was
 * read: if that has not moved, no later record is ahead of this one. */
static inline bool rseq_write_stamped(struct rseq_area *area, uint32_t cpu,
                                      const struct shm_ring_view *view, uint64_t tag,
                                      const uint64_t *words, const uint64_t given[2])
{
    RSEQ_WRITE(RSEQ_CHECK_UNMOVED, RSEQ_STAMP_GIVEN, RSEQ_COPY_ALL,
               RSEQ_SIZE(SHM_RECORD_HEADER_SIZE + 8 * SHM_TAG_WORDS(tag)), [words] "r"(words),
               [given] "r"(given));
    return true;
failed:
    return false;
}

#endif
