/*
 *     full_rings ROUNDS COLLECTORD [ARGUMENT...]
 * runs a collector as on a host with 256 cores. In each round it stops the collector, fills its
 * rings and lets it write them out. It prints a line for each: the events, the collector's CPU
 * nanoseconds for each of them (all threads, user and system), and those of a bare clock read.
 * Then come the nanoseconds of each thread that is still there, as NAME=NANOSECONDS.
 * The last line is the number of events that the trace must hold.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/rings/workload.h"
#include "tests/bench/timing.h"

enum { NAP_NS = 5000000, MAX_THREADS = 256 };

static struct shm_segment segment;
static pid_t collector;

static void start_collector(char **command)
{
    char path[PATH_MAX + 32] = "", session[32];

    snprintf(session, sizeof session, "full-rings-%d", getpid());
    setenv("CORERING_SESSION", session, 1);
    if (readlink("/proc/self/exe", path, PATH_MAX) < 0 || (collector = fork()) < 0)
        err(1, "cannot start %s", *command);
    if (collector)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("LD_PRELOAD", strcat(dirname(path), "/many_cores.so"), 1);
    execvp(*command, command);
    err(1, "%s", *command);
}

static void nap(void)
{
    if (waitpid(collector, NULL, WNOHANG))
        errx(1, "the collector has gone");
    shm_sleep(NAP_NS);
}

static int attach(void)
{
    int fd;

    while ((fd = shm_segment_open(shm_current_session(), 0)) < 0)
        nap();
    while (shm_segment_map(&segment, fd) != 0 || !shm_lock(fd, SHM_LOCK_ATTACHED, F_RDLCK))
        nap();
    if (segment.geometry.core_count != WORKLOAD_THREADS)
        errx(1, "the segment has %u cores", segment.geometry.core_count);
    while (!atomic_load(&segment.header->released))
        nap();
    return fd;
}

static void stop_collector(void)
{
    kill(collector, SIGSTOP);
    waitpid(collector, NULL, WUNTRACED);
}

static void let_it_drain(void)
{
    kill(collector, SIGCONT);
    shm_ring_doorbell(segment.header, SHM_CHIME_FLUSH);
    for (unsigned i = 0; i < WORKLOAD_THREADS; i++)
        while (segment.rings[i].ring->read_pos != segment.rings[i].ring->write_pos)
            nap();
}

struct thread_times {
    unsigned count;
    struct {
        int tid;
        char name[32];
        uint64_t ns;
    } threads[MAX_THREADS];
};

static bool read_word(int tid, const char *file_name, char word[32])
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", collector, tid, file_name);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    const bool is_read = fscanf(file, "%31s", word) == 1;
    fclose(file);
    return is_read;
}

static void read_thread_times(struct thread_times *times)
{
    char path[64], ns[32];

    snprintf(path, sizeof path, "/proc/%d/task", collector);
    DIR *tasks = opendir(path);
    if (!tasks)
        err(1, "%s", path);
    times->count = 0;
    for (const struct dirent *entry; times->count < MAX_THREADS && (entry = readdir(tasks));) {
        __auto_type thread = &times->threads[times->count];

        thread->tid = (int)strtol(entry->d_name, NULL, 10);
        if (read_word(thread->tid, "comm", thread->name) &&
            read_word(thread->tid, "schedstat", ns)) {
            thread->ns = strtoull(ns, NULL, 10);
            times->count++;
        }
    }
    closedir(tasks);
}

static void print_thread_times(const struct thread_times *before, uint64_t events)
{
    static struct thread_times now;

    read_thread_times(&now);
    for (unsigned i = 0; i < now.count; i++) {
        for (unsigned j = 0; j < before->count; j++)
            if (before->threads[j].tid == now.threads[i].tid)
                now.threads[i].ns -= before->threads[j].ns;
        printf(" %s=%.3f", now.threads[i].name, (double)now.threads[i].ns / (double)events);
    }
    putchar('\n');
}

static uint64_t measure_round(void)
{
    static struct thread_times times;
    clockid_t collector_clock;

    clock_getcpuclockid(collector, &collector_clock);
    stop_collector();
    uint64_t events = workload_fill();
    double clock_ns = time_clock_read();
    read_thread_times(&times);
    uint64_t before = shm_read_ns(collector_clock);
    let_it_drain();
    double spent_ns = (double)(shm_read_ns(collector_clock) - before);
    printf("%" PRIu64 " %.3f %.3f", events, spent_ns / (double)events,
           (clock_ns + time_clock_read()) / 2);
    print_thread_times(&times, events);
    return events;
}

int main(int argc, char **argv)
{
    uint64_t events = 0;
    int status;

    if (argc < 3)
        errx(2, "usage: full_rings ROUNDS COLLECTORD [ARGUMENT...]");
    start_collector(argv + 2);
    int fd = attach();
    stop_collector();
    workload_start(&segment, fd);
    let_it_drain();
    for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--)
        events += measure_round();
    stop_collector();
    events += workload_finish();
    let_it_drain();

    segment.processes[1].exit_ticks = shm_ticks(&segment);
    shm_segment_unmap(&segment);
    close(fd);
    kill(collector, SIGTERM);
    waitpid(collector, &status, 0);
    printf("%" PRIu64 "\n", events);
    return status != 0;
}
