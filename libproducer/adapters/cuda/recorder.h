/* The buffers that CUPTI fills, and the thread that flushes them and records what they hold. */
#ifndef ADAPTERS_CUDA_RECORDER_H
#define ADAPTERS_CUDA_RECORDER_H

#include "libproducer/adapters/cuda/library.h"

/* Returns false without memory or a thread. */
bool recorder_start(void);

/* CUPTI's two callbacks. Neither waits. */
void CUPTIAPI recorder_lend(uint8_t **buffer, size_t *size, size_t *most_records);
void CUPTIAPI recorder_take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t valid_size);

/* Has the thread record all that is left, and waits a few seconds at most for that. It does nothing
 * in a child of the process that started the thread. Safe in a signal handler. */
void recorder_finish(void);

#endif
