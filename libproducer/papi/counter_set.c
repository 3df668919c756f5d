#include "libproducer/counter_set.h"
#include "libproducer/kinds.h"
#include "libproducer/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "libproducer/counters.h"
#include "libproducer/lock.h"
#include "libproducer/papi/aside.h"
#include "libproducer/papi/descriptors.h"
#include "libproducer/papi/library.h"
#include "libproducer/process.h"
#include "shm-layout/table.h"

#define MAX_COUNTING_THREADS 512
#define LOCK_TIMEOUT_S 5
#define LOADER_TIMEOUT_S 2
#define KIND_HEAD "counters set:uint reset:uint"
#define NO_COUNTERS "PAPI counters are left out"

enum counter_type { UNSIGNED, SIGNED, REAL };

/* The process()->id of the process that loaded PAPI, and of the last one to give up. */
static _Atomic uint64_t owner, warned_process;

/* Setting up and closing are not thread-safe in PAPI. The lock guards what follows it too. */
static _Atomic uint32_t lock;
static struct aside holders_state;
static bool tried_to_load, loaded;
static pthread_key_t exit_key;
static unsigned counting_threads;
static char warned_counters[SHM_MAX_COUNTER_SETS * SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE];

static __thread struct {
    uint64_t sentinel_seen_ns;
    struct papi_set set;
    int sentinel;
    uint8_t count;
    uint8_t software_set; /* Plus 1, if the running set is of sde counters. */
    uint8_t added;        /* A bit for each counter of that set that counts. */
    uint8_t types[SHM_COUNTERS_PER_SET];
    bool registered;
    bool finished;
} mine
    __attribute__((tls_model("initial-exec"))) = {.set = PAPI_EMPTY_SET, .sentinel = NO_SENTINEL};

/* Bounded: the holder may be waiting for the dynamic loader's lock, which this thread may have. */
static bool take_lock(void)
{
    if (!lock_take(&lock, LOCK_TIMEOUT_S))
        return false;
    holders_state = aside_begin();
    return true;
}

static void drop_lock(void)
{
    aside_end(holders_state);
    lock_drop(&lock);
}

/* Abandons the thread's set without another call to PAPI. */
static void give_up(const char *cause)
{
    mine.count = 0;
    mine.finished = true;
    if (process_enter() && atomic_exchange(&warned_process, process()->id) != process()->id)
        counter_set_warn(NO_COUNTERS, cause);
}

static inline bool has_descriptors_still(bool may_trust)
{
    if (mine.sentinel == NO_SENTINEL)
        return true;
    uint64_t now = shm_now_ns(session());
    if (may_trust && now - mine.sentinel_seen_ns < sentinel_trust_ns(mine.sentinel))
        return true;
    mine.sentinel_seen_ns = now;
    return sentinel_is_intact(mine.sentinel);
}

static inline bool may_call_papi(bool is_reading)
{
    if (mine.finished)
        return false;
    /* In a child, PAPI would read the parent's counters, or stop them. */
    if (atomic_load_explicit(&owner, memory_order_relaxed) != process()->id)
        give_up("this process was forked from one that had started them");
    else if (!has_descriptors_still(is_reading))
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
    bool usable =
        !mine.finished && atomic_load(&owner) == process()->id && has_descriptors_still(false);

    (void)unused;
    mine.finished = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    corering_adapter_busy++;
    if (usable && take_lock()) {
        close_set();
        papi.unregister_thread();
        counting_threads--;
        drop_lock();
    }
    corering_adapter_busy--;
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

static void *pass_through_loader(void *address)
{
    corering_adapter_busy++;
    dladdr(address, &(Dl_info){0});
    return NULL;
}

/* A library's constructor holds the loader's lock, and may be waiting for this thread. The loader
 * has no call that gives up, so another thread goes first. */
static bool is_loader_held(void)
{
    struct timespec deadline;
    pthread_t scout;

    if (gettid() == getpid() || pthread_create(&scout, NULL, pass_through_loader, &papi) != 0)
        return false;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LOADER_TIMEOUT_S;
    if (pthread_timedjoin_np(scout, NULL, &deadline) != ETIMEDOUT)
        return false;
    pthread_detach(scout);
    return true;
}

static const char *register_thread(void)
{
    if (!tried_to_load) {
        if (is_loader_held())
            return "a thread goes without, as a library's constructor keeps PAPI from being loaded";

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

    memcpy(names, session()->header->settings.counter_sets[set],
           sizeof session()->header->settings.counter_sets[set]);
    for (; count < SHM_COUNTERS_PER_SET && *names[count]; count++)
        names[count][SHM_COUNTER_NAME_SIZE - 1] = '\0';
    return count;
}

static const char *define_kind(char names[][SHM_COUNTER_NAME_SIZE], unsigned *kind)
{
    static const char *const suffixes[] = {
        [UNSIGNED] = ":uint", [SIGNED] = ":int", [REAL] = ":float"};
    char text[sizeof KIND_HEAD + SHM_COUNTERS_PER_SET * (SHM_COUNTER_NAME_SIZE + sizeof ":float")];
    char *end = stpcpy(text, KIND_HEAD);

    for (unsigned i = 0, field = 0; i < SHM_COUNTERS_PER_SET; i++) {
        if (mine.added >> i & 1)
            end = stpcpy(stpcpy(stpcpy(end, " "), names[i]), suffixes[mine.types[field++]]);
    }

    return kind_define(SHM_KIND_MARK, text, kind);
}

static unsigned open_set(unsigned set)
{
    char names[SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE];
    struct low_descriptors low = {0};
    unsigned kind = 0;
    size_t count = copy_names(set, names), added = 0;
    bool has_descriptors = false;
    const char *fault = NULL;

    for (size_t i = 0; i < count; i++)
        has_descriptors |= !papi_is_software_defined(names[i]);
    mine.added = 0;
    memset(mine.types, UNSIGNED, sizeof mine.types);
    if (has_descriptors && (mine.sentinel = descriptors_begin_opening(&low)) == NO_SENTINEL)
        fault = "a thread goes without, as the process is running out of descriptors";

    for (size_t i = 0; i < count; i++) {
        const char *cause = fault ?: papi_add(&mine.set, names[i]);

        if (cause) {
            warn_of_counter(names[i], cause);
            continue;
        }
        if (!added++)
            mine.software_set = papi_is_software_defined(names[i]) ? set + 1 : 0;
        mine.added |= 1u << i;
    }
    fault = added ? define_kind(names, &kind) ?: papi_start(&mine.set) : NULL;
    descriptors_end_opening(&low, mine.sentinel);
    for (size_t i = 0; fault && i < count; i++) {
        if (mine.added >> i & 1)
            warn_of_counter(names[i], fault);
    }
    if (fault || !added) {
        close_set();
        return 0;
    }
    mine.count = (uint8_t)added;
    papi_reset(&mine.set); /* The tidying up is not the program's work. */
    return kind;
}

struct start {
    unsigned set, kind;
};

static void start_set(void *context)
{
    struct start *start = context;
    const char *cause = register_thread();

    if (cause)
        return give_up(cause);
    close_set();
    start->kind = open_set(start->set);
}

unsigned counter_set_start(unsigned set)
{
    uint64_t nobody = 0;
    struct start start = {set, 0};

    if (!process_enter())
        return 0;
    atomic_compare_exchange_strong(&owner, &nobody, process()->id);
    if (!may_call_papi(false))
        return 0;
    if (!take_lock()) {
        give_up("another thread is stuck inside PAPI");
        return 0;
    }
    if (!aside_run(start_set, &start))
        give_up("a thread goes without, as the process is out of memory");
    drop_lock();
    return start.kind;
}

/* PAPI does not say which sde counters hold a double, and hands over its bits. Those of a double
 * between 2^-128 and 2^128 would be a count of over 4 * 10^18. */
static enum counter_type type_shown_by(long long value)
{
    int exponent = (int)((uint64_t)value >> 52 & 0x7ff) - 1023;

    return exponent >= -128 && exponent < 128 ? REAL : value < 0 ? SIGNED : UNSIGNED;
}

static __attribute__((noinline)) void learn_types(const long long *values, unsigned *kind)
{
    char names[SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE];
    bool has_changed = false;

    for (unsigned i = 0; i < mine.count; i++) {
        if (type_shown_by(values[i]) > mine.types[i]) {
            mine.types[i] = type_shown_by(values[i]);
            has_changed = true;
        }
    }
    if (!has_changed)
        return;
    copy_names(mine.software_set - 1, names);

    const char *fault = define_kind(names, kind);

    if (fault)
        give_up(fault);
}

unsigned counter_set_read(long long values[SHM_COUNTERS_PER_SET], unsigned *kind)
{
    if (!mine.count || !may_call_papi(true))
        return 0;
    const char *fault = papi_read(&mine.set, values);
    if (fault)
        give_up(fault);
    else if (mine.software_set)
        learn_types(values, kind);
    return mine.count;
}

void counter_set_reset(void)
{
    const char *fault = mine.count && may_call_papi(false) ? papi_reset(&mine.set) : NULL;

    if (fault)
        give_up(fault);
}
