/*
 * The thread's rseq area. The kernel allows one for each thread. It is glibc's if glibc has
 * registered one, else the program's, and else our own, which we give up when the program asks for
 * its place. Safe in a signal handler.
 */
#ifndef LIBPRODUCER_AREA_H
#define LIBPRODUCER_AREA_H

#include "libproducer/rseq.h"

/* syscall.c calls these two, also from adapters. The first stands in for the system call, and the
 * second says that the program's calls will come there. */
__attribute__((visibility("default"))) long
corering_rseq(long number, struct rseq_area *area, uint32_t size, int flags, uint32_t signature);
__attribute__((visibility("default"))) void corering_sees_rseq(void);

#pragma GCC visibility push(hidden)

/* Registers our own if need be. NULL if there is none to be had. */
struct rseq_area *area_of_thread(void);

/* Call it in the child of a fork. */
void area_follow_fork(void);

#pragma GCC visibility pop
#endif
