/*
 * Follows a thread from call to call, and from stack to stack. A fiber is a track for as long as it
 * has open calls. Everything here keeps errno, and is safe in a signal handler.
 */
#ifndef ADAPTERS_FUNCTIONS_FRAMES_H
#define ADAPTERS_FUNCTIONS_FRAMES_H

#include <ucontext.h>

#include "libproducer/adapters/functions/stack.h"

/* The stack that the thread was last seen on, or one that fails both quick tests. */
extern THREAD_LOCAL struct stack *volatile frames_quick __attribute__((visibility("hidden")));

/* For a call that is plainly inside the last one. Returns false for any other. */
static inline __attribute__((always_inline)) bool frames_push_quickly(struct frame frame)
{
    volatile struct stack *stack = frames_quick;
    size_t depth = stack->depth;
    struct frame *top = &stack->frames[depth];
    uintptr_t drop = top->sp - frame.sp;

    if (__builtin_expect(drop > STACK_NEAR || (!drop && top->caller != frame.caller) ||
                             depth + 1 >= stack->capacity,
                         0))
        return false;
    top[1] = frame;
    atomic_signal_fence(memory_order_seq_cst);
    stack->depth = depth + 1;
    atomic_signal_fence(memory_order_seq_cst);
    /* A signal handler may have used the place before it was ours. */
    top = &stack->frames[depth + 1];
    if (__builtin_expect(top->sp != frame.sp, 0))
        *top = frame;
    return true;
}

/* For the return from the last call. Returns the name of its span, or NULL for any other case. */
static inline __attribute__((always_inline)) cr_name frames_pop_quickly(const void *function,
                                                                        uintptr_t sp)
{
    volatile struct stack *stack = frames_quick;
    size_t depth = stack->depth;
    const struct frame *top = &stack->frames[depth];
    cr_name name = top->name;

    if (__builtin_expect(top->function != function || depth == 1 ||
                             sp - top->sp + STACK_NEAR > 2 * (uintptr_t)STACK_NEAR,
                         0))
        return NULL;
    atomic_signal_fence(memory_order_seq_cst);
    stack->depth = depth - 1;
    return name;
}

/* Every other case. The first leaves the begin to the caller, and returns whether one is due. */
bool frames_push(const struct frame *frame);
void frames_return(const void *function, uintptr_t sp);

/* An exception lands at `sp`. `is_left`, which may be NULL, judges the calls that were inlined
 * there, by their site. */
void frames_land(uintptr_t sp, bool (*is_left)(const void *site, const void *context),
                 const void *context);

/* The thread is about to go to `target`, or to `sp`. `departure` is the stack pointer that it
 * saves, or 0. */
void frames_switch(const ucontext_t *target, uintptr_t departure);
void frames_go_to(uintptr_t sp, uintptr_t departure);

#endif
