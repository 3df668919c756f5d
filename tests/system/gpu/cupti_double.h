/* What the double of libcupti offers in place of a driver and a device. */
#ifndef TESTS_CUPTI_DOUBLE_H
#define TESTS_CUPTI_DOUBLE_H

#include <cupti.h>

/* The newest versions of the records, which a real CUPTI of this release writes. */
union record {
    CUpti_Activity any;
#if CUPTI_API_VERSION >= 130100
    CUpti_ActivityKernel11 kernel;
#elif CUPTI_API_VERSION >= 130000
    CUpti_ActivityKernel10 kernel;
#else
    CUpti_ActivityKernel9 kernel;
#endif
#if CUPTI_API_VERSION >= 26
    CUpti_ActivityMemcpy6 copy;
#else
    CUpti_ActivityMemcpy5 copy;
#endif
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 set;
};

/* As cuInit(), it loads the library that CUDA_INJECTION64_PATH names. */
void double_init(void);

/* The two ends of a call of the driver. The first returns the correlation id. */
uint32_t double_enter(CUpti_CallbackId id, const void *parameters);
void double_exit(CUpti_CallbackId id);

/* The clock that the client registered. */
uint64_t double_now(void);

/* The record counts as unfinished until `end`. */
void double_add(const union record *record, uint64_t end);

/* While it is set, a flush hands nothing over. With 2, a flush never returns. */
extern _Atomic int double_is_stuck;

#endif
