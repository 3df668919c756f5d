/* A lock that gives up, and that sanitizers and adapters do not take for the program's. */
#ifndef LIBPRODUCER_LOCK_H
#define LIBPRODUCER_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* A word of 0 is free. Both may change errno, and are safe in a signal handler. */
bool lock_take(_Atomic uint32_t *word, unsigned timeout_s);
void lock_drop(_Atomic uint32_t *word);

#pragma GCC visibility pop
#endif
