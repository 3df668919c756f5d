/* Abandons the wrapped calls that a longjmp() leaves, as out of a signal handler. */
#include "libproducer/adapters/common/jumps.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/adapters/common/calls.h"

/* glibc keeps the stack pointer XORed with a secret of the process. */
static uintptr_t masked_stack_pointer(const struct __jmp_buf_tag *buffer)
{
#if defined(__x86_64__)
#define READ_STACK_POINTER "mov %%rsp, %0"
    uintptr_t rotated = buffer->__jmpbuf[6];

    return rotated >> 17 | rotated << 47;
#elif defined(__aarch64__)
#define READ_STACK_POINTER "mov %0, sp"
    return buffer->__jmpbuf[13];
#endif
}

/* A buffer that is filled here gives the secret away. */
static __attribute__((noinline)) uintptr_t stack_pointer_in(const struct __jmp_buf_tag *buffer)
{
    jmp_buf sample;
    uintptr_t here;

    _setjmp(sample);
    __asm__ volatile(READ_STACK_POINTER : "=r"(here));
    return masked_stack_pointer(buffer) ^ masked_stack_pointer(sample) ^ here;
}

static bool is_on(const stack_t *stack, uintptr_t address)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* The stack for signals may lie above or below the thread's, but is always entered from it. */
static bool is_left(uintptr_t frame, uintptr_t target, const stack_t *for_signals)
{
    if (is_on(for_signals, frame) != is_on(for_signals, target))
        return is_on(for_signals, frame);
    return frame < target;
}

static void abandon_calls(const struct __jmp_buf_tag *buffer)
{
    const struct open_calls *calls = &corering_adapter_calls;
    uintptr_t target = stack_pointer_in(buffer);
    stack_t for_signals = {0};
    int error = errno;

    syscall(SYS_sigaltstack, NULL, &for_signals);
    for (unsigned depth = MIN(calls->depth, CALLS_KEPT); depth--;) {
        if (!is_left(calls->kept[depth].frame, target, &for_signals))
            continue;
        if (corering_adapter_return_to)
            corering_adapter_return_to(calls->kept[depth].frame);
        calls_abandon_from(depth);
    }
    errno = error;
}

#define JUMP(symbol)                                                                               \
    WRAPPER(void, symbol, (struct __jmp_buf_tag * buffer, int value))                              \
    {                                                                                              \
        if (corering_adapter_calls.depth)                                                          \
            abandon_calls(buffer);                                                                 \
        if (adapter_jump)                                                                          \
            adapter_jump(stack_pointer_in(buffer));                                                \
        NEXT(symbol)(buffer, value);                                                               \
    }

/* clang-format off */
JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
/* clang-format on */
