#include "libproducer/adapters/pthread/threads.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libproducer/adapters/common/adapter.h"

#define TABLE_BITS 13
#define TABLE_SIZE (1u << TABLE_BITS)

/* What a new thread needs from its creator. Not from malloc(): freeing it would give every thread
 * an arena that it might never have had. */
static struct start {
    _Atomic bool taken;
    void *(*routine)(void *);
    void *argument;
    uint64_t flow;
} starts[TABLE_SIZE];

/* Hints by hash of the pthread_t. Threads that collide overwrite each other's. */
static struct hint {
    _Atomic pthread_t thread;
    _Atomic int tid;
    _Atomic pthread_t renamed;
} hints[TABLE_SIZE];

static struct hint *hint_for(pthread_t thread)
{
    return &hints[adapter_hash(thread, TABLE_BITS)];
}

/* A thread's CPU clock is numbered after its tid, but only while it lives. */
static int tid_of(pthread_t thread)
{
    struct hint *hint = hint_for(thread);
    clockid_t clock;

    if (thread && pthread_getcpuclockid(thread, &clock) == 0)
        return ~(clock >> 3);
    return hint->thread == thread ? hint->tid : 0;
}

void threads_adopt_name(void)
{
    pthread_t self = pthread_self();
    struct hint *hint = hint_for(self);
    char text[16];

    /* [renamed] Pairs with the store in pthread_setname_np(): the kernel has the name by now. */
    if (atomic_load_explicit(&hint->renamed, memory_order_acquire) != self)
        return;
    hint->renamed = 0;
    if (prctl(PR_GET_NAME, text) == 0)
        cr_set_thread_name(text);
}

static struct start *take_start(void)
{
    for (struct start *start = starts; start < starts + TABLE_SIZE; start++) {
        /* [start] Pairs with release_start(): the last user has read it. */
        if (!atomic_load_explicit(&start->taken, memory_order_relaxed) &&
            !atomic_exchange_explicit(&start->taken, true, memory_order_acquire))
            return start;
    }
    return NULL;
}

static void release_start(struct start *start)
{
    /* [start] Pairs with take_start(). */
    atomic_store_explicit(&start->taken, false, memory_order_release);
}

static void *run_thread(void *given)
{
    struct start *start = given;
    void *(*routine)(void *) = start->routine;
    void *argument = start->argument;
    struct hint *hint = hint_for(pthread_self());

    hint->tid = gettid();
    hint->thread = pthread_self();
    cr_flow_in(NAME("pthread_create", CR_RUNTIME), start->flow);
    release_start(start);
    return routine(argument);
}

WRAPPER(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *attributes, void *(*routine)(void *),
         void *argument))
{
    cr_name name = NAME("pthread_create", CR_RUNTIME);
    struct start *start = name ? take_start() : NULL;

    if (!start)
        return NEXT(pthread_create)(thread, attributes, routine, argument);
    start->routine = routine;
    start->argument = argument;
    start->flow = cr_new_id();
    cr_begin(name);
    cr_flow_out(name, start->flow);

    int error = NEXT(pthread_create)(thread, attributes, run_thread, start);

    if (error)
        release_start(start);
    cr_end(name);
    return error;
}

WRAPPER(int, pthread_setname_np, (pthread_t thread, const char *text))
{
    int tid = tid_of(thread);
    int error = NEXT(pthread_setname_np)(thread, text);

    if (error)
        return error;
    /* [renamed] Pairs with the load in threads_adopt_name(). */
    atomic_store_explicit(&hint_for(thread)->renamed, thread, memory_order_release);
    threads_adopt_name();
    EMIT(MARK, NAME_IF_ON("pthread_setname_np", CR_RUNTIME), "thread:int text:text", {.i = tid},
         {.text = text});
    return 0;
}

static cr_name begin_join(pthread_t thread)
{
    cr_name name = NAME_IF_ON("pthread_join", CR_WAITING);

    threads_adopt_name();
    EMIT(BEGIN, name, CR_FIELDS_JOIN, {.i = tid_of(thread)});
    return name;
}

#define JOIN(symbol, parameters, arguments)                                                        \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        cr_name name = begin_join(thread);                                                         \
        int error = NEXT(symbol)(LIST arguments);                                                  \
                                                                                                   \
        cr_end(name);                                                                              \
        return error;                                                                              \
    }

/* clang-format off */
JOIN(pthread_join, (pthread_t thread, void **result), (thread, result))
JOIN(pthread_timedjoin_np, (pthread_t thread, void **result, const struct timespec *until),
     (thread, result, until))
JOIN(pthread_clockjoin_np,
     (pthread_t thread, void **result, clockid_t clock, const struct timespec *until),
     (thread, result, clock, until))
/* clang-format on */
