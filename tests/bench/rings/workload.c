/*
 * Each thread walks a call graph of 1,000 functions at random, 6 callees to a function and up to 8
 * deep. Of its events, 70% begin or end a span, 10% send or receive a message with five arguments,
 * 8% are counters, 6% gauges, 4% marks and 2% marks with three arguments. The gaps between them
 * run from 50 ns to 26 us, evenly by octave, so 256 threads make some 55 million events a second.
 */
#include "tests/bench/rings/workload.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "shm-layout/clock.h"
#include "shm-layout/kinds.h"
#include "shm-layout/table.h"

enum { FUNCTIONS = 1000, CALLEES = 6, MAX_DEPTH = 8, METRICS = 8, NEIGHBOURS = 4 };
enum { SHORTEST_GAP_NS = 50, GAP_OCTAVES = 9, SLICE_NS = 1000000, PROCESS = 1 };

struct walker {
    const struct shm_ring_view *view;
    uint64_t write_pos, ticks, random;
    uint16_t self, depth, stack[MAX_DEPTH];
    int64_t counters[METRICS];
    double gauges[METRICS];
    /* By direction. `arrived` is what the neighbour had sent when this slice of time began. */
    uint64_t sent[NEIGHBOURS], arrived[NEIGHBOURS], received[NEIGHBOURS];
};

static const struct shm_segment *segment;
static struct walker walkers[WORKLOAD_THREADS];
static uint16_t functions[FUNCTIONS], counters[METRICS], gauges[METRICS], marks[METRICS];
static uint16_t message_name, copy_kind;
static uint64_t events;

/* A 16 by 16 torus. Direction d ^ 1 is the opposite of d. */
static unsigned neighbour(unsigned thread, unsigned direction)
{
    static const int steps[NEIGHBOURS] = {1, -1, 16, -16};

    return (thread + steps[direction]) % WORKLOAD_THREADS;
}

static unsigned pick(struct walker *walker, unsigned count)
{
    walker->random = walker->random * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)((walker->random >> 32) * count >> 32);
}

static uint64_t ticks_in(uint64_t ns)
{
    return (ns << 32) / segment->ns_per_tick;
}

static void emit(struct walker *walker, unsigned kind, uint16_t name, const uint64_t *words,
                 unsigned count)
{
    uint64_t *record = (uint64_t *)(walker->view->data + (walker->write_pos & walker->view->mask));
    unsigned gap_ns = SHORTEST_GAP_NS << pick(walker, GAP_OCTAVES);

    record[0] = walker->ticks;
    record[1] = SHM_TAG(1 + walker->self, name, kind, count);
    for (unsigned i = 0; i < count; i++)
        record[2 + i] = words[i];
    walker->write_pos += SHM_RECORD_HEADER_SIZE + 8 * count;
    walker->ticks += ticks_in(gap_ns + pick(walker, gap_ns));
    events++;
}

static void leave(struct walker *walker)
{
    emit(walker, SHM_KIND_END, functions[walker->stack[--walker->depth]], NULL, 0);
}

static void call_or_leave(struct walker *walker)
{
    if (pick(walker, MAX_DEPTH) < walker->depth) {
        leave(walker);
        return;
    }
    unsigned caller = walker->depth ? walker->stack[walker->depth - 1] : 0;
    unsigned callee = (caller * CALLEES + 1 + pick(walker, CALLEES)) % FUNCTIONS;

    walker->stack[walker->depth++] = callee;
    emit(walker, SHM_KIND_BEGIN, functions[callee], NULL, 0);
}

static void emit_message(struct walker *walker, unsigned kind, unsigned direction, uint64_t serial)
{
    unsigned peer = neighbour(walker->self, direction);
    unsigned sender = kind == SHM_KIND_SEND ? walker->self : peer;
    unsigned tag = kind == SHM_KIND_SEND ? direction : direction ^ 1;
    uint64_t id = (serial * WORKLOAD_THREADS + sender) * NEIGHBOURS + tag + 1;
    uint64_t bytes = 8 + 8 * (id * 0x9e3779b97f4a7c15u >> 54);

    emit(walker, kind, message_name, (uint64_t[]){peer, bytes, tag, 0, id}, 5);
}

static void communicate(struct walker *walker)
{
    unsigned direction = pick(walker, NEIGHBOURS);

    if (pick(walker, 2) && walker->received[direction] < walker->arrived[direction])
        emit_message(walker, SHM_KIND_RECEIVE, direction, walker->received[direction]++);
    else
        emit_message(walker, SHM_KIND_SEND, direction, walker->sent[direction]++);
}

static void step(struct walker *walker)
{
    unsigned percent = pick(walker, 100), metric = pick(walker, METRICS);
    uint64_t word;

    if (percent < 70) {
        call_or_leave(walker);
    } else if (percent < 80) {
        communicate(walker);
    } else if (percent < 88) {
        word = walker->counters[metric] += (int)pick(walker, 200) - 50;
        emit(walker, SHM_KIND_COUNTER, counters[metric], &word, 1);
    } else if (percent < 94) {
        walker->gauges[metric] = 0.9 * walker->gauges[metric] + pick(walker, 1000) / 1e3;
        memcpy(&word, &walker->gauges[metric], sizeof word);
        emit(walker, SHM_KIND_GAUGE, gauges[metric], &word, 1);
    } else if (percent < 98) {
        emit(walker, SHM_KIND_MARK, marks[metric], NULL, 0);
    } else {
        word = 0x7f0000000000 + ((uint64_t)walker->self << 26) + 64 * pick(walker, 1 << 16);
        emit(walker, copy_kind, marks[metric], (uint64_t[]){word, 64 << metric, walker->depth}, 3);
    }
}

static void intern_names(const char *stem, uint16_t *ids, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        char text[32];

        ids[i] = SHM_TAG_NAME(shm_intern_name(segment, text, sprintf(text, "%s_%u", stem, i))->tag);
    }
}

void workload_start(const struct shm_segment *shared, int fd)
{
    static const char copy[] = "mark to:address bytes:uint depth:int";

    segment = shared;
    intern_names("function", functions, FUNCTIONS);
    intern_names("counter", counters, METRICS);
    intern_names("gauge", gauges, METRICS);
    intern_names("mark", marks, METRICS);
    intern_names("message", &message_name, 1);
    copy_kind = shm_intern_kind(segment, copy, strlen(copy)) - segment->kinds.entries;

    shm_lock(fd, SHM_LOCK_PROCESS + PROCESS, F_WRLCK);
    segment->processes[PROCESS] = (struct shm_process){
        .state = SHM_STATE_WORD(SHM_LIVE, 0, getpid()), .rank = -1, .id = 1, .has_threads = 1};
    segment->header->processes_used = PROCESS + 1;
    for (unsigned i = 0; i < WORKLOAD_THREADS; i++) {
        walkers[i] = (struct walker){.view = &segment->rings[i], .self = i, .random = i};
        segment->threads[1 + i] =
            (struct shm_thread){.state = SHM_STATE_WORD(SHM_LIVE, PROCESS, 1 + i),
                                .worker = (int32_t)i,
                                .start_ticks = shm_ticks(segment)};
    }
    segment->header->threads_used = 1 + WORKLOAD_THREADS;
}

static uint64_t begin_now(void)
{
    uint64_t now = shm_ticks(segment);

    for (struct walker *walker = walkers; walker < walkers + WORKLOAD_THREADS; walker++)
        walker->ticks = now + ticks_in(pick(walker, SHORTEST_GAP_NS << GAP_OCTAVES));
    events = 0;
    return now;
}

static uint64_t publish(void)
{
    for (const struct walker *walker = walkers; walker < walkers + WORKLOAD_THREADS; walker++) {
        while (shm_ticks(segment) < walker->ticks)
            shm_sleep(SLICE_NS);
        /* [publish] Pairs with collectord's load, as a producer's commit does. */
        atomic_store(&walker->view->ring->write_pos, walker->write_pos);
    }
    return events;
}

uint64_t workload_fill(void)
{
    uint64_t until = begin_now();

    for (bool full = false; !full;) {
        until += ticks_in(SLICE_NS);
        for (unsigned i = 0; i < WORKLOAD_THREADS; i++)
            for (unsigned direction = 0; direction < NEIGHBOURS; direction++)
                walkers[i].arrived[direction] =
                    walkers[neighbour(i, direction)].sent[direction ^ 1];
        for (struct walker *walker = walkers; walker < walkers + WORKLOAD_THREADS; walker++) {
            while (walker->ticks < until)
                step(walker);
            full |= walker->write_pos - walker->view->ring->read_pos > walker->view->mask / 4 * 3;
        }
    }
    return publish();
}

uint64_t workload_finish(void)
{
    begin_now();
    for (struct walker *walker = walkers; walker < walkers + WORKLOAD_THREADS; walker++)
        while (walker->depth)
            leave(walker);
    return publish();
}
