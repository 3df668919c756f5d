/* swapcontext() and setcontext(), which say where a thread goes before it is there. */
#include "libproducer/adapters/functions/frames.h"

USES_NEXT(swapcontext);

WRAPPER(int, setcontext, (const ucontext_t *target))
{
    frames_switch(target, 0);
    return NEXT(setcontext)(target);
}

static __attribute__((used)) void *before_swap(uintptr_t sp,
                                               const ucontext_t *target) __asm__("before_swap");
static void *before_swap(uintptr_t sp, const ucontext_t *target)
{
    frames_switch(target, sp);
    return adapter_next(&next_swapcontext);
}

/* The context that it saves may be resumed many times, so it can have no frame of ours in it. */
__asm__(".pushsection .text\n"
        ".globl swapcontext\n"
        ".type swapcontext, %function\n"
        ".balign 16\n"
        "swapcontext:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "endbr64\n"
        "sub $24, %rsp\n"
        ".cfi_adjust_cfa_offset 24\n"
        "mov %rdi, (%rsp)\n"
        "mov %rsi, 8(%rsp)\n"
        "lea 32(%rsp), %rdi\n"
        "call before_swap\n"
        "mov (%rsp), %rdi\n"
        "mov 8(%rsp), %rsi\n"
        "add $24, %rsp\n"
        ".cfi_adjust_cfa_offset -24\n"
        "jmp *%rax\n"
#elif defined(__aarch64__)
        "hint #34\n" /* bti c */
        "stp x29, x30, [sp, #-32]!\n"
        ".cfi_adjust_cfa_offset 32\n"
        ".cfi_rel_offset x30, 8\n"
        "stp x0, x1, [sp, #16]\n"
        "add x0, sp, #32\n"
        "bl before_swap\n"
        "mov x16, x0\n"
        "ldp x0, x1, [sp, #16]\n"
        "ldp x29, x30, [sp], #32\n"
        ".cfi_adjust_cfa_offset -32\n"
        ".cfi_restore x30\n"
        "br x16\n"
#endif
        ".cfi_endproc\n"
        ".size swapcontext, . - swapcontext\n"
        ".popsection\n");
