#include "libproducer/papi/aside.h"

#include <stddef.h>
#include <sys/mman.h>

#include "libproducer/adapters/common/loader_error.h"

#define STACK_BYTES (1 << 20)

/* ThreadSanitizer's, which cannot see the lock that orders PAPI's calls. */
#define ANNOTATION __attribute__((weak, visibility("default"))) void
ANNOTATION AnnotateIgnoreWritesBegin(const char *file, int line);
ANNOTATION AnnotateIgnoreWritesEnd(const char *file, int line);
/* MemorySanitizer's, which cannot see what PAPI initializes. */
ANNOTATION __msan_scoped_disable_interceptor_checks(void);
ANNOTATION __msan_scoped_enable_interceptor_checks(void);

/* <fenv.h> would need libm. Setting aside also switches traps off. */
#ifdef __x86_64__
static void set_float_state_aside(struct aside *aside)
{
    enum { DEFAULT_MXCSR = 0x1f80 };

    aside->float_control = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(DEFAULT_MXCSR);
}

static void restore_float_state(const struct aside *aside)
{
    __builtin_ia32_ldmxcsr((unsigned)aside->float_control);
}
#else
static void set_float_state_aside(struct aside *aside)
{
    __asm__ volatile("mrs %0, fpcr\nmrs %1, fpsr\nmsr fpcr, xzr"
                     : "=r"(aside->float_control), "=r"(aside->float_status));
}

static void restore_float_state(const struct aside *aside)
{
    __asm__ volatile("msr fpcr, %0\nmsr fpsr, %1"
                     :
                     : "r"(aside->float_control), "r"(aside->float_status));
}
#endif

struct aside aside_begin(void)
{
    struct aside aside = {.loader_error = loader_error_set_aside()};

    set_float_state_aside(&aside);
    /* It covers reads too. */
    if (AnnotateIgnoreWritesBegin)
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    if (__msan_scoped_disable_interceptor_checks)
        __msan_scoped_disable_interceptor_checks();
    return aside;
}

void aside_end(struct aside aside)
{
    loader_error_put_back(aside.loader_error);
    restore_float_state(&aside);
    if (AnnotateIgnoreWritesEnd)
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    if (__msan_scoped_enable_interceptor_checks)
        __msan_scoped_enable_interceptor_checks();
}

/* Not swapcontext(), which adapters and sanitizers would take for the program's. */
void call_on_stack(void *context, void (*work)(void *), void *top)
    __attribute__((visibility("hidden")));

__asm__(".pushsection .text\n"
        ".type call_on_stack, %function\n"
        ".globl call_on_stack\n"
        ".hidden call_on_stack\n"
        ".balign 16\n"
        "call_on_stack:\n"
        ".cfi_startproc\n"
#ifdef __x86_64__
        "push %rbp; mov %rsp, %rbp\n"
        ".cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16\n"
        "mov %rdx, %rsp; call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
#else
        "stp x29, x30, [sp, #-16]!; mov x29, sp\n"
        ".cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
        "mov sp, x2; blr x1\n"
        "mov sp, x29; ldp x29, x30, [sp], #16\n"
        ".cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30\n"
#endif
        "ret\n"
        ".cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n"
        ".popsection\n");

bool aside_run(void (*work)(void *), void *context)
{
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED)
        return false;
    call_on_stack(context, work, stack + STACK_BYTES);
    munmap(stack, STACK_BYTES);
    return true;
}
