/* Finds CUPTI at run time, so that the adapter works with the release that the program has. */
#ifndef ADAPTERS_CUDA_LIBRARY_H
#define ADAPTERS_CUDA_LIBRARY_H

#include <cupti.h>

#include "libproducer/adapters/common/adapter.h"

/* clang-format off */
#define CUPTI_FUNCTIONS(each) \
    each(GetVersion) each(GetResultString) each(Subscribe) each(Unsubscribe) each(EnableCallback) \
    each(GetCallbackName) each(GetDeviceId) each(GetStreamIdEx) each(ActivityRegisterCallbacks) \
    each(ActivityRegisterTimestampCallback) each(ActivityEnable) each(ActivityDisable) \
    each(ActivityFlushAll) each(ActivityGetNextRecord) each(ActivityGetNumDroppedRecords)
/* clang-format on */
#define CUPTI_MEMBER(name) __typeof__(cupti##name) *(name);

extern struct cupti {
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
} cupti;

/* Fills `cupti`, or else says why not. */
bool library_open(void);

/* The function of CUPTI that the code at `caller` would have got without us, or NULL. */
void *library_function(const char *symbol, const void *caller);

/* Tells the user, on stderr and in the trace. */
__attribute__((format(printf, 1, 2))) void library_say(const char *format, ...);

#endif
