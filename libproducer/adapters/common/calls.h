/*
 * The wrapped calls that a thread is inside. An exception, a cancellation or a longjmp() may leave
 * one without a return. It is then abandoned, at that moment, which ends its span.
 */
#ifndef ADAPTERS_COMMON_CALLS_H
#define ADAPTERS_COMMON_CALLS_H

#include "libproducer/adapters/common/adapter.h"

/* Only signal handlers and callbacks nest them. Deeper ones are counted, but never abandoned. */
#define CALLS_KEPT 6

struct open_call {
    uintptr_t frame;
    void (*abandon)(const struct open_call *call);
    const void *subject; /* This and the next are for abandon(). */
    int number;
    unsigned busy;
};

/* Shared by all adapters. Not on the stack, where a jump that we miss would leave it dangling. */
extern EXPORT THREAD_LOCAL struct open_calls {
    volatile unsigned depth;
    struct open_call kept[CALLS_KEPT];
} corering_adapter_calls;

/* Returns the depth to give to calls_close(). */
static inline __attribute__((always_inline)) unsigned
calls_open(void (*abandon)(const struct open_call *call), const void *subject, int number)
{
    struct open_calls *calls = &corering_adapter_calls;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    unsigned depth = calls->depth;

    if (depth >= CALLS_KEPT) {
        calls->depth = depth + 1;
        return depth;
    }

    volatile struct open_call *call = &calls->kept[depth];

    /* Again if a signal handler used the place before it was ours. */
    do {
        call->frame = frame;
        call->abandon = abandon;
        call->subject = subject;
        call->number = number;
        call->busy = corering_adapter_busy;
        calls->depth = depth + 1;
    } while (call->frame != frame);
    return depth;
}

static inline void calls_drop(unsigned depth)
{
    /* Fibers that switch inside calls close them in any order. */
    if (depth < corering_adapter_calls.depth)
        corering_adapter_calls.depth = depth;
}

/* In the function that called calls_open(), whose personality routine becomes ours. Unlike a
 * cleanup attribute, that loads no unwinder into a program that may later bring its own. */
static inline __attribute__((always_inline)) void calls_close(unsigned depth)
{
    __asm__ volatile(".cfi_personality 0x1b, calls_unwind"); /* 4 bytes, relative to itself. */
    calls_drop(depth);
}

/* Abandons the calls at this depth and deeper, innermost first. */
void calls_abandon_from(unsigned depth);

#endif
