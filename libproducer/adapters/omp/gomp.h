/* What the wrappers of GCC's entry points know of the task that a thread is running. */
#ifndef ADAPTERS_OMP_GOMP_H
#define ADAPTERS_OMP_GOMP_H

#include <link.h>

#include "libproducer/adapters/omp/depend.h"
#include "libproducer/adapters/omp/record.h"
#include "libproducer/adapters/omp/runtime.h"

typedef void gomp_body(void *data);

/* A share of a region, or an explicit task. Outside both, a thread has one of its own. */
struct gomp_scope {
    const struct runtime *runtime;
    const struct link_map *object; /* That holds its code. */
    uint64_t region;
    cr_name workshare; /* The loop or sections that it is in. */
    struct depend_history *children;
};

struct gomp_scope *gomp_scope(void);

/* Returns the outer scope, for gomp_leave(). Nothing points into the stack, so a longjmp() out of a
 * region leaves nothing dangling. */
struct gomp_scope gomp_enter(struct gomp_scope scope);
void gomp_leave(struct gomp_scope outer);

/* Where the program made the call that this thread last passed on to a runtime with OMPT. Unless
 * the compiler makes that a tail call, the runtime knows only of the wrapper. */
extern THREAD_LOCAL const void *gomp_passed_call;

static inline bool gomp_passes_on(const struct runtime *runtime, const void *call)
{
    if (runtime->has_ompt)
        gomp_passed_call = call;
    return runtime->has_ompt;
}

/* The taskloop whose tasks this thread may be creating. LLVM 14 does not say where one is. */
extern THREAD_LOCAL cr_name gomp_taskloop_name;

/* True while this thread is in omp_test_lock(), which LLVM 14 reports as if it could wait. */
extern THREAD_LOCAL bool gomp_testing_lock;

#endif
