/* When a thread reads its counters, and when it moves to another set. */
#include "libproducer/counters.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "libproducer/counter_set.h"
#include "libproducer/record.h"
#include "libproducer/signals.h"
#include "shm-layout/clock.h"

enum request { PREPARE, AT_BEGIN, AT_END, READ, RESET, USE_SET };

static __thread struct {
    const struct attachment *attachment; /* Whose sets these are. */
    uint64_t started_ns;
    unsigned kind; /* Of the readings; 0 while nothing counts. */
    uint32_t open_spans;
    uint8_t set;
    bool started;
    bool was_reset; /* No reading has said so yet. */
    bool busy;      /* A signal handler, or an adapter inside PAPI, must not come in again. */
} mine __attribute__((tls_model("initial-exec")));

void counter_set_warn(const char *what, const char *cause)
{
    char text[512];

    snprintf(text, sizeof text, "%s: %s", what, cause);
    process_warn((const char *[]){text, NULL});
    cr_notice(text);
}

static unsigned configured_sets(void)
{
    if (process_attach() != ATTACHED)
        return 0;
    if (mine.attachment != self.attachment)
        mine.started = false;
    mine.attachment = self.attachment;

    uint32_t count = SHM_ONCE(session()->header->settings.counter_set_count);
    return count <= SHM_MAX_COUNTER_SETS ? count : 0;
}

/* It takes milliseconds, so inside a span of the program it has one of its own, which never has
 * readings. No signal handler may jump out of it, since it holds locks. */
static void start(unsigned set)
{
    uint64_t mask = signals_block();
    cr_name name = thread_may_be_in_span() ? cr_classify(CR_NAME("PAPI start"), CR_RUNTIME) : NULL;

    record_bare(SHM_KIND_BEGIN, name);
    mine.set = (uint8_t)set;
    mine.kind = counter_set_start(set);
    record_bare(SHM_KIND_END, name);
    mine.started = mine.was_reset = true;
    mine.started_ns = shm_now_ns(session());
    mine.open_spans = 0;
    signals_restore(mask);
}

/* A span's two readings should come from one set, so open spans may put it off by one interval. */
static bool rotate_if_due(unsigned set_count)
{
    uint64_t interval = SHM_ONCE(session()->header->settings.counter_rotate_ns);

    if (!interval || set_count < 2 ||
        shm_now_ns(session()) - mine.started_ns < interval << !!mine.open_spans)
        return false;
    start((mine.set + 1) % set_count);
    return true;
}

/* Inlined, because each return after PAPI's system call is mispredicted. */
static inline __attribute__((always_inline)) void record_reading(cr_name name)
{
    uint64_t words[2 + SHM_COUNTERS_PER_SET];
    unsigned count =
        mine.kind && cr_enabled(name) ? counter_set_read((long long *)words + 2, &mine.kind) : 0;

    if (!count)
        return;
    words[0] = mine.set;
    words[1] = mine.was_reset;
    record(mine.kind, name, words, 2 + count);
    /* If this reading went unrecorded, the next one has to tell of the reset. */
    mine.was_reset = mine.was_reset && (self.has_gap || record_is_paused());
}

static void serve(enum request request, cr_name name, unsigned set_count)
{
    if (!mine.started)
        start(mine.set < set_count ? mine.set : 0);
    else if (request == PREPARE)
        rotate_if_due(set_count);
    if (request == PREPARE)
        return;
    if (request == RESET) {
        counter_set_reset();
        mine.was_reset = true;
    }
    record_reading(name);
    if (request == AT_BEGIN)
        mine.open_spans++;
    else if (request == AT_END && mine.open_spans)
        mine.open_spans--;
    else if (request == READ && rotate_if_due(set_count))
        record_reading(name);
}

__thread volatile unsigned corering_adapter_busy __attribute__((tls_model("initial-exec")));

/* Unlike the cleanups of <pthread.h>, these also run when a longjmp() passes them. */
void push_cleanup(struct _pthread_cleanup_buffer *cleanup, void (*run)(void *),
                  void *context) __asm__("_pthread_cleanup_push");
void pop_cleanup(struct _pthread_cleanup_buffer *cleanup, int runs) __asm__("_pthread_cleanup_pop");

struct before_request {
    unsigned adapter_busy;
    int cancel_state;
};

/* At a jump, an adapter around the request may already have gone back further. */
static void end_request(void *context)
{
    const struct before_request *before = context;

    if (corering_adapter_busy > before->adapter_busy)
        corering_adapter_busy = before->adapter_busy;
    mine.busy = false;
    if (before->cancel_state == PTHREAD_CANCEL_ENABLE)
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
}

static void handle(enum request request, cr_name name)
{
    unsigned set_count = configured_sets();

    if (!set_count || mine.busy || (request <= READ && record_is_paused()))
        return;

    int saved_errno = errno;
    struct before_request before = {corering_adapter_busy, PTHREAD_CANCEL_DISABLE};
    struct _pthread_cleanup_buffer cleanup;

    push_cleanup(&cleanup, end_request, &before);
    mine.busy = true;
    /* PAPI calls read() and close(), where the thread could otherwise be cancelled. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before.cancel_state);
    corering_adapter_busy++;
    serve(request, name, set_count);
    end_request(&before);
    pop_cleanup(&cleanup, false);
    errno = saved_errno;
}

void counters_prepare_span(void)
{
    if (!corering_adapter_busy && (!mine.started || mine.attachment != self.attachment ||
                                   SHM_ONCE(session()->header->settings.counter_rotate_ns)))
        handle(PREPARE, NULL);
}

void counters_read_at_span(cr_name name, int is_begin)
{
    if (mine.started)
        handle(is_begin ? AT_BEGIN : AT_END, name);
}

void cr_read_counters(cr_name name)
{
    if (cr_enabled(name))
        handle(READ, name);
}

void cr_reset_counters(void)
{
    if (configured_sets())
        handle(RESET, CR_NAME("counters"));
}

void cr_use_counter_set(unsigned set)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    unsigned set_count = configured_sets();

    if (set < set_count && (set != mine.set || !mine.started)) {
        mine.set = (uint8_t)set;
        mine.started = false;
        handle(USE_SET, CR_NAME("counters"));
    } else if (set_count && set >= set_count && !atomic_flag_test_and_set(&warned)) {
        int saved_errno = errno;

        counter_set_warn("cr_use_counter_set() is ignored",
                         "counters.sets has no such set; the first is 0");
        errno = saved_errno;
    }
}
