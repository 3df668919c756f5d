/* Keeps signal handlers out of a thread for a moment. */
#ifndef LIBPRODUCER_SIGNALS_H
#define LIBPRODUCER_SIGNALS_H

#include <signal.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Unlike pthread_sigmask(), also holds off cancellation. Returns the mask to restore. */
uint64_t signals_block(void);
void signals_restore(uint64_t mask);

#pragma GCC visibility pop
#endif
