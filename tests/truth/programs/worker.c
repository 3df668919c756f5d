/* Does each worker's planned work, and writes what its own clocks saw to clocks.jsonl. */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "plan.h"

#define FOR_EVER_NS 1000000000000

struct plan plan;

static struct clocks {
    _Alignas(64) int64_t begin_ns;
    int64_t onset_ns;
    int64_t useful_ns, io_cpu_ns;
    int64_t off_core_ns; /* Wall time less CPU time, while it computed. */
    int64_t queued_before_ns;
} clocks[MAX_WORKERS];

void require(bool succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static const char *text(const char *name)
{
    const char *value = getenv(name);

    require(value, name);
    return value;
}

static int number(const char *name)
{
    return (int)strtol(text(name), NULL, 10);
}

void plan_read(void)
{
    plan = (struct plan){
        .style = text("PLAN_STYLE"),
        .action = number("PLAN_ACTION"),
        .workers = number("PLAN_WORKERS"),
        .team = number("PLAN_TEAM"),
        .steps = number("PLAN_STEPS"),
        .seed = number("PLAN_SEED"),
        .culprit = number("PLAN_CULPRIT"),
        .onset = number("PLAN_ONSET"),
        .period = number("PLAN_PERIOD"),
        .drifts = number("PLAN_DRIFTS"),
        .is_serial = number("PLAN_IS_SERIAL"),
        .hang_s = number("PLAN_HANG_S"),
        .noise_percent = number("PLAN_NOISE_PERCENT"),
        .common_ns = number("PLAN_COMMON_US") * INT64_C(1000),
        .planted_ns = number("PLAN_PLANTED_US") * INT64_C(1000),
    };
    require(plan.workers <= MAX_WORKERS, "PLAN_WORKERS");
}

bool style_is(const char *style)
{
    return strcmp(plan.style, style) == 0;
}

int64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* How long this thread has been ready to run without a core, or 0 if the kernel does not say. */
static int64_t queued_ns(void)
{
    char line[128] = "", *second;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");

    if (!file)
        return 0;
    second = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    return second ? strtoll(second, NULL, 10) : 0;
}

static void bind_to_core(int worker)
{
    char name[32];
    cpu_set_t cores;

    snprintf(name, sizeof name, "PLAN_CORE_%d", worker);
    if (!getenv(name))
        return;
    CPU_ZERO(&cores);
    CPU_SET(number(name), &cores);
    require(sched_setaffinity(0, sizeof cores, &cores) == 0, name);
}

void worker_begin(int worker)
{
    clocks[worker].begin_ns = clock_ns(CLOCK_REALTIME);
    clocks[worker].queued_before_ns = queued_ns();
    bind_to_core(worker);
}

void worker_end(int worker)
{
    const struct clocks *own = &clocks[worker];
    int file = open("clocks.jsonl", O_WRONLY | O_CREAT | O_APPEND, 0644);

    require(file >= 0, "clocks.jsonl");
    dprintf(file,
            "{\"worker\": %d, \"tid\": %ld, \"begin_ns\": %" PRId64 ", \"end_ns\": %" PRId64
            ", \"onset_ns\": %" PRId64 ", \"useful_ns\": %" PRId64 ", \"io_cpu_ns\": %" PRId64
            ", \"off_core_ns\": %" PRId64 ", \"queued_ns\": %" PRId64 "}\n",
            worker, syscall(SYS_gettid), own->begin_ns, clock_ns(CLOCK_REALTIME), own->onset_ns,
            own->useful_ns, own->io_cpu_ns, own->off_core_ns, queued_ns() - own->queued_before_ns);
    close(file);
}

static int64_t with_noise(int64_t ns, int worker, int step)
{
    uint64_t hash = ((uint64_t)plan.seed << 32 | (uint64_t)step << 8 | (uint64_t)worker) + 1;

    for (int round = 0; round < 3; round++)
        hash = (hash ^ hash >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return ns + ns * plan.noise_percent * ((int64_t)(hash >> 40) % 2001 - 1000) / 100000;
}

static void do_common_work(int worker, int function, int64_t ns)
{
    int64_t wall = clock_ns(CLOCK_MONOTONIC), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    common_work[function](ns);
    cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
    clocks[worker].useful_ns += cpu;
    clocks[worker].off_core_ns += clock_ns(CLOCK_MONOTONIC) - wall - cpu;
}

static void do_planted_work(int worker, int step)
{
    struct clocks *own = &clocks[worker];
    int64_t ns = with_noise(plan.planted_ns, worker, step + plan.steps);
    int64_t wall = clock_ns(CLOCK_MONOTONIC), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    if (!ns || (plan.culprit != EVERYONE && plan.culprit != worker) || step < plan.onset ||
        (step - plan.onset) % plan.period)
        return;
    if (step == plan.onset)
        own->onset_ns = clock_ns(CLOCK_REALTIME);
    if (plan.drifts)
        ns = ns * (step - plan.onset) / (plan.steps - plan.onset);
    if (plan.hang_s) {
        worker_end(worker);
        alarm(plan.hang_s);
        ns = FOR_EVER_NS;
    }
    if (plan.action == COMPUTE_MORE) {
        do_common_work(worker, 0, ns);
        return;
    }
    planted_work(worker, ns);
    cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
    if (plan.action == SYNC_FILE)
        own->io_cpu_ns += cpu;
    else /* What goes beyond the plan is spinning for a lock. */
        own->useful_ns += plan.action == CRITICAL && cpu > ns ? ns : cpu;
    if (plan.action == COMPUTE)
        own->off_core_ns += clock_ns(CLOCK_MONOTONIC) - wall - cpu;
}

void worker_step(int worker, int step)
{
    int64_t ns = with_noise(plan.common_ns, worker, step);
    int64_t first_ns = ns * (3 + plan.seed % 6) / 10;

    do_common_work(worker, 0, first_ns);
    if (!plan.is_serial)
        do_planted_work(worker, step);
    do_common_work(worker, 1, ns - first_ns);
}

void worker_serial_part(int worker, int step)
{
    if (plan.is_serial)
        do_planted_work(worker, step);
}
