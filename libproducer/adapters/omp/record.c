#include "libproducer/adapters/omp/record.h"

#include <pthread.h>
#include <unistd.h>

#include "libproducer/adapters/common/code.h"

#define TASK_ID_BLOCK 1024
#define LOCK_TABLE_BITS 12

static cr_name name_site(enum construct construct, const void *body, const char *call)
{
    static const char *const labels[] = {"omp parallel", "omp loop", "omp sections", "omp task",
                                         "lock in"};
    const void *caller = call ? call - 1 : NULL;

    return cr_intern_site(labels[construct], body ?: caller, body ? caller : NULL);
}

cr_name record_site(enum construct construct, const void *body, const void *call)
{
    uintptr_t key = (uintptr_t)(body ? body : call) | (uintptr_t)(construct + 1) << 56;
    cr_name name = code_recall(key);

    if (name || !cr_attached())
        return name;

    name = cr_classify(name_site(construct, body, call),
                       construct == LOCKING ? CR_WAITING : CR_WORKING);
    code_remember(key, name);
    return name;
}

/* ---- Regions ---- */

static THREAD_LOCAL bool is_idle;

uint64_t record_new_region(void)
{
    static _Atomic uint64_t last;

    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

void record_share_begin(cr_name name, uint64_t region, unsigned members)
{
    if (is_idle)
        cr_restore_state();
    is_idle = corering_adapter_idle = false;
    EMIT(BEGIN, name, CR_FIELDS_REGION, {.u = region}, {.u = members});
}

void record_share_end(cr_name name, bool is_worker)
{
    cr_end(name);
    if (is_worker) {
        cr_state(NAME("omp idle", CR_IDLE));
        is_idle = corering_adapter_idle = true;
    }
}

cr_name record_barrier_begin(cr_name name, uint64_t region)
{
    EMIT(BEGIN, name, CR_FIELDS_BARRIER, {.u = region});
    return name;
}

/* ---- Tasks ---- */

/* Consecutive ids compress well. These are far above any that a program would count up to, or
 * take from an address, and still exact as JSON numbers. */
cr_track record_task_create(cr_name name)
{
    static _Atomic uint64_t next_block = 1ull << 52;
    static THREAD_LOCAL uint64_t next;

    if (next % TASK_ID_BLOCK == 0)
        next = atomic_fetch_add_explicit(&next_block, TASK_ID_BLOCK, memory_order_relaxed);
    cr_track_step(name, next, CR_CREATE);
    return next++;
}

void record_task_finish(cr_name name, cr_track task)
{
    cr_track_step(name, task, CR_FINISH);
    cr_track_step(name, task, CR_DESTROY);
}

/* ---- Locks ---- */

/*
 * Neither runtime says whether a lock is taken, or by whom, so the threads that hold or want one
 * are counted here. A slot belongs to a lock only while it has users. Another lock that needs the
 * same slot at that time goes uncounted.
 */
static struct lock_use {
    _Alignas(64) _Atomic uint64_t users; /* A tag for the lock in the upper half. */
    _Atomic int holder;                  /* Or the last one. */
    _Atomic int latest_waiter;
} lock_uses[1u << LOCK_TABLE_BITS];

static THREAD_LOCAL int own_tid;

static void forget_tid(void)
{
    own_tid = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_tid);
}

static int tid(void)
{
    return own_tid ? own_tid : (own_tid = gettid());
}

static struct lock_use *use_of(const void *lock)
{
    return &lock_uses[adapter_hash((uintptr_t)lock, LOCK_TABLE_BITS)];
}

static uint32_t tag_of(const void *lock)
{
    return (uintptr_t)lock >> 2;
}

/* Returns how many users there were, or -1 if this one is not counted. */
static int count_user(const void *lock, int change)
{
    struct lock_use *use = use_of(lock);
    uint64_t seen = use->users;
    uint32_t users;

    do {
        users = (uint32_t)seen;
        if (users ? seen >> 32 != tag_of(lock) : change < 0)
            return -1;
    } while (!atomic_compare_exchange_weak(&use->users, &seen,
                                           (uint64_t)tag_of(lock) << 32 | (users + change)));
    return (int)users;
}

static void note_holder(const void *lock)
{
    struct lock_use *use = use_of(lock);

    if (use->users >> 32 == tag_of(lock))
        atomic_store_explicit(&use->holder, tid(), memory_order_relaxed);
}

cr_name record_lock_request(enum lock_type type, const void *lock, const void *call)
{
    struct lock_use *use = use_of(lock);

    int users = count_user(lock, 1);

    if (users == 0) {
        note_holder(lock);
        return NULL;
    }

    /* A lock that is not counted may be taken, so its wait is recorded, with no holder. */
    int holder = users < 0 ? 0 : use->holder;

    if (holder == tid() && type == NEST_LOCK)
        return NULL;

    int waiter = users < 0 ? 0 : atomic_exchange(&use->latest_waiter, tid());
    cr_name name = type == CRITICAL ? NAME_IF_ON("omp critical wait", CR_WAITING)
                                    : NAME_IF_ON("omp lock wait", CR_WAITING);

    /* This thread has just let go, and the lock is passing to one that waited. */
    if (holder == tid())
        holder = waiter == tid() ? 0 : waiter;
    EMIT(BEGIN, name, CR_FIELDS_LOCK, {.i = holder}, {.u = (uintptr_t)lock});
    if (name && call)
        EMIT(MARK, record_site(LOCKING, NULL, call), "takes:address", {.u = (uintptr_t)lock});
    return name;
}

#define CRITICAL_NAME NAME_IF_ON("omp critical", CR_WORKING)

/* Locks may be released in any order, so holding one is not a span. */
void record_lock_acquired(enum lock_type type, const void *lock, cr_name wait)
{
    note_holder(lock);
    cr_end(wait);
    if (type == CRITICAL)
        EMIT(BEGIN, CRITICAL_NAME, "address:address", {.u = (uintptr_t)lock});
    else
        EMIT(MARK, NAME_IF_ON("omp lock set", CR_RUNTIME), "address:address",
             {.u = (uintptr_t)lock});
}

void record_lock_taken(enum lock_type type, const void *lock)
{
    count_user(lock, 1);
    record_lock_acquired(type, lock, NULL);
}

void record_lock_release(enum lock_type type, const void *lock)
{
    if (type == CRITICAL)
        cr_end(CRITICAL_NAME);
    else
        EMIT(MARK, NAME_IF_ON("omp lock unset", CR_RUNTIME), "address:address",
             {.u = (uintptr_t)lock});
    count_user(lock, -1);
}
