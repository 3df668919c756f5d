#include "polls.h"

#include <pthread.h>

/* A loop may take turns among this many kinds of poll without ending their runs. */
#define MAX_RUNS 8

/* Cutting runs lets a live trace show a rank that spins, and bounds what a kill can lose. */
#define LONGEST_RUN_NS 1000000000

struct run {
    cr_name name;
    cr_time start;
    cr_time end;
    uint64_t count;
};

static __thread struct {
    unsigned count;
    struct run runs[MAX_RUNS];
} thread __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static bool has_exit_key;

void polls_flush(void)
{
    static cr_kind _Atomic known;

    if (!thread.count)
        return;

    cr_kind kind = known;
    if (!kind)
        known = kind = cr_define(CR_SHAPE_INTERVAL, "count:uint");
    for (const struct run *run = thread.runs; run < thread.runs + thread.count; run++) {
        const cr_arg args[] = {{.u = 0}, {.u = run->start}, {.u = run->end}, {.u = run->count}};

        cr_emit(kind, run->name, args, sizeof args / sizeof *args);
    }
    thread.count = 0;
}

static struct run *find_run(cr_name name)
{
    for (struct run *run = thread.runs; run < thread.runs + thread.count; run++)
        if (run->name == name)
            return run;
    return NULL;
}

bool polls_running(cr_name name)
{
    return find_run(name) != NULL;
}

void polls_add(cr_name name, cr_time began)
{
    struct run *run = find_run(name);
    cr_time now = cr_now();

    if (!run) {
        if (thread.count == MAX_RUNS)
            polls_flush();
        if (has_exit_key)
            pthread_setspecific(exit_key, &thread);
        run = &thread.runs[thread.count++];
        *run = (struct run){.name = name, .start = began ? began : now};
    }
    run->end = now;
    run->count++;
    if (now > run->start + LONGEST_RUN_NS)
        polls_flush();
}

static void flush_at_thread_exit(void *unused)
{
    (void)unused;
    polls_flush();
}

static void leave_runs_to_parent(void)
{
    thread.count = 0;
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
