#include "libproducer/adapters/cuda/recorder.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "libproducer/adapters/cuda/records.h"

enum {
    BUFFERS = 768,
    SMALL_BUFFERS = 288, /* Enough for the thousand or so launches that the driver queues. */
    BUFFER_BYTES = 64 << 10,
    FEWEST_RECORDS = 4,
    MOST_RECORDS = 256,
    RECORD_BYTES = BUFFER_BYTES / MOST_RECORDS, /* About a kernel's. */
    NAP_MS = 25,
    NAPS_PER_FLUSH = 10,
    LONGEST_FINISH_MS = 3000,
};

enum { FREE, LENT, FILLED };
enum { ABSENT, RUNNING, FINISHING, FINISHED };

/* Each is a block of its own, in case another client of CUPTI gets it and frees it. */
static struct buffer {
    uint8_t *bytes;
    size_t valid_size;
    uint64_t turn; /* When it was lent. */
    atomic_int state;
} buffers[BUFFERS];

static size_t taken_since_flush;
static atomic_size_t pace; /* The records that came back between the last two flushes. */
static _Atomic uint64_t turns;
static atomic_int stage;
static _Atomic pid_t owner;

/* CUPTI keeps a buffer for as long as any record in it is unfinished. On a GPU that never rests,
 * that is until the buffer is full. So a buffer takes only what the GPU finishes between two
 * flushes, however far ahead the launches are, unless buffers are running short. */
void CUPTIAPI recorder_lend(uint8_t **bytes, size_t *size, size_t *most_records)
{
    const size_t finished = atomic_load_explicit(&pace, memory_order_relaxed);

    *bytes = NULL;
    *size = *most_records = 0;
    for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
        /* [free] Pairs with the store in drain(), which has read the buffer by then. */
        if (atomic_load_explicit(&buffer->state, memory_order_relaxed) == FREE &&
            atomic_compare_exchange_strong(&buffer->state, &(int){FREE}, LENT)) {
            buffer->turn = atomic_fetch_add_explicit(&turns, 1, memory_order_relaxed);
            *bytes = buffer->bytes;
            *most_records = buffer < buffers + SMALL_BUFFERS
                                ? MIN(MAX(finished, FEWEST_RECORDS), MOST_RECORDS)
                                : MOST_RECORDS;
            *size = MAX(*most_records * RECORD_BYTES, BUFFER_BYTES / 8);
            return;
        }
    }
}

void CUPTIAPI recorder_take_back(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
                                 size_t valid_size)
{
    (void)context, (void)stream, (void)size;
    for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
        if (buffer->bytes == bytes) {
            buffer->valid_size = valid_size;
            /* [filled] Pairs with the load in oldest_filled(). */
            atomic_store_explicit(&buffer->state, FILLED, memory_order_release);
            return;
        }
    }
}

/* Returns how many records are lost. What follows an invalid one cannot be counted. */
static size_t record_buffer(const struct buffer *buffer)
{
    CUpti_Activity *record = NULL;
    CUptiResult result;
    size_t lost = 0;

    while ((result = cupti.ActivityGetNextRecord(buffer->bytes, buffer->valid_size, &record)) ==
           CUPTI_SUCCESS) {
        lost += !records_take(record);
        taken_since_flush++;
    }
    return lost + (result == CUPTI_ERROR_INVALID_KIND);
}

/* Readers can put only so much work back in order. */
static struct buffer *oldest_filled(void)
{
    struct buffer *oldest = NULL;

    for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
        /* [filled] Pairs with the store in recorder_take_back(). */
        if (atomic_load_explicit(&buffer->state, memory_order_acquire) == FILLED &&
            (!oldest || buffer->turn < oldest->turn))
            oldest = buffer;
    }
    return oldest;
}

static size_t drain(void)
{
    size_t lost = 0;

    records_start_batch();
    for (int count = 0; count < BUFFERS; count++) {
        struct buffer *buffer = oldest_filled();

        if (!buffer)
            break;
        lost += record_buffer(buffer);
        /* [free] Pairs with the exchange in recorder_lend(). */
        atomic_store_explicit(&buffer->state, FREE, memory_order_release);
    }
    return lost;
}

static void count_lost(size_t lost)
{
    static int64_t total;

    if (lost > 0)
        cr_counter(NAME("gpu_records_lost", CR_UNCLASSIFIED), total += (int64_t)lost);
}

/* cuptiActivityFlushPeriod() would not do: it hands over only buffers that are full. */
static void flush(uint32_t flags)
{
    size_t dropped = 0;

    cupti.ActivityFlushAll(flags);
    cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped);
    count_lost(drain() + dropped);
    atomic_store_explicit(&pace, taken_since_flush, memory_order_relaxed);
    taken_since_flush = 0;
}

static void *run(void *unused)
{
    corering_adapter_busy++;
    pthread_setname_np(pthread_self(), CR_GPU_RECORDER);
    cr_set_thread_name(CR_GPU_RECORDER);
    cr_state(NAME(CR_GPU_RECORDER, CR_IDLE));
    for (unsigned naps = 1; atomic_load(&stage) != FINISHING; naps++) {
        poll(NULL, 0, NAP_MS);
        if (naps % NAPS_PER_FLUSH == 0)
            flush(0);
        else
            count_lost(drain());
    }
    /* A forced flush gives up the work that is still running, so it comes only at the end. */
    flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    /* [finished] Pairs with the load in recorder_finish(). */
    atomic_store(&stage, FINISHED);
    return unused;
}

bool recorder_start(void)
{
    sigset_t all, before;
    pthread_t thread;

    for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
        buffer->bytes = adapter_allocate(BUFFER_BYTES);
        if (!buffer->bytes)
            return false;
    }
    /* The program's signals are not for this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    const bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        pthread_detach(thread);
        atomic_store(&stage, RUNNING);
        atomic_store(&owner, getpid());
    }
    return started;
}

void recorder_finish(void)
{
    const int error = errno;
    int cancel_state;

    if (atomic_load(&owner) != getpid())
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    atomic_compare_exchange_strong(&stage, &(int){RUNNING}, FINISHING);
    /* [finished] Pairs with the store in run(). */
    for (int ms = 0; ms < LONGEST_FINISH_MS && atomic_load(&stage) != FINISHED; ms++)
        poll(NULL, 0, 1);
    if (atomic_exchange(&owner, 0) && atomic_load(&stage) != FINISHED)
        cr_notice("--trace cuda: the last flush took too long, so the last GPU work is missing");
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
}
