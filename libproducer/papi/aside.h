/*
 * Brackets PAPI's setting up and closing, which compute with floating point, call the dynamic
 * loader, and share memory between threads. The program must notice none of it.
 */
#ifndef LIBPRODUCER_PAPI_ASIDE_H
#define LIBPRODUCER_PAPI_ASIDE_H

#include <stdbool.h>
#include <stdint.h>

struct aside {
    uint64_t float_control, float_status;
    void *loader_error;
};

struct aside aside_begin(void);
void aside_end(struct aside aside);

/* Runs `work` on a stack of its own, since PAPI needs more than a small thread has. Block signals
 * first. Returns false if there is no memory for the stack. */
bool aside_run(void (*work)(void *), void *context);

#endif
