/* The span of one call, which ends with its error if it has one. */
#ifndef ADAPTERS_PTHREAD_SPAN_H
#define ADAPTERS_PTHREAD_SPAN_H

#include <errno.h>
#include <threads.h>

#include "libproducer/adapters/common/calls.h"

static inline void end_span(cr_name name, int error)
{
    if (error)
        EMIT(END, name, "error:int", {.i = error});
    else
        cr_end(name);
}

static inline void abandon_span(const struct open_call *call)
{
    end_span(call->subject, ECANCELED);
}

/* Gives the `result` of `function_call`, from which `error` is worked out. */
#define SPAN(name, begin, function_call, error)                                                    \
    ({                                                                                             \
        unsigned depth = calls_open(abandon_span, name, 0);                                        \
        int result = (begin, function_call);                                                       \
                                                                                                   \
        end_span(name, error);                                                                     \
        calls_close(depth);                                                                        \
        result;                                                                                    \
    })

static inline int error_of_c11(int result)
{
    switch (result) {
    case thrd_success:
        return 0;
    case thrd_busy:
        return EBUSY;
    case thrd_nomem:
        return ENOMEM;
    case thrd_timedout:
        return ETIMEDOUT;
    default:
        return -1; /* C11 does not say which. */
    }
}

#endif
