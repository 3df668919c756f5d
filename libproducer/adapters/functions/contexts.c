/* The library calls that switch stacks, which say where a thread goes before it is there. */
#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/common/needed.h"
#include "libproducer/adapters/functions/frames.h"

/* clang-format off */
#if defined(__x86_64__)
#define DETOUR(before)                                                                             \
    "endbr64\n"                                                                                    \
    "sub $24, %rsp\n"                                                                              \
    ".cfi_adjust_cfa_offset 24\n"                                                                  \
    "mov %rdi, (%rsp); mov %rsi, 8(%rsp); mov %rdx, 16(%rsp)\n"                                    \
    "lea 32(%rsp), %rdx; mov 24(%rsp), %rcx\n"                                                     \
    "call " before "\n"                                                                            \
    "mov (%rsp), %rdi; mov 8(%rsp), %rsi; mov 16(%rsp), %rdx\n"                                    \
    "add $24, %rsp\n"                                                                              \
    ".cfi_adjust_cfa_offset -24\n"                                                                 \
    "jmp *%rax\n"
#elif defined(__aarch64__)
#define DETOUR(before)                                                                             \
    "hint #34\n" /* bti c */                                                                       \
    "stp x29, x30, [sp, #-48]!\n"                                                                  \
    ".cfi_adjust_cfa_offset 48\n"                                                                  \
    ".cfi_rel_offset x30, 8\n"                                                                     \
    "stp x0, x1, [sp, #16]; str x2, [sp, #32]\n"                                                   \
    "add x2, sp, #48; mov x3, x30\n"                                                               \
    "bl " before "\n"                                                                              \
    "mov x16, x0\n"                                                                                \
    "ldp x0, x1, [sp, #16]; ldr x2, [sp, #32]\n"                                                   \
    "ldp x29, x30, [sp], #48\n"                                                                    \
    ".cfi_adjust_cfa_offset -48\n"                                                                 \
    ".cfi_restore x30\n"                                                                           \
    "br x16\n"
#endif

/*
 * A saved context may be resumed many times, so it can have no frame of ours in it. The body that
 * follows is given the first two arguments, and the caller's stack pointer and address. It returns
 * the function to jump to.
 */
#define SWITCH(symbol)                                                                             \
    USES_NEXT(symbol);                                                                             \
    __asm__(".pushsection .text\n"                                                                 \
            ".globl " #symbol "\n"                                                                 \
            ".type " #symbol ", %function\n"                                                       \
            ".balign 16\n"                                                                         \
            #symbol ":\n"                                                                          \
            ".cfi_startproc\n"                                                                     \
            DETOUR("before_" #symbol)                                                              \
            ".cfi_endproc\n"                                                                       \
            ".size " #symbol ", . - " #symbol "\n"                                                 \
            ".popsection\n");                                                                      \
    __attribute__((used)) void *before_##symbol(void *, void *, uintptr_t, const void *);          \
    void *before_##symbol(void *first, void *second, uintptr_t sp, const void *caller)
/* clang-format on */

WRAPPER(int, setcontext, (const ucontext_t *target))
{
    frames_switch(target, 0);
    return NEXT(setcontext)(target);
}

SWITCH(swapcontext)
{
    (void)first, (void)caller;
    frames_switch(second, sp);
    return adapter_next(&next_swapcontext);
}

/* Boost.Context may have come with dlopen(), out of the reach of NEXT(). */
static void *in_boost(const struct adapter_next *next, const void *caller)
{
    static THREAD_LOCAL struct {
        const struct link_map *user, *library;
        unsigned generation;
    } last;

    if (next->function)
        return next->function;

    const struct link_map *user = loaded_holding(caller);

    if (!last.library || last.user != user || last.generation != code_generation) {
        last.user = user;
        last.generation = code_generation;
        last.library = needed_by(user, next->symbol) ?: needed_anywhere(next->symbol, NULL);
    }
    return loaded_address(last.library, next->symbol, NULL);
}

/* Its contexts are the stack pointers at which they were left. */
SWITCH(jump_fcontext)
{
    (void)second;
    frames_go_to((uintptr_t)first, sp);
    return in_boost(&next_jump_fcontext, caller);
}

SWITCH(ontop_fcontext)
{
    (void)second;
    frames_go_to((uintptr_t)first, sp);
    return in_boost(&next_ontop_fcontext, caller);
}
