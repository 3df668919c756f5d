/*
 * Finds the OpenMP runtime that a call would have reached without the adapter. It may have come in
 * with dlopen(), out of reach of RTLD_NEXT, and a process may hold several: Python packages often
 * bring their own.
 */
#ifndef ADAPTERS_OMP_RUNTIME_H
#define ADAPTERS_OMP_RUNTIME_H

#include "libproducer/adapters/common/adapter.h"

#define RUNTIME_MAX_FUNCTIONS 128

struct runtime {
    bool has_ompt; /* Then it reports by itself, and calls are only passed on. */
    void *functions[RUNTIME_MAX_FUNCTIONS];
};

extern const char *const __start_omp_functions[] __attribute__((visibility("hidden")));

/* Declares that REAL(runtime, symbol) is wanted. */
#define RUNTIME_USES(symbol)                                                                       \
    static const char *const entry_##symbol __attribute__((section("omp_functions"), used)) =      \
        #symbol
#define RUNTIME_FUNCTION(runtime, symbol)                                                          \
    ((runtime)->functions[((uintptr_t)&entry_##symbol - (uintptr_t)__start_omp_functions) /        \
                          sizeof(char *)])
#define REAL(runtime, symbol) ((__typeof__(&wrap_##symbol))RUNTIME_FUNCTION(runtime, symbol))

#define OMP_WRAPPER(result, symbol, parameters)                                                    \
    RUNTIME_USES(symbol);                                                                          \
    DEFINE_AS(result, symbol, parameters)

/* The runtime of the object that holds `code`. Never NULL, but its functions are if there is none.
 */
const struct runtime *runtime_for(const void *code);

#endif
