/* Starts a thread beside the collector's main one. */
#ifndef COLLECTORD_SEGMENT_THREAD_H
#define COLLECTORD_SEGMENT_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* It has all signals blocked, since they have to wake the main thread. */
bool thread_start(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *context);

#endif
