#include "libproducer/lock.h"

#include "shm-layout/stopwatch.h"

enum { FREE, HELD, AWAITED };

/* It sleeps, since many threads that polled would keep the holder from its core. */
bool lock_take(_Atomic uint32_t *word, unsigned timeout_s)
{
    struct shm_stopwatch waited = {0};
    uint32_t seen = FREE;

    /* [lock] Both exchanges pair with lock_drop(). */
    if (atomic_compare_exchange_strong(word, &seen, HELD))
        return true;
    while (atomic_exchange(word, AWAITED) != FREE) {
        if (shm_stopwatch_has_passed(&waited, timeout_s))
            return false;
        shm_futex_wait(word, AWAITED, SHM_STOPWATCH_STEP_NS);
    }
    return true;
}

void lock_drop(_Atomic uint32_t *word)
{
    /* [lock] Pairs with lock_take(). */
    if (atomic_exchange(word, FREE) == AWAITED)
        shm_futex_wake(word, 1);
}
