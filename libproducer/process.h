/* This process's place in the session. Everything here is safe in a signal handler. */
#ifndef LIBPRODUCER_PROCESS_H
#define LIBPRODUCER_PROCESS_H

#include "libproducer/attachment.h"

#pragma GCC visibility push(hidden)

/* Takes the rank and the job from the environment, unless the program has set them. */
void process_ask_launcher(void);

/* For a change of attachment: before threads come to a new one, and as they leave an old one. */
void process_prepare(struct attachment *next);
void process_shut(struct attachment *old);

/* Unique to this process and instant, as good as. */
uint64_t process_scramble(uint64_t seed);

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

#pragma GCC visibility pop
#endif
