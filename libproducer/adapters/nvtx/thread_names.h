/* NVTX lets a thread name any other, but in a trace only a thread can name itself. */
#ifndef ADAPTERS_NVTX_THREAD_NAMES_H
#define ADAPTERS_NVTX_THREAD_NAMES_H

#include <stdint.h>

void thread_names_give(uint32_t id, const char *text);

/* Takes up the name that this thread has been given. Call it before each event. */
void thread_names_take(void);

#endif
