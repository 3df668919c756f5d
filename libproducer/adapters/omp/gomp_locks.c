/* GCC's entry points for critical sections, and the lock calls of C and Fortran. */
#include "libproducer/adapters/omp/gomp.h"

THREAD_LOCAL bool gomp_testing_lock;

static const char unnamed_critical;

/* A library may test for these by a weak reference, and find ours where there is no runtime. */
#define LOCK_CALLS(set, unset, type, lock, parameters, arguments)                                  \
    OMP_WRAPPER(void, set, parameters)                                                             \
    {                                                                                              \
        const struct runtime *runtime = runtime_for(CALLER);                                       \
                                                                                                   \
        if (!REAL(runtime, set))                                                                   \
            return;                                                                                \
        if (gomp_passes_on(runtime, CALLER))                                                       \
            return REAL(runtime, set)(LIST arguments);                                             \
                                                                                                   \
        cr_name wait = record_lock_request(type, lock, CALLER);                                    \
                                                                                                   \
        REAL(runtime, set)(LIST arguments);                                                        \
        record_lock_acquired(type, lock, wait);                                                    \
    }                                                                                              \
    OMP_WRAPPER(void, unset, parameters)                                                           \
    {                                                                                              \
        const struct runtime *runtime = runtime_for(CALLER);                                       \
                                                                                                   \
        if (!runtime->has_ompt)                                                                    \
            record_lock_release(type, lock);                                                       \
        if (REAL(runtime, unset))                                                                  \
            REAL(runtime, unset)(LIST arguments);                                                  \
    }

static int test_lock(int (*test)(void *), enum lock_type type, void *lock)
{
    gomp_testing_lock = true;

    int result = test ? test(lock) : 1;

    gomp_testing_lock = false;
    if (result)
        record_lock_taken(type, lock);
    return result;
}

#define LOCKS(noun, type)                                                                          \
    LOCK_CALLS(omp_set_##noun, omp_unset_##noun, type, lock, (void *lock), (lock))                 \
    OMP_WRAPPER(int, omp_test_##noun, (void *lock))                                                \
    {                                                                                              \
        return test_lock(REAL(runtime_for(CALLER), omp_test_##noun), type, lock);                  \
    }

/* clang-format off */
LOCK_CALLS(GOMP_critical_start, GOMP_critical_end, CRITICAL, &unnamed_critical, (void), ())
LOCK_CALLS(GOMP_critical_name_start, GOMP_critical_name_end, CRITICAL, lock, (void *lock), (lock))
LOCKS(lock, SIMPLE_LOCK)
LOCKS(lock_, SIMPLE_LOCK)
LOCKS(nest_lock, NEST_LOCK)
LOCKS(nest_lock_, NEST_LOCK)
/* clang-format on */
