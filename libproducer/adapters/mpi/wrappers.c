/* One wrapper for each row of calls.def. */
#include "backend.h"
#include "collectives.h"
#include "completion.h"
#include "messages.h"
#include "windows.h"
#include "world.h"

#define TYPED(name) TYPE_##name name

/* The declaration holds each row to the signature in mpi.h. The cleanup ends the span even if an
 * error handler throws. */
#define ROW(symbol, name, activity, parameters, before, after)                                     \
    EXPORTED __typeof__(PMPI_##symbol) WRAPPER(symbol);                                            \
    int WRAPPER(symbol)(EACH(TYPED, parameters))                                                   \
    {                                                                                              \
        static cr_name _Atomic known;                                                              \
        __typeof__(PMPI_##symbol) *real = corering_mpi_thread.real;                                \
        struct call state __attribute__((cleanup(call_finish))), *call = &state;                   \
                                                                                                   \
        call_start(call, &known, "MPI_" #name, CR_##activity);                                     \
        before;                                                                                    \
        int error = real(UNWRAP parameters);                                                       \
        after;                                                                                     \
        return error;                                                                              \
    }
#define WIDE_ROW ROW
#include "table.h"
