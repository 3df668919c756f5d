/* Many rings, more workers than cores, and a collector that is killed: still one ordered stream. */
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectord/drain/recorder.h"
#include "libtrace/include/reader.h"
#include "shm-layout/clock.h"
#include "shm-layout/common_ring.h"
#include "shm-layout/table.h"
#include "tests/unit/unit.h"

enum { CORES = 22, SPARES = 2, RINGS = CORES + SPARES, RING_SHIFT = 20, TABLE_SHIFT = 4 };
enum { THREADS = 30, LEAVERS = 4, NAMES = 40, EVENTS = 200000, MAX_DEPTH = 12 };
enum { SMALL_CHUNKS = 64 << 10 }; /* As a file's size. */

static struct session session = {.name = "windows"};
static struct shm_segment *const segment = &session.segment;
static char folder[64];
static uint16_t names[NAMES];

static struct {
    uint64_t seed, ticks, events, spare_events;
    struct model_thread {
        uint16_t ring, depth, stack[MAX_DEPTH];
        uint64_t counted;
        bool has_left;
    } threads[1 + THREADS];
} model;

static unsigned pick(unsigned count)
{
    return next_random(&model.seed) % count;
}

static void emit(unsigned slot, unsigned kind, uint16_t name)
{
    struct model_thread *thread = &model.threads[slot];
    const struct shm_ring_view *view = &segment->rings[thread->ring];
    uint64_t *record = (uint64_t *)(view->data + view->ring->write_pos);
    unsigned words = 0;

    if (kind == SHM_KIND_COUNTER)
        record[2 + words++] = thread->counted++;
    if (thread->ring >= CORES)
        record[2 + words++] = thread->counted / 64 % CORES;
    record[0] = model.ticks;
    record[1] = SHM_TAG(slot, name, kind, words);
    view->ring->write_pos += SHM_RECORD_HEADER_SIZE + 8 * words;
    assert_true(view->ring->write_pos <= view->mask);
    model.events++;
    model.spare_events += thread->ring >= CORES;
}

static void emit_cancelled(unsigned slot)
{
    const struct shm_ring_view *view = shm_common_ring(segment);
    const uint64_t record[] = {model.ticks, SHM_TAG(slot, names[0], SHM_KIND_COUNTER, 2), 0,
                               SHM_CANCELLED};

    memcpy(view->data + view->ring->write_pos, record, sizeof record);
    view->ring->write_pos += sizeof record;
}

static void step(unsigned slot)
{
    struct model_thread *thread = &model.threads[slot];

    if (thread->ring == RINGS - 1 && pick(50) == 0)
        emit_cancelled(slot);
    if (pick(3) == 0)
        emit(slot, SHM_KIND_COUNTER, names[0]);
    else if (pick(MAX_DEPTH) < thread->depth)
        emit(slot, SHM_KIND_END, thread->stack[--thread->depth]);
    else
        emit(slot, SHM_KIND_BEGIN, thread->stack[thread->depth++] = names[pick(NAMES)]);
}

static void leave(unsigned slot)
{
    struct model_thread *thread = &model.threads[slot];

    while (thread->depth)
        emit(slot, SHM_KIND_END, thread->stack[--thread->depth]);
    thread->has_left = true;
    segment->threads[slot].exit_ticks = model.ticks;
    segment->threads[slot].state = SHM_STATE_WORD(SHM_EXITING, 1, slot);
}

/* The pace changes by orders of magnitude, so that windows overflow and start again. In some phases
 * more events than a chunk holds have one time, and in some a single thread is busy. */
static void fill_rings(void)
{
    while (model.events < EVENTS) {
        const unsigned longest_gap = 1u << 2 * pick(7), busy = pick(4) ? THREADS : 1;
        const unsigned first = pick(THREADS);

        model.ticks += 1 + pick(2) * 1000000;
        model.threads[1 + pick(THREADS)].ring = pick(RINGS);
        for (unsigned count = pick(6000); count > 0; count--) {
            const unsigned slot = 1 + (first + pick(busy)) % THREADS;

            model.ticks += pick(longest_gap);
            if (!model.threads[slot].has_left)
                step(slot);
        }
        const unsigned leaver = 1 + model.events * LEAVERS / EVENTS;
        if (!model.threads[leaver].has_left)
            leave(leaver);
    }
    for (unsigned slot = 1; slot <= THREADS; slot++)
        if (!model.threads[slot].has_left)
            leave(slot);
}

static void make_segment(uint64_t seed)
{
    struct shm_geometry geometry = {SHM_CLOCK_MONOTONIC, CORES, SPARES, TABLE_SHIFT, {0}};

    assert_non_null(mkdtemp(strcpy(folder, "/tmp/corering-windows-XXXXXX")));
    memset(geometry.ring_shift, RING_SHIFT, RINGS);
    session.fd = memfd_create("segment", 0);
    assert_int_equal(ftruncate(session.fd, (off_t)shm_geometry_size(&geometry)), 0);
    assert_int_equal(shm_segment_map_new(segment, session.fd, &geometry), 0);
    segment->id = 1;
    segment->ns_per_tick = 1ull << 32;
    shm_tables_reset(segment);
    for (unsigned i = 0; i < NAMES; i++)
        names[i] = SHM_TAG_NAME(shm_intern_name(segment, (char[]){(char)('0' + i), 0}, 1)->tag);

    model = (__typeof__(model)){.seed = seed, .ticks = 1};
    segment->processes[1] = (struct shm_process){.state = SHM_LIVE, .id = 1, .has_threads = 1};
    segment->header->processes_used = 2;
    segment->header->threads_used = 1 + THREADS;
    for (unsigned slot = 1; slot <= THREADS; slot++) {
        segment->threads[slot].start_ticks = 1;
        segment->threads[slot].state = SHM_STATE_WORD(SHM_LIVE, 1, slot);
        model.threads[slot].ring = slot % RINGS;
    }
    fill_rings();
    assert_true(model.ticks < shm_ticks(segment));
}

static struct recorder *start_recorder(unsigned threads)
{
    static struct config config;
    char error[TRACE_ERROR_SIZE];

    config_load(&config, NULL, NULL, error);
    config.collector.threads = threads;
    config.output.rotate_size = SMALL_CHUNKS;
    config.output.keep_free.unit = SPACE_BYTES;
    struct recorder *recorder =
        recorder_open(&session, &config, place_make(folder, RECORDER_SUFFIX, error), folder);
    return recorder && recorder_start(recorder) ? recorder : NULL;
}

static bool collect_all(struct recorder *recorder)
{
    const bool is_done = recorder_survey(recorder, 0) && recorder_finish(recorder);

    recorder_free(recorder);
    return is_done && !session.damage;
}

/* Returns whether it has finished before that many more chunks were written. */
static bool collect_until_killed(unsigned threads, uint64_t chunks)
{
    const uint64_t before = segment->header->released;
    const pid_t collector = fork();
    int status;

    if (!collector) {
        struct recorder *recorder = start_recorder(threads);

        _exit(!recorder || !collect_all(recorder));
    }
    while (!waitpid(collector, &status, WNOHANG)) {
        if (segment->header->released - before > chunks)
            kill(collector, SIGKILL);
        shm_sleep(100000);
    }
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return status == 0;
}

static void assert_each_once_and_in_order(void)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = trace_open(folder, &(struct trace_options){0}, error);
    uint64_t counted[1 + THREADS] = {0}, events = 0, exits = 0;
    struct trace_summary summary;

    assert_non_null(reader);
    for (const struct trace_event *event; (event = trace_next(reader));) {
        assert_int_equal(event->flags, 0);
        if (event->type == TRACE_COUNTER)
            assert_int_equal(event->args[0].u, counted[event->thread->tid]++);
        events += trace_type_is_event(event->type);
        exits += event->type == TRACE_THREAD_EXIT;
    }
    trace_summarize(reader, &summary);
    assert_true(summary.complete && !summary.damaged_places);
    assert_int_equal(events, model.events);
    assert_int_equal(exits, THREADS);
    const struct trace_totals *totals = &trace_stream_at(reader, 0)->totals;
    assert_int_equal(totals->events, model.events);
    assert_int_equal(totals->spare_events, model.spare_events);
    /* A record that a window had passed over would be late in the next. */
    assert_int_equal(totals->late, 0);
    trace_close(reader);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void clean_up(void)
{
    shm_segment_unmap(segment);
    close(session.fd);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void try_with(unsigned threads, unsigned most_chunks)
{
    make_segment(threads + most_chunks);
    while (!collect_until_killed(threads, most_chunks / 2 + pick(most_chunks / 2)))
        continue;
    assert_each_once_and_in_order();
    clean_up();
}

static void any_number_of_threads_writes_the_same_events(void **state)
{
    (void)state;
    for (unsigned threads = 1; threads <= CONFIG_MAX_THREADS; threads *= 4)
        try_with(threads, EVENTS);
}

static void a_kill_loses_nothing_and_repeats_nothing(void **state)
{
    (void)state;
    try_with(2, 40);
    try_with(9, 40);
}

static void workers_join_in_the_middle_of_a_backlog_and_leave_after_it(void **state)
{
    (void)state;
    make_segment(0);
    struct recorder *recorder = start_recorder(0);
    assert_non_null(recorder);
    assert_int_equal(recorder->windows.crew.size, 0);
    /* As if there were eight cores, and the first window took an hour. */
    recorder->windows.staffing = staffing_for(0, 8);
    recorder->windows.staffing.work_ns = 3600000000000;
    const uint64_t lag_ns = shm_ticks(segment) - model.ticks / 2;
    assert_true(recorder_drain(recorder, lag_ns));
    /* Unless this thread was held up for so long that all is drained. */
    if (drain_has_records(&recorder->drain))
        assert_int_equal(recorder->windows.crew.size, 8);
    assert_true(recorder_drain(recorder, 0));
    assert_int_equal(recorder->windows.crew.size, 0);
    assert_true(collect_all(recorder));
    assert_each_once_and_in_order();
    clean_up();
}

/* For a tenth of a second, in which a millisecond of events takes this long. */
static unsigned workers_after(struct staffing *staffing, uint64_t *trace_ns, uint64_t work_ns)
{
    for (int i = 0; i < 100; i++)
        staffing_note(staffing, *trace_ns += 1000000, (struct effort){work_ns, 5 * work_ns, false});
    return staffing->workers;
}

static void workers_come_with_the_load_and_go_after_it(void **state)
{
    struct staffing automatic = staffing_for(0, 128), few = staffing_for(0, 4);
    struct staffing alone = staffing_for(0, 1), fixed = staffing_for(3, 128);
    uint64_t ns = 0;

    (void)state;
    assert_int_equal(workers_after(&automatic, &ns, 600000), 0);
    assert_int_equal(workers_after(&automatic, &ns, 3000000), 5);
    assert_int_equal(workers_after(&automatic, &ns, 100000000), 16);
    assert_int_equal(workers_after(&automatic, &ns, 0), 16);
    for (int i = 0; i < 25; i++)
        workers_after(&automatic, &ns, 1000);
    assert_int_equal(automatic.workers, 0);
    assert_int_equal(workers_after(&few, &ns, 100000000), 4);
    assert_int_equal(workers_after(&alone, &ns, 100000000), 0);
    assert_int_equal(workers_after(&fixed, &ns, 100000000), 3);
    assert_int_equal(workers_after(&fixed, &(uint64_t){100 * ns}, 0), 3);
}

/* It has half a core, and makes windows for two thirds of that. The programs go at its pace. */
static void a_collector_that_holds_programs_up_gets_workers(void **state)
{
    struct staffing staffing = staffing_for(0, 128);

    (void)state;
    for (uint64_t ns = 1000000; ns < 100000000; ns += 1000000)
        staffing_note(&staffing, ns, (struct effort){333000, 666000, true});
    assert_int_equal(staffing.workers, 2);
}

static unsigned most_workers_under(int resource, rlim_t bytes)
{
    struct rlimit before;

    assert_int_equal(getrlimit(resource, &before), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){bytes, before.rlim_max}), 0);
    const unsigned most = staffing_for(0, 128).most;
    setrlimit(resource, &before);
    return most;
}

static void only_workers_that_fit_the_limits_on_memory_come_unasked(void **state)
{
    (void)state;
    assert_int_equal(most_workers_under(RLIMIT_AS, 100 << 20), 0);
    assert_int_equal(most_workers_under(RLIMIT_DATA, 100 << 20), 0);
    assert_int_equal(most_workers_under(RLIMIT_DATA, 2ull << 30), 4);
}

static void measure_stack(void *size, void *scratch)
{
    pthread_attr_t attributes;

    (void)scratch;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, size);
    pthread_attr_destroy(&attributes);
}

static void a_high_limit_on_stacks_makes_workers_no_larger(void **state)
{
    pthread_attr_t usual, huge;
    struct crew crew;
    size_t size = 0;

    (void)state;
    pthread_getattr_default_np(&usual);
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, 1 << 30);
    pthread_setattr_default_np(&huge);
    crew_init(&crew, measure_stack, 0);
    crew_resize(&crew, 1);
    pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&usual);
    pthread_attr_destroy(&huge);
    crew_submit(&crew, &size);
    crew_await(&crew);
    crew_free(&crew);
    assert_in_range(size, 1, 64 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_threads_writes_the_same_events),
        cmocka_unit_test(a_kill_loses_nothing_and_repeats_nothing),
        cmocka_unit_test(workers_join_in_the_middle_of_a_backlog_and_leave_after_it),
        cmocka_unit_test(a_collector_that_holds_programs_up_gets_workers),
        cmocka_unit_test(only_workers_that_fit_the_limits_on_memory_come_unasked),
        cmocka_unit_test(a_high_limit_on_stacks_makes_workers_no_larger),
        cmocka_unit_test(workers_come_with_the_load_and_go_after_it)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
