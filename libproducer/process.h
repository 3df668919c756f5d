/* This process's place in the session. Everything here is safe in a signal handler. */
#ifndef LIBPRODUCER_PROCESS_H
#define LIBPRODUCER_PROCESS_H

#include <signal.h>

#include "libproducer/rseq.h"

#pragma GCC visibility push(hidden)

/* Valid once process_attach() has said so. It stays mapped to the end, and across fork. */
extern struct shm_segment session;

/* The kernel zeroes this in a child, however the child was made. Its alignment suits 64 KiB pages.
 */
extern struct process {
    _Alignas(65536) struct rseq_table fast_path; /* All zeros sends every event to the slow path. */
    _Atomic uint32_t slot;                       /* 0 until it has one. */
    _Atomic uint32_t busy;
    _Atomic bool gates_are_own; /* No thread's gate is still open with a slot of the parent's. */
    _Atomic bool has_lent_slot; /* To a vfork child, whose tid stands for one of our threads. */
    _Atomic int32_t claims_until_roll_call;
    uint64_t id;
    _Atomic uint64_t ids_given;
    _Atomic bool populated[SHM_MAX_RINGS];
} process;

enum attachment { NOT_TRIED, UNTRACED, ATTACHED };

/* Tries once. NOT_TRIED means that it is too early to tell. */
enum attachment process_attach(void);

/* Takes a slot if this process has none, as after fork. False if there is none to be had. */
bool process_enter(void);

/* After a fork that ran no atfork handlers, the fast path stays shut until the thread that forked
 * has closed its gate and called this. */
void process_trust_gates(void);

/* What the kernel does at a fork, for kernels and emulators that do not. */
void process_forget_parent(void);

/* Keeps track of the pid namespace without /proc. Call it before a fork, and then in the child. */
void process_follow_namespace(bool parent_has_asked);

bool process_is_paused(void); /* By the program, or by `events.ranks`. */
void process_set_paused(bool paused);
void process_set_rank(int rank);
uint32_t process_job(void);
void process_set_job(uint32_t job);

/* One line on stderr. `parts` ends in NULL. */
void process_warn(const char *const *parts);

/* Unlike pthread_sigmask(), also holds off cancellation. Returns the mask to restore. */
uint64_t signals_block(void);
void signals_restore(uint64_t mask);

#pragma GCC visibility pop
#endif
