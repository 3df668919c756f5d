#include "libproducer/counter_set.h"

#include <pthread.h>
#include <stdio.h>

#include "libproducer/kinds.h"
#include "libproducer/papi/descriptors.h"
#include "libproducer/papi/library.h"
#include "libproducer/process.h"
#include "shm-layout/clock.h"

#define MAX_COUNTING_THREADS 512
#define LOCK_TIMEOUT_NS 5000000000ull
#define NO_COUNTERS "PAPI counters are left out"

/* The process.id of the process that loaded PAPI, and of the last one to give up. */
static _Atomic uint64_t owner, warned_process;

/* Setting up and closing are not thread-safe in PAPI. The lock guards what follows it too. */
static _Atomic uint32_t lock;
static bool tried_to_load, loaded;
static pthread_key_t exit_key;
static unsigned counting_threads;
static char warned_counters[SHM_MAX_COUNTER_SETS * SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE];

static __thread struct {
    int set;
    int sentinel;
    uint8_t count;
    bool registered;
    bool finished;
} mine __attribute__((tls_model("initial-exec"))) = {.set = PAPI_NULL, .sentinel = NO_SENTINEL};

/* Bounded: the holder may be waiting for the dynamic loader's lock, which this thread may have. */
static bool take_lock(void)
{
    uint64_t start = shm_read_ns(CLOCK_MONOTONIC);

    /* [papi lock] Pairs with drop_lock(). */
    while (atomic_exchange(&lock, 1)) {
        if (shm_read_ns(CLOCK_MONOTONIC) - start >= LOCK_TIMEOUT_NS)
            return false;
        shm_futex_wait(&lock, 1, LOCK_TIMEOUT_NS);
    }
    return true;
}

static void drop_lock(void)
{
    /* [papi lock] Pairs with take_lock(). */
    atomic_store(&lock, 0);
    shm_futex_wake(&lock, 1);
}

/* Abandons the thread's set without another call to PAPI. */
static void give_up(const char *cause)
{
    mine.count = 0;
    mine.finished = true;
    if (process_enter() && atomic_exchange(&warned_process, process.id) != process.id)
        counter_set_warn(NO_COUNTERS, cause);
}

static bool may_call_papi(void)
{
    if (mine.finished)
        return false;
    /* In a child, PAPI would read the parent's counters, or stop them. */
    if (atomic_load_explicit(&owner, memory_order_relaxed) != process.id)
        give_up("this process was forked from one that had started them");
    else if (mine.sentinel != NO_SENTINEL && !sentinel_is_intact(mine.sentinel))
        give_up("the program has closed their descriptors");
    return !mine.finished;
}

static void close_set(void)
{
    papi_close(&mine.set);
    if (mine.sentinel != NO_SENTINEL)
        sentinel_close(mine.sentinel);
    mine.sentinel = NO_SENTINEL;
    mine.count = 0;
}

static void on_thread_exit(void *unused)
{
    int cancel_state;
    bool usable = !mine.finished && atomic_load(&owner) == process.id &&
                  (mine.sentinel == NO_SENTINEL || sentinel_is_intact(mine.sentinel));

    (void)unused;
    mine.finished = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (usable && take_lock()) {
        close_set();
        papi.unregister_thread();
        counting_threads--;
        drop_lock();
    }
    pthread_setcancelstate(cancel_state, NULL);
}

static void warn_of_counter(const char *counter, const char *cause)
{
    char what[SHM_COUNTER_NAME_SIZE + 32];

    for (size_t i = 0; i < sizeof warned_counters / sizeof *warned_counters; i++) {
        if (strcmp(warned_counters[i], counter) == 0)
            return;
        if (!*warned_counters[i]) {
            strcpy(warned_counters[i], counter);
            snprintf(what, sizeof what, "the counter %s is left out", counter);
            counter_set_warn(what, cause);
            return;
        }
    }
}

static const char *register_thread(void)
{
    if (!tried_to_load) {
        const char *cause = papi_load(MAX_COUNTING_THREADS);

        tried_to_load = true;
        if (cause)
            return cause;
        loaded = pthread_key_create(&exit_key, on_thread_exit) == 0;
    }
    if (!loaded)
        return "PAPI could not be set up";
    if (mine.registered)
        return NULL;
    if (counting_threads == MAX_COUNTING_THREADS)
        return "too many threads are counting at once";
    counting_threads++;
    mine.registered = true;
    pthread_setspecific(exit_key, &mine);
    return NULL;
}

static size_t copy_names(unsigned set, char names[][SHM_COUNTER_NAME_SIZE])
{
    size_t count = 0;

    memcpy(names, session.header->settings.counter_sets[set],
           sizeof session.header->settings.counter_sets[set]);
    for (; count < SHM_COUNTERS_PER_SET && *names[count]; count++)
        names[count][SHM_COUNTER_NAME_SIZE - 1] = '\0';
    return count;
}

static cr_kind open_set(unsigned set)
{
    char names[SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE];
    char fields[SHM_COUNTERS_PER_SET * (SHM_COUNTER_NAME_SIZE + sizeof ":uint")], *end = fields;
    size_t count = copy_names(set, names), added = 0;
    bool has_descriptors = false;
    const char *fault = NULL;

    for (size_t i = 0; i < count; i++)
        has_descriptors |= !papi_is_software_defined(names[i]);
    if (has_descriptors && (mine.sentinel = sentinel_open()) == NO_SENTINEL)
        fault = "a thread goes without, as half of the process's descriptors are in use";
    fault = fault ?: papi_cause(papi.create_eventset(&mine.set));

    for (size_t i = 0; i < count; i++) {
        const char *cause = fault ?: papi_add(mine.set, names[i]);

        if (cause) {
            warn_of_counter(names[i], cause);
            continue;
        }
        end = stpcpy(stpcpy(end, names[i]), ":uint ");
        memmove(names[added++], names[i], sizeof *names);
    }
    fault = added ? papi_cause(papi.start(mine.set)) : NULL;
    for (size_t i = 0; fault && i < added; i++)
        warn_of_counter(names[i], fault);
    if (fault || !added) {
        close_set();
        return NULL;
    }
    if (has_descriptors)
        descriptors_close_on_exec(mine.sentinel);
    mine.count = (uint8_t)added;
    end[-1] = '\0';
    return kind_define(SHM_KIND_MARK, "counters set:uint reset:uint", fields);
}

cr_kind counter_set_start(unsigned set)
{
    uint64_t nobody = 0;
    cr_kind kind = NULL;

    if (!process_enter())
        return NULL;
    atomic_compare_exchange_strong(&owner, &nobody, process.id);
    if (!may_call_papi())
        return NULL;
    if (!take_lock()) {
        give_up("another thread is stuck inside PAPI");
        return NULL;
    }
    const char *cause = register_thread();
    if (cause) {
        give_up(cause);
    } else {
        close_set();
        kind = open_set(set);
    }
    drop_lock();
    return kind;
}

unsigned counter_set_read(long long values[SHM_COUNTERS_PER_SET])
{
    if (!mine.count || !may_call_papi())
        return 0;
    int error = papi.read(mine.set, values);
    if (error != PAPI_OK)
        give_up(papi_cause(error));
    return mine.count;
}

void counter_set_reset(void)
{
    int error = mine.count && may_call_papi() ? papi.reset(mine.set) : PAPI_OK;

    if (error != PAPI_OK)
        give_up(papi_cause(error));
}
