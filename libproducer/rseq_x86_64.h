/*
 * The parts of the sequences in rseq.h. After `find`, the ring is at (table, %r8) and the record at
 * %rcx. Every instruction counts, most of all in a loop that misses the cache, and so few registers
 * are used that the callers need save none. Stores ahead of rdtsc would cost a tenth more.
 */
#ifndef LIBPRODUCER_RSEQ_X86_64_H
#define LIBPRODUCER_RSEQ_X86_64_H

#define RSEQ_SIGNATURE 0x53053053

static inline char *rseq_thread_pointer(void)
{
    char *pointer;

    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* clang-format off */
#define RSEQ_WRITE(find, stamp, copy, ...)                                                         \
    __asm__ goto(RSEQ_DESCRIPTOR                                                                   \
        "lea 3b(%%rip), %%rax\n"                                                                   \
        "mov %%rax, 8(%[area])\n"                                                                  \
        "1:\n"                                                                                     \
        find                                                                                       \
        "prefetchw 1024(%%rcx)\n"                                                                  \
        stamp                                                                                      \
        "mov %[tag], 8(%%rcx)\n"                                                                   \
        copy                                                                                       \
        "addq %[size], (%[table], %%r8)\n"                                                         \
        "2:\n"                                                                                     \
        ".pushsection __rseq_failure, \"ax\"\n"                                                    \
        ".byte 0x0f, 0xb9, 0x3d\n" /* ud1, with glibc's signature as its operand */                \
        ".long 0x53053053\n"                                                                       \
        "4: jmp %l[failed]\n"                                                                      \
        ".popsection\n"                                                                            \
        : : [area] "r"(area), [tag] "r"(tag), __VA_ARGS__                                          \
        : "rax", "rcx", "rdx", "r8", "memory", "cc" : failed)

#define RSEQ_SIZE(bytes) [size] "re"((uint64_t)(bytes))

#define RSEQ_FIND_IN_TABLE(check)                                                                  \
    "movzwl 4(%[area]), %%eax\n"                                                                   \
    "mov %c[offsets](%[table], %%rax, 8), %%r8\n"                                                  \
    "mov (%[table], %%r8), %%rcx\n"                                                                \
    check                                                                                          \
    "and %c[masks](%[table], %%rax, 8), %%rcx\n"                                                   \
    "add %c[data](%[table], %%rax, 8), %%rcx\n"
#define RSEQ_IS_BEFORE_LIMIT                                                                       \
    "cmp 8(%[table], %%r8), %%rcx\n"                                                               \
    "jae %l[failed]\n"
#define RSEQ_ENDS_BY_LIMIT                                                                         \
    "mov %[size], %%rdx\n"                                                                         \
    "add %%rcx, %%rdx\n"                                                                           \
    "jc %l[failed]\n"                                                                              \
    "cmp 8(%[table], %%r8), %%rdx\n"                                                               \
    "ja %l[failed]\n"
#define RSEQ_FIND_PLACE                                                                            \
    "mov 4(%[area]), %%eax\n"                                                                      \
    "cmp (%[place]), %%rax\n"                                                                      \
    "jne %l[failed]\n"                                                                             \
    "mov 40(%[place]), %%rax\n"                                                                    \
    "mov (%%rax), %%rax\n"                                                                         \
    "cmp 48(%[place]), %%rax\n"                                                                    \
    "jne %l[failed]\n"                                                                             \
    "mov 8(%[place]), %%r8\n"                                                                      \
    "mov (%%r8), %%rcx\n"                                                                          \
    "cmp 16(%[place]), %%rcx\n"                                                                    \
    "jne %l[failed]\n"                                                                             \
    "mov 24(%[place]), %%rcx\n"

#define RSEQ_STAMP_NOW "rdtsc\nmov %%eax, (%%rcx)\nmov %%edx, 4(%%rcx)\n"
#define RSEQ_STAMP_GIVEN "mov 32(%[place]), %%rax\nmov %%rax, (%%rcx)\n"

#define RSEQ_COPY_ONE "mov %[value], 16(%%rcx)\n"
#define RSEQ_COPY_EACH(count)                                                                      \
    ".irp word, 0, 1, 2, 3, 4, 5\n"                                                                \
    ".if \\word < " #count "\n"                                                                    \
    "mov 8 * \\word(%[words]), %%rax\n"                                                            \
    "mov %%rax, 16 + 8 * \\word(%%rcx)\n"                                                          \
    ".endif\n"                                                                                     \
    ".endr\n"
#define RSEQ_COPY_ALL                                                                              \
    "mov %[size], %%rdx\n"                                                                         \
    "sub $16, %%rdx\n"                                                                             \
    "jz 6f\n"                                                                                      \
    "5: mov -8(%[words], %%rdx), %%rax\n"                                                          \
    "mov %%rax, 8(%%rcx, %%rdx)\n"                                                                 \
    "sub $8, %%rdx\n"                                                                              \
    "jnz 5b\n"                                                                                     \
    "6:\n"
/* clang-format on */

#endif
