#include "polls.h"

#include <pthread.h>
#include <time.h>

/* Cutting runs lets a live trace show a rank that spins, and bounds what a kill can lose. */
#define LONGEST_RUN_NS 1000000000

/*
 * A clock read costs more than a quick poll, and far more in a loop that misses the cache. So while
 * polls come this close together, only some are timed, and a run may end a few polls early.
 */
#define QUICK_POLL_NS 1000
#define MAX_UNTIMED 31
#define POLLS_PER_UNTIMED 8

/* A shorter gap between polls is the loop itself, or a yield. */
#define SHORTEST_WORK_NS 500

/* In a longer gap the thread may have been off its core, which takes a system call to learn. */
#define LONG_GAP_NS 50000

__thread struct poll_runs poll_runs __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static bool has_exit_key;

void polls_record(void)
{
    static cr_kind _Atomic known;
    cr_kind kind = known;

    if (!kind)
        known = kind = cr_define(CR_SHAPE_INTERVAL, "count:uint waited_ns:uint");
    for (const struct poll_run *run = poll_runs.runs; run < poll_runs.runs + poll_runs.count;
         run++) {
        const cr_arg args[] = {
            {.u = 0}, {.u = run->start}, {.u = run->end}, {.u = run->count}, {.u = run->waited_ns}};

        cr_emit(kind, run->name, args, sizeof args / sizeof *args);
    }
    poll_runs.count = 0;
}

/* Since the last call, if that was during this run. */
static uint64_t time_off_core(const struct poll_run *run, cr_time now)
{
    struct timespec cpu;

    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu) != 0)
        return 0;

    uint64_t cpu_ns = cpu.tv_sec * UINT64_C(1000000000) + cpu.tv_nsec;
    uint64_t ran_ns = cpu_ns - poll_runs.cpu_ns;
    uint64_t passed_ns = poll_runs.cpu_read_at >= run->start ? now - poll_runs.cpu_read_at : 0;
    poll_runs.cpu_ns = cpu_ns;
    poll_runs.cpu_read_at = now;
    return passed_ns > ran_ns ? passed_ns - ran_ns : 0;
}

/* Of the time since the last timed poll. Those in between are taken to be like this one. */
static uint64_t time_waited(const struct poll_run *run, uint64_t count, cr_time began, cr_time now)
{
    uint64_t polls = count - run->timed_count, passed_ns = now - run->end;
    uint64_t inside_ns = polls * (now - began);
    uint64_t gap_ns = passed_ns > inside_ns ? passed_ns - inside_ns : 0;

    if (gap_ns > LONG_GAP_NS ||
        (poll_runs.cpu_read_at < run->start && now - run->start > LONG_GAP_NS)) {
        uint64_t off_ns = time_off_core(run, now);

        gap_ns -= off_ns < gap_ns ? off_ns : gap_ns;
    }
    return gap_ns <= polls * SHORTEST_WORK_NS ? passed_ns : passed_ns - gap_ns;
}

void polls_add_timed(struct poll_run *run, cr_name name, cr_time began)
{
    cr_time now = cr_now();

    began = began && began <= now ? began : now;
    if (!run) {
        if (poll_runs.count == POLLS_MAX_RUNS)
            polls_flush();
        if (has_exit_key)
            pthread_setspecific(exit_key, &poll_runs);
        run = &poll_runs.runs[poll_runs.count++];
        *run = (struct poll_run){.name = name, .start = began, .end = began};
    }

    uint64_t untimed = ++run->count / POLLS_PER_UNTIMED;
    if (now > run->end)
        run->waited_ns += time_waited(run, run->count, began, now);
    if (now - run->end > QUICK_POLL_NS * (run->count - run->timed_count))
        untimed = 0;
    run->next_timed = run->count + 1 + (untimed < MAX_UNTIMED ? untimed : MAX_UNTIMED);
    run->timed_count = run->count;
    run->end = now;
    if (now > run->start + LONGEST_RUN_NS)
        polls_flush();
}

void polls_finish(cr_name name, cr_time began)
{
    struct poll_run *run = polls_find(name);
    cr_time now = run ? cr_now() : 0;

    if (!run || now <= run->end)
        return;
    run->waited_ns += time_waited(run, run->count + 1, began && began <= now ? began : now, now);
    run->end = now;
}

static void flush_at_thread_exit(void *unused)
{
    (void)unused;
    polls_flush();
}

static void leave_runs_to_parent(void)
{
    poll_runs.count = 0;
}

__attribute__((constructor)) static void watch_exits(void)
{
    has_exit_key = pthread_key_create(&exit_key, flush_at_thread_exit) == 0;
    pthread_atfork(NULL, NULL, leave_runs_to_parent);
}

__attribute__((destructor)) static void flush_at_exit(void)
{
    polls_flush();
}
