/* The parts of the sequences in rseq.h. After `find`, the ring is at x13, the record at x9, and the
 * position after it is x10. */
#ifndef LIBPRODUCER_RSEQ_AARCH64_H
#define LIBPRODUCER_RSEQ_AARCH64_H

#define RSEQ_SIGNATURE 0xd428bc00

static inline char *rseq_thread_pointer(void)
{
    char *pointer;

    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* clang-format off */
#define RSEQ_WRITE(find, stamp, copy, ...)                                                         \
    __asm__ goto(RSEQ_DESCRIPTOR                                                                   \
        "adrp x9, 3b\n"                                                                            \
        "add x9, x9, :lo12:3b\n"                                                                   \
        "str x9, [%[area], #8]\n"                                                                  \
        "1:\n"                                                                                     \
        find                                                                                       \
        "str %[tag], [x9, #8]\n"                                                                   \
        copy                                                                                       \
        stamp                                                                                      \
        "stlr x10, [x13]\n"                                                                        \
        "2: b 7f\n"                                                                                \
        ".inst 0xd428bc00\n" /* brk, which is glibc's signature */                                 \
        "4: b %l[failed]\n"                                                                        \
        "7:\n"                                                                                     \
        : : [area] "r"(area), [tag] "r"(tag), __VA_ARGS__                                          \
        : "x9", "x10", "x11", "x12", "x13", "memory", "cc" : failed)

#define RSEQ_SIZE(bytes) [size] "r"((uint64_t)(bytes))

/* The table's fields lie beyond the reach of one instruction's offset. */
#define RSEQ_LOAD(to, field)                                                                       \
    "add " to ", x12, #%c[" field "] >> 12, lsl #12\n"                                             \
    "ldr " to ", [" to ", #%c[" field "] & 4095]\n"

/* [table] The acquiring load pairs with open_fast_path() in process.c. */
#define RSEQ_FIND_IN_TABLE(check)                                                                  \
    "ldrh w12, [%[area], #4]\n"                                                                    \
    "add x12, %[table], x12, lsl #3\n"                                                             \
    "add x13, x12, #%c[offsets] >> 12, lsl #12\n"                                                  \
    "add x13, x13, #%c[offsets] & 4095\n"                                                          \
    "ldar x13, [x13]\n"                                                                            \
    "add x13, x13, %[table]\n"                                                                     \
    "ldp x9, x11, [x13]\n"                                                                         \
    "adds x10, x9, %[size]\n"                                                                      \
    check                                                                                          \
    RSEQ_LOAD("x11", "masks")                                                                      \
    "and x9, x9, x11\n"                                                                            \
    RSEQ_LOAD("x11", "data")                                                                       \
    "add x9, x9, x11\n"
#define RSEQ_IS_BEFORE_LIMIT "cmp x9, x11\nb.hs %l[failed]\n"
#define RSEQ_ENDS_BY_LIMIT "b.cs %l[failed]\ncmp x10, x11\nb.hi %l[failed]\n"
#define RSEQ_FIND_PLACE                                                                            \
    "ldr w12, [%[area], #4]\n"                                                                     \
    "ldp x11, x13, [%[place]]\n"                                                                   \
    "cmp x11, x12\n"                                                                               \
    "b.ne %l[failed]\n"                                                                            \
    "ldp x11, x12, [%[place], #40]\n"                                                              \
    "ldr x11, [x11]\n"                                                                             \
    "cmp x11, x12\n"                                                                               \
    "b.ne %l[failed]\n"                                                                            \
    "ldr x10, [x13]\n"                                                                             \
    "ldp x11, x9, [%[place], #16]\n"                                                               \
    "cmp x10, x11\n"                                                                               \
    "b.ne %l[failed]\n"                                                                            \
    "add x10, x10, %[size]\n"

#define RSEQ_STAMP_NOW "isb\nmrs x11, cntvct_el0\nstr x11, [x9]\n"
#define RSEQ_STAMP_GIVEN "ldr x11, [%[place], #32]\nstr x11, [x9]\n"

#define RSEQ_COPY_ONE "str %[value], [x9, #16]\n"
#define RSEQ_COPY_EACH(count) RSEQ_COPY_ALL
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
/* clang-format on */

#endif
