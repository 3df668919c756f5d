/* The host's side: spans for the driver's calls that launch work or wait for it. The runtime and
 * the libraries make these calls too. */
#ifndef ADAPTERS_CUDA_CALLS_H
#define ADAPTERS_CUDA_CALLS_H

#include "libproducer/adapters/cuda/library.h"

/* The subscriber's callback. */
void CUPTIAPI driver_calls_take(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                const void *data);

CUptiResult driver_calls_enable(CUpti_SubscriberHandle subscriber);

#endif
