/*
 * Waits on locks, conditions, barriers and semaphores. A lock is tried first, and recorded only if
 * it is taken. No state is held across a wait, so cancellation needs no cleanup: the reader closes
 * the span.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "libproducer/adapters/common/adapter.h"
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

static cr_name begin_lock_wait(cr_name name, int holder, const volatile void *lock)
{
    threads_adopt_name();
    EMIT(BEGIN, name, CR_FIELDS_LOCK, {.i = holder}, {.u = (uintptr_t)lock});
    return name;
}

static cr_name begin_wait(cr_name name, const void *object)
{
    if (corering_adapter_idle)
        return NULL;
    threads_adopt_name();
    EMIT(BEGIN, name, "address:address", {.u = (uintptr_t)object});
    return name;
}

static int end_wait(cr_name name, int result)
{
    cr_end(name);
    return result;
}

enum attempt { ACQUIRED, CONTENDED, NOT_TRIED };

static enum attempt attempt_of(int error)
{
    return error == 0 ? ACQUIRED : error == EBUSY ? CONTENDED : NOT_TRIED;
}

static enum attempt try_mutex(pthread_mutex_t *mutex)
{
    /* Trying these has effects of its own, such as inheriting a dead owner's lock. */
    if (PEEK(mutex->__data.__kind) & (MUTEX_ROBUST | MUTEX_WITH_CEILING))
        return PEEK(mutex->__data.__owner) & MUTEX_OWNER_MASK ? CONTENDED : NOT_TRIED;
    return attempt_of(pthread_mutex_trylock(mutex));
}

/* glibc notes the owner just after taking the lock, so it is worth a second look. */
static int mutex_holder(pthread_mutex_t *mutex)
{
    int owner = 0;

    for (int look = 0; look < 100 && !owner && PEEK(mutex->__data.__lock); look++)
        owner = PEEK(mutex->__data.__owner);
    return owner < MUTEX_OWNER_MASK ? owner : 0;
}

#define LOCK(symbol, text, parameters, arguments, try, holder)                                     \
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
        cr_name name = begin_lock_wait(NAME_IF_ON(text, CR_WAITING), holder_tid, lock);            \
                                                                                                   \
        return end_wait(name, NEXT(symbol)(LIST arguments));                                       \
    }

/* A lock's plain, timed and clocked calls share one name. */
#define LOCKS(type, verb, attempt, holder)                                                         \
    LOCK(pthread_##type##_##verb, "pthread_" #type "_" #verb, (pthread_##type##_t * lock), (lock), \
         attempt, holder)                                                                          \
    LOCK(pthread_##type##_timed##verb, "pthread_" #type "_" #verb,                                 \
         (pthread_##type##_t * lock, const struct timespec *until), (lock, until),                 \
         is_deadline(CLOCK_REALTIME, until) ? (attempt) : NOT_TRIED, holder)                       \
    LOCK(pthread_##type##_clock##verb, "pthread_" #type "_" #verb,                                 \
         (pthread_##type##_t * lock, clockid_t clock, const struct timespec *until),               \
         (lock, clock, until), is_deadline(clock, until) ? (attempt) : NOT_TRIED, holder)

#define WAIT(symbol, text, parameters, arguments)                                                  \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        cr_name name = begin_wait(NAME_IF_ON(text, CR_WAITING), object);                           \
                                                                                                   \
        return end_wait(name, NEXT(symbol)(LIST arguments));                                       \
    }

static bool try_semaphore(sem_t *semaphore)
{
    int error = errno;

    pthread_testcancel(); /* As sem_wait() would, and sem_trywait() does not. */

    bool acquired = sem_trywait(semaphore) == 0;

    errno = error;
    return acquired;
}

#define SEMAPHORE(symbol, parameters, arguments, is_valid)                                         \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        if ((is_valid) && try_semaphore(object))                                                   \
            return 0;                                                                              \
                                                                                                   \
        cr_name name = begin_wait(NAME_IF_ON("sem_wait", CR_WAITING), object);                     \
                                                                                                   \
        return end_wait(name, NEXT(symbol)(LIST arguments));                                       \
    }

/* clang-format off */
LOCKS(mutex, lock, try_mutex(lock), mutex_holder(lock))
LOCKS(rwlock, rdlock, attempt_of(pthread_rwlock_tryrdlock(lock)), PEEK(lock->__data.__cur_writer))
LOCKS(rwlock, wrlock, attempt_of(pthread_rwlock_trywrlock(lock)), PEEK(lock->__data.__cur_writer))
LOCK(pthread_spin_lock, "pthread_spin_lock", (pthread_spinlock_t *lock), (lock),
     attempt_of(pthread_spin_trylock(lock)), 0)

WAIT(pthread_barrier_wait, "pthread_barrier_wait", (pthread_barrier_t *object), (object))
WAIT(pthread_cond_wait, "pthread_cond_wait", (pthread_cond_t *object, pthread_mutex_t *mutex),
     (object, mutex))
WAIT(pthread_cond_timedwait, "pthread_cond_timedwait",
     (pthread_cond_t *object, pthread_mutex_t *mutex, const struct timespec *until),
     (object, mutex, until))
WAIT(pthread_cond_clockwait, "pthread_cond_timedwait",
     (pthread_cond_t *object, pthread_mutex_t *mutex, clockid_t clock,
      const struct timespec *until),
     (object, mutex, clock, until))

SEMAPHORE(sem_wait, (sem_t *object), (object), true)
SEMAPHORE(sem_timedwait, (sem_t *object, const struct timespec *until), (object, until),
          is_deadline(CLOCK_REALTIME, until))
SEMAPHORE(sem_clockwait, (sem_t *object, clockid_t clock, const struct timespec *until),
          (object, clock, until), is_deadline(clock, until))
/* clang-format on */

#ifdef __x86_64__
/* Here glibc keeps an older condition variable of another layout. Standing in for the newer
 * version alone leaves the programs that use the old one untouched. */
__asm__(".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.3.2, remove\n"
        ".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.3.2, remove");

/* Before glibc 2.36, dlsym(RTLD_NEXT) finds the old one. */
static void prefer_new_version(struct adapter_next *next)
{
    if (adapter_next(next) == dlvsym(RTLD_NEXT, next->symbol, "GLIBC_2.2.5"))
        next->function = dlvsym(RTLD_NEXT, next->symbol, "GLIBC_2.3.2");
}

__attribute__((constructor)) static void choose_condition_version(void)
{
    prefer_new_version(&next_pthread_cond_wait);
    prefer_new_version(&next_pthread_cond_timedwait);
}
#endif
