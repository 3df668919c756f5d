/*
 * Writing without rseq: the thread claims a spare ring for one record. tests/model/claims.pml has
 * the protocol. Everything here is safe in a signal handler.
 */
#ifndef LIBPRODUCER_SPARE_H
#define LIBPRODUCER_SPARE_H

#include "shm-layout/segment.h"

#pragma GCC visibility push(hidden)

/* One try at the thread's last ring, with no system call. It keeps errno. */
bool spare_write_quickly(uint64_t tag, const uint64_t *words);

/* They return as ring_try_write() does. The first makes no system call while rings are to be had.
 * The second always does, since it blocks signals. */
const struct shm_ring_view *spare_write(uint64_t tag, const uint64_t *words);
const struct shm_ring_view *spare_write_undisturbed(uint64_t tag, const uint64_t *words);

/* A signal handler may fork, or end the thread, in the middle of a record. */
void spare_prepare_fork(void);
void spare_abandon(void);

/* Whether the caller has interrupted a record. */
bool spare_is_writing(void);

/* For a thread that moves to another segment, whose clock may be another too. */
void spare_forget(void);

#pragma GCC visibility pop
#endif
