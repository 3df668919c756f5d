/*
 * Waits on locks, conditions, barriers and semaphores. A lock is tried first, and recorded only if
 * it is taken. A signal is recorded only if someone may be waiting for it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "libproducer/adapters/pthread/places.h"
#include "libproducer/adapters/pthread/span.h"
#include "libproducer/adapters/pthread/threads.h"

/* Bits of glibc's __kind and __owner. Mutexes shared between programs keep them fixed. */
#define MUTEX_ROBUST 16
#define MUTEX_WITH_CEILING 64
#define MUTEX_OWNER_MASK 0x3fffffff

#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

/* The C library refuses a bad deadline in some calls even when the lock is free. */
static bool is_deadline(clockid_t clock, const struct timespec *until)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && until && until->tv_nsec >= 0 &&
           until->tv_nsec < 1000000000;
}

static void begin_lock_wait(cr_name name, int holder, const volatile void *lock, const void *caller)
{
    threads_adopt_name();
    EMIT(BEGIN, name, "holder:int{0=unknown} lock:address", {.i = holder}, {.u = (uintptr_t)lock});
    if (name)
        places_mark_lock(lock, caller);
}

/* How many threads wait, by hash of the object. One that is cancelled stays counted, which only
 * costs some needless marks. */
static _Atomic unsigned *waiters_of(const void *object)
{
    enum { BITS = 10 };
    static _Atomic unsigned waiters[1 << BITS];

    return &waiters[adapter_hash((uintptr_t)object, BITS)];
}

#define COUNTED(name, function_call)                                                               \
    ({                                                                                             \
        if (name)                                                                                  \
            atomic_fetch_add_explicit(waiters_of(object), 1, memory_order_relaxed);                \
        int returned = function_call;                                                              \
        if (name)                                                                                  \
            atomic_fetch_sub_explicit(waiters_of(object), 1, memory_order_relaxed);                \
        returned;                                                                                  \
    })

static void begin_wait(cr_name name, const void *object)
{
    if (name)
        threads_adopt_name();
    EMIT(BEGIN, name, "address:address", {.u = (uintptr_t)object});
}

#define WAIT_NAME(text) (corering_adapter_idle ? NULL : NAME_IF_ON(text, CR_WAITING))

USES_NEXT(pthread_mutex_trylock);
USES_NEXT(pthread_rwlock_tryrdlock);
USES_NEXT(pthread_rwlock_trywrlock);
USES_NEXT(pthread_spin_trylock);
USES_NEXT(mtx_trylock);
USES_NEXT(sem_trywait);

#define TRY(symbol) attempt_of(NEXT_UNWRAPPED(symbol)(lock))

enum attempt { ACQUIRED, CONTENDED, NOT_TRIED };

static enum attempt attempt_of(int error)
{
    return error == 0 ? ACQUIRED : error == EBUSY ? CONTENDED : NOT_TRIED;
}

static enum attempt try_mutex(pthread_mutex_t *lock)
{
    /* Trying these has effects of its own, such as inheriting a dead owner's lock. */
    if (PEEK(lock->__data.__kind) & (MUTEX_ROBUST | MUTEX_WITH_CEILING))
        return PEEK(lock->__data.__owner) & MUTEX_OWNER_MASK ? CONTENDED : NOT_TRIED;
    return TRY(pthread_mutex_trylock);
}

static enum attempt try_c11_mutex(mtx_t *lock)
{
    return attempt_of(error_of_c11(NEXT_UNWRAPPED(mtx_trylock)(lock)));
}

/* glibc notes the owner just after taking the lock, so it is worth a second look. */
static int mutex_holder(pthread_mutex_t *mutex)
{
    int owner = 0;

    for (int look = 0; look < 100 && !owner && PEEK(mutex->__data.__lock); look++)
        owner = PEEK(mutex->__data.__owner);
    return owner < MUTEX_OWNER_MASK ? owner : 0;
}

#define LOCK(symbol, text, parameters, arguments, try, holder, error)                              \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        enum attempt outcome = (try);                                                              \
                                                                                                   \
        if (outcome == ACQUIRED)                                                                   \
            return 0;                                                                              \
        if (outcome == NOT_TRIED)                                                                  \
            return NEXT(symbol)(LIST arguments);                                                   \
                                                                                                   \
        int holder_tid = (holder);                                                                 \
        cr_name name = NAME_IF_ON(text, CR_WAITING);                                               \
                                                                                                   \
        return SPAN(name, begin_lock_wait(name, holder_tid, lock, CALLER),                         \
                    NEXT(symbol)(LIST arguments), error);                                          \
    }

/* A lock's plain, timed and clocked calls share one name. */
#define LOCKS(type, verb, attempt, holder)                                                         \
    LOCK(pthread_##type##_##verb, "pthread_" #type "_" #verb, (pthread_##type##_t * lock), (lock), \
         attempt, holder, result)                                                                  \
    LOCK(pthread_##type##_timed##verb, "pthread_" #type "_" #verb,                                 \
         (pthread_##type##_t * lock, const struct timespec *until), (lock, until),                 \
         is_deadline(CLOCK_REALTIME, until) ? (attempt) : NOT_TRIED, holder, result)               \
    LOCK(pthread_##type##_clock##verb, "pthread_" #type "_" #verb,                                 \
         (pthread_##type##_t * lock, clockid_t clock, const struct timespec *until),               \
         (lock, clock, until), is_deadline(clock, until) ? (attempt) : NOT_TRIED, holder, result)

#define WAIT(symbol, text, parameters, arguments, error)                                           \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        cr_name name = WAIT_NAME(text);                                                            \
                                                                                                   \
        return SPAN(name, begin_wait(name, object), COUNTED(name, NEXT(symbol)(LIST arguments)),   \
                    error);                                                                        \
    }

static bool try_semaphore(sem_t *semaphore)
{
    int error = errno;

    pthread_testcancel(); /* As sem_wait() would, and sem_trywait() does not. */

    bool acquired = NEXT_UNWRAPPED(sem_trywait)(semaphore) == 0;

    errno = error;
    return acquired;
}

#define SEMAPHORE(symbol, parameters, arguments, is_valid)                                         \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        if ((is_valid) && try_semaphore(object))                                                   \
            return 0;                                                                              \
                                                                                                   \
        cr_name name = WAIT_NAME("sem_wait");                                                      \
                                                                                                   \
        return SPAN(name, begin_wait(name, object), COUNTED(name, NEXT(symbol)(LIST arguments)),   \
                    result ? errno : 0);                                                           \
    }

#define SIGNAL(symbol, text, parameters)                                                           \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        if (atomic_load_explicit(waiters_of(object), memory_order_relaxed))                        \
            EMIT(MARK, NAME_IF_ON(text, CR_RUNTIME), "wakes:address", {.u = (uintptr_t)object});   \
        return NEXT(symbol)(object);                                                               \
    }

/* clang-format off */
LOCKS(mutex, lock, try_mutex(lock), mutex_holder(lock))
LOCKS(rwlock, rdlock, TRY(pthread_rwlock_tryrdlock), PEEK(lock->__data.__cur_writer))
LOCKS(rwlock, wrlock, TRY(pthread_rwlock_trywrlock), PEEK(lock->__data.__cur_writer))
LOCK(pthread_spin_lock, "pthread_spin_lock", (pthread_spinlock_t *lock), (lock),
     TRY(pthread_spin_trylock), 0, result)

WAIT(pthread_barrier_wait, "pthread_barrier_wait", (pthread_barrier_t *object), (object),
     result == PTHREAD_BARRIER_SERIAL_THREAD ? 0 : result)
WAIT(pthread_cond_wait, "pthread_cond_wait", (pthread_cond_t *object, pthread_mutex_t *mutex),
     (object, mutex), result)
WAIT(pthread_cond_timedwait, "pthread_cond_timedwait",
     (pthread_cond_t *object, pthread_mutex_t *mutex, const struct timespec *until),
     (object, mutex, until), result)
WAIT(pthread_cond_clockwait, "pthread_cond_timedwait",
     (pthread_cond_t *object, pthread_mutex_t *mutex, clockid_t clock,
      const struct timespec *until),
     (object, mutex, clock, until), result)

/* In glibc, C11's objects are those of POSIX under other names. */
LOCK(mtx_lock, "pthread_mutex_lock", (mtx_t *lock), (lock), try_c11_mutex(lock),
     mutex_holder((pthread_mutex_t *)lock), error_of_c11(result))
LOCK(mtx_timedlock, "pthread_mutex_lock", (mtx_t *lock, const struct timespec *until),
     (lock, until), is_deadline(CLOCK_REALTIME, until) ? try_c11_mutex(lock) : NOT_TRIED,
     mutex_holder((pthread_mutex_t *)lock), error_of_c11(result))
WAIT(cnd_wait, "pthread_cond_wait", (cnd_t *object, mtx_t *mutex), (object, mutex),
     error_of_c11(result))
WAIT(cnd_timedwait, "pthread_cond_timedwait",
     (cnd_t *object, mtx_t *mutex, const struct timespec *until), (object, mutex, until),
     error_of_c11(result))

SEMAPHORE(sem_wait, (sem_t *object), (object), true)
SEMAPHORE(sem_timedwait, (sem_t *object, const struct timespec *until), (object, until),
          is_deadline(CLOCK_REALTIME, until))
SEMAPHORE(sem_clockwait, (sem_t *object, clockid_t clock, const struct timespec *until),
          (object, clock, until), is_deadline(clock, until))

SIGNAL(pthread_cond_signal, "pthread_cond_signal", (pthread_cond_t *object))
SIGNAL(pthread_cond_broadcast, "pthread_cond_broadcast", (pthread_cond_t *object))
SIGNAL(cnd_signal, "pthread_cond_signal", (cnd_t *object))
SIGNAL(cnd_broadcast, "pthread_cond_broadcast", (cnd_t *object))
SIGNAL(sem_post, "sem_post", (sem_t *object))
/* clang-format on */

#ifdef __x86_64__
/* Here glibc keeps an older condition variable of another layout. Standing in for the newer
 * version alone leaves the programs that use the old one untouched. */
__asm__(".symver pthread_cond_wait, pthread_cond_wait@@@GLIBC_2.3.2\n"
        ".symver pthread_cond_signal, pthread_cond_signal@@@GLIBC_2.3.2\n"
        ".symver pthread_cond_broadcast, pthread_cond_broadcast@@@GLIBC_2.3.2\n"
        ".symver pthread_cond_timedwait, pthread_cond_timedwait@@@GLIBC_2.3.2");

/* Before glibc 2.36, dlsym(RTLD_NEXT) finds the old one. */
static void prefer_new_version(struct adapter_next *next)
{
    if (adapter_next(next) == dlvsym(RTLD_NEXT, next->symbol, "GLIBC_2.2.5"))
        next->function = dlvsym(RTLD_NEXT, next->symbol, "GLIBC_2.3.2");
}

__attribute__((constructor)) static void choose_condition_version(void)
{
    struct adapter_work work = adapter_work_begin();

    prefer_new_version(&next_pthread_cond_wait);
    prefer_new_version(&next_pthread_cond_timedwait);
    prefer_new_version(&next_pthread_cond_signal);
    prefer_new_version(&next_pthread_cond_broadcast);
    adapter_work_end(work);
}
#endif
