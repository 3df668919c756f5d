/* The traced calls that are open on one stack: a thread's own, a fiber's, or one for signals. */
#ifndef ADAPTERS_FUNCTIONS_STACK_H
#define ADAPTERS_FUNCTIONS_STACK_H

#include "libproducer/adapters/common/adapter.h"

/* Addresses this close are on one stack. It is less than a fiber's stack, and more than most
 * frames. */
#define STACK_NEAR 6144

struct frame {
    uintptr_t sp; /* The function's stack pointer as it entered. */
    const void *function;
    const void *caller; /* An inlined function has that of the function around it. */
    const void *site;   /* Where its code called the hook. */
    cr_name name;
};

enum stack_kind { STACK_OF_FIBER, STACK_OF_THREAD, STACK_FOR_SIGNALS };

/* Only the thread that has taken a stack touches it. None is ever unmapped. */
struct stack {
    struct frame *frames; /* From 1. frames[0] is all zeros. */
    size_t depth, capacity;
    enum stack_kind kind;
    _Atomic bool is_taken;
    uintptr_t low, high;  /* Its bounds, or zeros. */
    uintptr_t start;      /* Where it was first seen. */
    uintptr_t departure;  /* Where swapcontext() left it. */
    uintptr_t listed_low; /* It is listed from here up to its start. */
    const void *entry;    /* These two are from makecontext(). */
    const void *link;
    struct stack *next; /* A thread's spare stacks. For signals: the stack that was interrupted. */
    struct stack *for_signals;
    bool knows_bounds;
};

static inline struct frame *stack_top(const struct stack *stack)
{
    return &stack->frames[stack->depth];
}

static inline cr_track stack_track(const struct stack *stack)
{
    return (uintptr_t)stack;
}

#define FIBER_NAME NAME("fiber", CR_UNCLASSIFIED)

/* All of these are safe in a signal handler. They return NULL or false for want of memory. */
struct stack *stack_new(enum stack_kind kind);
bool stack_make_room(struct stack *stack);
bool stack_holds(const struct stack *stack, uintptr_t sp);

/* Call it once for a thread. Its bounds are narrow until stack_measure_own(). */
struct stack *stack_of_thread(void);
void stack_measure_own(struct stack *own);

/* Takes an empty stack for a fiber that starts at `sp`. One that was left there is given up. */
struct stack *stack_start_fiber(struct stack *own, uintptr_t sp);

/* Lets any thread find the fiber. */
void stack_put_down(struct stack *own, struct stack *fiber);

/* Takes the fiber that holds `sp`, if it has open calls and is not running. NULL otherwise. */
struct stack *stack_pick_up(uintptr_t sp);

#endif
