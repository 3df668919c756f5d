/*
 * Memory ordering, with the kernel's perf_output_put_handle() and perf_output_begin():
 * [head] we acquire data_head, so the records before it are complete;
 * [tail] we release data_tail, so the kernel overwrites only what we have copied.
 */
#include "sampler/rings.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sampler/clock.h"

enum { LARGEST_RING = 512 << 10, SMALLEST_RING = 32 << 10 };
enum { SMALLEST_QUEUE = 8 << 20, LARGEST_QUEUE = 256 << 20 };

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t head, tail;
    uint64_t crowded_at,
        full_at; /* When it was last found full: where room ran short, and the head. */
    struct perf_event_header header; /* These two are of the record at `tail`. */
    struct record_origin origin;
};

enum { STACK_ENDS = 4096 };

struct stack_end {
    int tid;
    uint64_t address;
    uint64_t changed_at; /* When a thread with this place in the table last ended or called exec. */
};

struct rings {
    int count;
    size_t page_size, ring_size, queue_size;
    size_t nearly_full; /* With this many bytes, a ring may have no room for a sample. */
    struct ring *items, **heap;
    struct pollfd *fds; /* The last one asks the thread to stop. */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* Covers the rings, and what follows. */
    uint8_t *queues;      /* Two: one is filled while the caller reads the other. */
    int filling;
    size_t filled;
    uint64_t until;
    struct stack_end stack_ends[STACK_ENDS];
};

static void copy_out(const struct rings *rings, const struct ring *ring, size_t offset, void *to,
                     size_t size)
{
    const size_t at = (ring->tail + offset) & (rings->ring_size - 1);
    const size_t first = MIN(size, rings->ring_size - at);

    memcpy(to, ring->data + at, first);
    if (first < size)
        memcpy((uint8_t *)to + first, ring->data, size - first);
}

/* Whether the ring has another record up to this time. */
static bool peek(const struct rings *rings, struct ring *ring, uint64_t until)
{
    if (ring->tail == ring->head)
        return false;
    copy_out(rings, ring, 0, &ring->header, sizeof ring->header);
    copy_out(rings, ring,
             ring->header.type == PERF_RECORD_SAMPLE ? sizeof ring->header
                                                     : ring->header.size - sizeof ring->origin,
             &ring->origin, sizeof ring->origin);
    return ring->origin.time <= until;
}

static struct stack_end *stack_end_of(struct rings *rings, int tid)
{
    return &rings->stack_ends[(unsigned)tid % STACK_ENDS];
}

void rings_trim_stacks(struct rings *rings, int tid, uint64_t time, uint64_t end)
{
    struct stack_end *known = stack_end_of(rings, tid);

    pthread_mutex_lock(&rings->lock);
    if (time > known->changed_at)
        *known = (struct stack_end){tid, end, known->changed_at};
    pthread_mutex_unlock(&rings->lock);
}

/* How much of the sample's stack can hold frames. */
static uint64_t useful_stack(struct rings *rings, const struct ring *ring)
{
    const struct stack_end *known = stack_end_of(rings, ring->origin.tid);
    uint64_t pointer;

    copy_out(rings, ring, offsetof(struct record_sample, registers[LAYOUT_STACK_POINTER]), &pointer,
             sizeof pointer);
    return known->tid == ring->origin.tid && pointer < known->address ? known->address - pointer
                                                                      : UINT64_MAX;
}

static bool enqueue(struct rings *rings, struct ring *ring)
{
    struct queued *queued =
        (struct queued *)(rings->queues + rings->filling * rings->queue_size + rings->filled);
    size_t size = ring->header.size;
    uint64_t copied = 0, useful = UINT64_MAX;

    if (rings->filled + sizeof *queued + size > rings->queue_size)
        return false;
    if (ring->header.type == PERF_RECORD_SAMPLE && size > sizeof(struct record_sample)) {
        copy_out(rings, ring, size - sizeof copied, &copied, sizeof copied);
        useful = useful_stack(rings, ring);
        size = sizeof(struct record_sample) + MIN(copied, useful);
    } else if ((ring->header.type == PERF_RECORD_COMM &&
                ring->header.misc & PERF_RECORD_MISC_COMM_EXEC) ||
               ring->header.type == PERF_RECORD_EXIT) {
        *stack_end_of(rings, ring->origin.tid) =
            (struct stack_end){.changed_at = ring->origin.time};
    }
    const uint64_t end = ring->tail + ring->header.size;
    *queued = (struct queued){.size = sizeof *queued + (size + 7) / 8 * 8,
                              .fills_ring = end == ring->full_at,
                              .crowds_ring = end >= ring->crowded_at && end <= ring->full_at,
                              .cpu = ring - rings->items,
                              .is_trimmed = useful < copied,
                              .stack_copied = MIN(copied, useful),
                              .origin = ring->origin};
    copy_out(rings, ring, 0, queued->record, size);
    rings->filled += queued->size;
    ring->tail = end;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE); /* [tail] */
    return true;
}

static void sift_down(struct ring **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->origin.time < heap[child]->origin.time;
        struct ring *parent = heap[at];
        if (parent->origin.time <= heap[child]->origin.time)
            return;
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

/*
 * The clock is read before the heads. A record that causes another is complete before that one's
 * time, so no effect is ever taken without its cause. Returns false if the queue is full.
 */
static bool drain(struct rings *rings)
{
    const uint64_t now = clock_read(CLOCK_MONOTONIC);
    struct ring **heap = rings->heap;
    size_t count = 0;

    for (struct ring *ring = rings->items; ring < rings->items + rings->count; ring++) {
        if (ring->control)
            ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE); /* [head] */
        if (ring->head - ring->tail >= rings->nearly_full) {
            ring->crowded_at = ring->tail + rings->nearly_full;
            ring->full_at = ring->head;
        }
        if (peek(rings, ring, now))
            heap[count++] = ring;
    }
    for (size_t i = count / 2; i--;)
        sift_down(heap, count, i);
    while (count) {
        if (!enqueue(rings, heap[0]))
            return false;
        if (!peek(rings, heap[0], now))
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    rings->until = now;
    return true;
}

static void *keep_draining(void *argument)
{
    enum { RETRY_MS = 5 };
    struct rings *rings = argument;

    for (bool has_room = true; !rings->fds[rings->count].revents;) {
        poll(rings->fds, rings->count + 1, has_room ? -1 : RETRY_MS);
        pthread_mutex_lock(&rings->lock);
        has_room = drain(rings);
        pthread_mutex_unlock(&rings->lock);
    }
    return NULL;
}

struct batch rings_take(struct rings *rings)
{
    pthread_mutex_lock(&rings->lock);
    drain(rings);
    const struct batch batch = {rings->queues + rings->filling * rings->queue_size, rings->filled,
                                rings->until, rings->filled > rings->queue_size / 4};
    rings->filling = !rings->filling;
    rings->filled = 0;
    pthread_mutex_unlock(&rings->lock);
    return batch;
}

static void unmap_rings(struct rings *rings)
{
    for (struct ring *ring = rings->items; ring < rings->items + rings->count; ring++) {
        if (ring->control)
            munmap(ring->control, rings->page_size + rings->ring_size);
        ring->control = NULL;
    }
}

static int map_rings(struct rings *rings)
{
    for (int cpu = 0; cpu < rings->count; cpu++) {
        if (rings->fds[cpu].fd < 0)
            continue;
        uint8_t *memory = mmap(NULL, rings->page_size + rings->ring_size, PROT_READ | PROT_WRITE,
                               MAP_SHARED, rings->fds[cpu].fd, 0);
        if (memory == MAP_FAILED) {
            const int error = errno;

            unmap_rings(rings);
            return -error;
        }
        rings->items[cpu] =
            (struct ring){.control = (void *)memory, .data = memory + rings->page_size};
    }
    return 0;
}

/* The user's other profilers may have taken part of the allowance of locked memory. */
static int map_largest_rings(struct rings *rings, size_t stack_size)
{
    const size_t smallest = MAX(MAX(SMALLEST_RING, rings->page_size), 3 * stack_size);
    int error;

    rings->ring_size = LARGEST_RING;
    while ((error = map_rings(rings)) && rings->ring_size / 2 >= smallest)
        rings->ring_size /= 2;
    rings->nearly_full = rings->ring_size - MAX(rings->ring_size / 8, stack_size + 512);
    return error;
}

static int start_thread(struct rings *rings)
{
    sigset_t all, before;

    rings->queues = mmap(NULL, 2 * rings->queue_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (rings->queues == MAP_FAILED ||
        madvise(rings->queues, 2 * rings->queue_size, MADV_DONTDUMP) != 0 ||
        (rings->fds[rings->count].fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return -errno;
    /* Keeps the copies out of swap, where the limit on locked memory allows it. */
    mlock2(rings->queues, 2 * rings->queue_size, MLOCK_ONFAULT);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&rings->thread, NULL, keep_draining, rings);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    rings->has_thread = !error;
    return -error;
}

int rings_open(struct rings **opened, const int *fds, int cpu_count,
               const struct sampler_settings *settings)
{
    const size_t half_a_second = (size_t)cpu_count * settings->hertz * settings->stack_size / 2;
    struct rings *rings = g_new(struct rings, 1);

    *rings = (struct rings){.count = cpu_count,
                            .page_size = sysconf(_SC_PAGESIZE),
                            .queue_size = CLAMP(half_a_second, SMALLEST_QUEUE, LARGEST_QUEUE) & ~63,
                            .items = g_new0(struct ring, cpu_count),
                            .heap = g_new(struct ring *, cpu_count),
                            .fds = g_new0(struct pollfd, cpu_count + 1),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .queues = MAP_FAILED};
    for (int i = 0; i <= cpu_count; i++)
        rings->fds[i] = (struct pollfd){i < cpu_count ? fds[i] : -1, POLLIN, 0};
    int error = map_largest_rings(rings, settings->stack_size);
    if (!error)
        error = start_thread(rings);
    if (error)
        rings_close(rings);
    else
        *opened = rings;
    return error;
}

void rings_close(struct rings *rings)
{
    const int stop = rings->fds[rings->count].fd;

    if (rings->has_thread) {
        eventfd_write(stop, 1);
        pthread_join(rings->thread, NULL);
    }
    if (stop >= 0)
        close(stop);
    if (rings->queues != MAP_FAILED)
        munmap(rings->queues, 2 * rings->queue_size);
    unmap_rings(rings);
    g_free(rings->items);
    g_free(rings->heap);
    g_free(rings->fds);
    g_free(rings);
}

size_t rings_size(const struct rings *rings)
{
    return rings->ring_size;
}
