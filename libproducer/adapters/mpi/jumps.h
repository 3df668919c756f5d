/*
 * Handlers that glibc runs when longjmp() leaves the frame of their buffer. Its own calls to add
 * and remove one would be a third of an empty poll's cost, so these work on its list directly.
 */
#ifndef MPI_ADAPTER_JUMPS_H
#define MPI_ADAPTER_JUMPS_H

#include "backend.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

typedef struct _pthread_cleanup_buffer jump_handler;

/* From corering_mpi_thread to the head of the list. It is the same in every thread. */
extern uintptr_t jumps_distance __attribute__((visibility("hidden")));

static inline jump_handler **jumps_newest(void)
{
    return (jump_handler **)((uintptr_t)&corering_mpi_thread + jumps_distance);
}

static inline void jumps_add(jump_handler *handler, void (*run)(void *), void *argument)
{
    jump_handler **newest = jumps_newest();

    handler->__routine = run;
    handler->__arg = argument;
    handler->__prev = *newest;
    /* A signal handler may jump at any moment. */
    atomic_signal_fence(memory_order_seq_cst);
    *newest = handler;
}

/* It need not be the newest: user-level threads may switch inside a call. */
static inline void jumps_remove(const jump_handler *handler)
{
    jump_handler **link = jumps_newest();

    while (__builtin_expect(*link != handler, 0)) {
        if (!*link)
            return;
        link = &(*link)->__prev;
    }
    *link = handler->__prev;
}

#endif
