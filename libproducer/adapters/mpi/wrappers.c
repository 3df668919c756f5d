/* One wrapper for each row of calls.def. */
#include "backend.h"
#include "collectives.h"
#include "completion.h"
#include "files.h"
#include "messages.h"
#include "windows.h"
#include "world.h"

#define TYPED(name) TYPE_##name name

/* The declaration holds each row to the signature in mpi.h. The cleanup is for an exception or
 * a cancellation, which an error handler may send through here. */
#define ROW(symbol, name, activity, parameters, before, after)                                     \
    EXPORTED __typeof__(PMPI_##symbol) WRAPPER(symbol);                                            \
    int WRAPPER(symbol)(EACH(TYPED, parameters))                                                   \
    {                                                                                              \
        static cr_name _Atomic known;                                                              \
        __typeof__(PMPI_##symbol) *real = corering_mpi_thread.real;                                \
        struct call state __attribute__((cleanup(call_unwind))), *call = &state;                   \
        volatile int *const error_number = call_errno();                                           \
        int errno_before = *error_number;                                                          \
                                                                                                   \
        call_start(call, &known, "MPI_" #name, CR_##activity);                                     \
        before;                                                                                    \
        *error_number = errno_before;                                                              \
        int error = real(UNWRAP parameters), errno_after = *error_number;                          \
        after;                                                                                     \
        call_finish(call, error);                                                                  \
        *error_number = errno_after;                                                               \
        return error;                                                                              \
    }
#define WIDE_ROW ROW
#include "table.h"
