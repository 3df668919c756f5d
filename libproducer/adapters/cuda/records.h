/* Turns CUPTI's activity records into intervals. It calls nothing of CUPTI. For one thread. */
#ifndef ADAPTERS_CUDA_RECORDS_H
#define ADAPTERS_CUDA_RECORDS_H

#include <cupti.h>
#include <stdbool.h>

/* Returns false for work that has no times, and so is lost. Other kinds of record are ignored. */
bool records_take(const CUpti_Activity *record);

/* Forgets by how much the devices' clocks were found to be behind. */
void records_start_batch(void);

#endif
