#include "libproducer/adapters/pthread/threads.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libproducer/adapters/pthread/span.h"

#define TABLE_BITS 13
#define TABLE_SIZE (1u << TABLE_BITS)
#define TID_BITS 22

/* What a new thread needs from its creator. Not from malloc(): freeing it would give every thread
 * an arena that it might never have had. */
static struct start {
    _Atomic bool taken;
    void *routine;
    void *argument;
    uint64_t flow;
} starts[TABLE_SIZE];

/* Hints by hash of the pthread_t. Threads that collide overwrite each other's. */
static struct hint {
    _Atomic uint64_t identity; /* The thread and its tid, in one word so that they go together. */
    _Atomic pthread_t renamed;
} hints[TABLE_SIZE];

static struct hint *hint_for(pthread_t thread)
{
    return &hints[adapter_hash(thread, TABLE_BITS)];
}

/* A pthread_t is an address that ends in six zero bits. */
static uint64_t identity_of(pthread_t thread, int tid)
{
    return thread >> 6 << TID_BITS | tid;
}

/* A thread's CPU clock is numbered after its tid, but only while it lives. */
static int tid_of(pthread_t thread)
{
    uint64_t identity = hint_for(thread)->identity;
    int hinted = identity & ((1 << TID_BITS) - 1);
    clockid_t clock;

    if (thread && pthread_getcpuclockid(thread, &clock) == 0)
        return ~(clock >> 3);
    return identity == identity_of(thread, hinted) ? hinted : 0;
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

static struct start *take_start(void *routine, void *argument)
{
    for (struct start *start = starts; start < starts + TABLE_SIZE; start++) {
        /* [start] Pairs with release_start(): the last user has read it. */
        if (atomic_load_explicit(&start->taken, memory_order_relaxed) ||
            atomic_exchange_explicit(&start->taken, true, memory_order_acquire))
            continue;
        start->routine = routine;
        start->argument = argument;
        start->flow = cr_new_id();
        return start;
    }
    return NULL;
}

static void release_start(struct start *start)
{
    /* [start] Pairs with take_start(). */
    atomic_store_explicit(&start->taken, false, memory_order_release);
}

static void arrive(struct start *start)
{
    hint_for(pthread_self())->identity = identity_of(pthread_self(), gettid());
    cr_flow_in(NAME("pthread_create", CR_RUNTIME), start->flow);
    release_start(start);
}

#define CREATE(symbol, result_type, parameters, arguments, error)                                  \
    static result_type run_for_##symbol(void *given)                                               \
    {                                                                                              \
        struct start *start = given;                                                               \
        result_type (*routine)(void *) = start->routine;                                           \
        void *argument = start->argument;                                                          \
                                                                                                   \
        arrive(start);                                                                             \
        return routine(argument);                                                                  \
    }                                                                                              \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        cr_name name = adapter_is_busy() ? NULL : NAME("pthread_create", CR_RUNTIME);              \
        struct start *start = name ? take_start(routine, argument) : NULL;                         \
                                                                                                   \
        if (!start)                                                                                \
            return NEXT(symbol)(LIST arguments, routine, argument);                                \
                                                                                                   \
        int failure = SPAN(name, (cr_begin(name), cr_flow_out(name, start->flow)),                 \
                           NEXT(symbol)(LIST arguments, run_for_##symbol, start), error);          \
                                                                                                   \
        if (failure)                                                                               \
            release_start(start);                                                                  \
        return failure;                                                                            \
    }

/* clang-format off */
CREATE(pthread_create, void *,
       (pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
        void *argument),
       (thread, attributes), result)
CREATE(thrd_create, int, (thrd_t *thread, int (*routine)(void *), void *argument), (thread),
       error_of_c11(result))
/* clang-format on */

WRAPPER(int, pthread_setname_np, (pthread_t thread, const char *text))
{
    int tid = tid_of(thread);
    int error = NEXT(pthread_setname_np)(thread, text);

    if (error)
        return error;
    /* [renamed] Pairs with the load in threads_adopt_name(). */
    atomic_store_explicit(&hint_for(thread)->renamed, thread, memory_order_release);
    threads_adopt_name();
    EMIT(MARK, NAME_IF_ON("pthread_setname_np", CR_RUNTIME), "thread:int{0=unknown} text:text",
         {.i = tid}, {.text = text});
    return 0;
}

static void begin_join(cr_name name, pthread_t thread)
{
    threads_adopt_name();
    EMIT(BEGIN, name, "joins:int{0=unknown}", {.i = tid_of(thread)});
}

#define JOIN(symbol, parameters, arguments, error)                                                 \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        cr_name name = NAME_IF_ON("pthread_join", CR_WAITING);                                     \
                                                                                                   \
        return SPAN(name, begin_join(name, thread), NEXT(symbol)(LIST arguments), error);          \
    }

/* clang-format off */
JOIN(pthread_join, (pthread_t thread, void **value), (thread, value), result)
JOIN(pthread_timedjoin_np, (pthread_t thread, void **value, const struct timespec *until),
     (thread, value, until), result)
JOIN(pthread_clockjoin_np,
     (pthread_t thread, void **value, clockid_t clock, const struct timespec *until),
     (thread, value, clock, until), result)
JOIN(thrd_join, (thrd_t thread, int *value), (thread, value), error_of_c11(result))
/* clang-format on */
