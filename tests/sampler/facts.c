/*
 * Prints what the sampler tells its sink, one fact to a line, with tabs between the fields.
 *
 *   facts [-z HERTZ] [-s STACK_BYTES] [-D] [-S] [-P] [-q] [-o FILE] [-r DIR [-k KEEP_BYTES]]
 *         (-p PID | -t PID | COMMAND...)
 *
 * -D never deepens, -S records no switches, -P polls, and -q prints only watermarks. SIGUSR1
 * pauses and resumes, SIGUSR2 forgets, and SIGTERM detaches. With -r the facts go into a trace.
 */
#include <glib.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sampler/clock.h"
#include "sampler/orders.h"
#include "sampler/recording.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define PRINT(format, ...) (is_quiet ? 0 : fprintf(out, format "\n", __VA_ARGS__))
#define U "\t%" PRIu64

static FILE *out;
static bool is_quiet;
static uint64_t samples;
static struct recording *recording;

static void print_process(const char *fact, uint64_t time, const struct sink_process *process)
{
    PRINT("%s" U "\t%d\t%d\t%d" U U "\t%d\t%s\t%s", fact, time, process->pid, process->parent,
          process->own_pid, process->pid_namespace, process->start_ticks, process->rank,
          process->name, process->command);
}

static void on_process(void *context, uint64_t time, const struct sink_process *process)
{
    print_process("process", time, process);
}

static void on_exec(void *context, uint64_t time, const struct sink_process *process)
{
    print_process("exec", time, process);
}

static void on_start(void *context, uint64_t time, struct sink_thread *thread, bool is_new)
{
    PRINT("start" U "\t%d\t%d\t%d\t%d", time, thread->tid, thread->pid, thread->own_tid, is_new);
}

static void on_name(void *context, uint64_t time, struct sink_thread *thread, const char *name)
{
    PRINT("name" U "\t%d\t%s", time, thread->tid, name);
}

static void on_end(void *context, uint64_t time, struct sink_thread *thread, bool is_detached)
{
    PRINT("exit" U "\t%d\t%d", time, thread->tid, is_detached);
}

static void on_state(void *context, uint64_t time, struct sink_thread *thread,
                     enum sink_state state, int cpu)
{
    static const char *const names[] = {"unknown", "running", "preempted", "blocked"};

    PRINT("state" U "\t%d\t%s\t%d", time, thread->tid, names[state], cpu);
}

static void on_totals(void *context, uint64_t time, struct sink_thread *thread,
                      const struct sink_totals *totals)
{
    PRINT("totals" U "\t%d" U U U U U, time, thread->tid, totals->running_ns, totals->waiting_ns,
          totals->kernel_ns, totals->minor_faults, totals->major_faults);
}

static void on_sample(void *context, uint64_t time, struct sink_thread *thread, int cpu,
                      uint32_t stack)
{
    samples++;
    PRINT("sample" U "\t%d\t%d\t%u", time, thread->tid, cpu, stack);
}

static void on_frame(void *context, uint32_t id, const struct sink_frame *frame)
{
    /* A damaged file can give any bytes. */
    g_autofree char *function = g_strdelimit(g_strdup(frame->function), "\t\n\r", '?');
    g_autofree char *file = g_strdelimit(g_strdup(frame->file), "\t\n\r", '?');

    PRINT("frame\t%u\t%d\t%s\t%s\t%s\t%d", id, frame->kind == SINK_INLINED, function, frame->object,
          file, frame->line);
}

static void on_stack(void *context, uint32_t id, uint32_t parent, uint32_t frame)
{
    PRINT("stack\t%u\t%u\t%u", id, parent, frame);
}

static void on_forget(void *context)
{
    PRINT("%s", "forget");
}

static void on_lost(void *context, uint64_t time, uint64_t since, uint64_t count)
{
    PRINT("lost" U U U, time, since, count);
}

static void on_notice(void *context, uint64_t time, const char *text)
{
    PRINT("notice" U "\t%s", time, text);
}

static void on_watermark(void *context, uint64_t time)
{
    fprintf(out, "watermark" U U U "\n", time, samples, clock_read(CLOCK_PROCESS_CPUTIME_ID));
    if (!is_quiet)
        fflush(out);
}

/* The child calls exec when a byte is written to `gate`. */
static int start_child(char **command, int *gate)
{
    int ends[2];
    char byte;

    if (pipe(ends) != 0)
        exit(2);
    const int pid = fork();
    if (pid == 0) {
        close(ends[1]);
        if (read(ends[0], &byte, 1) == 1 && close(ends[0]) == 0)
            execvp(command[0], command);
        _exit(127);
    }
    close(ends[0]);
    *gate = ends[1];
    return pid;
}

static void say(const char *text)
{
    fprintf(stderr, "%s\n", text);
}

static void start_recording(const char *directory, uint64_t keep_size, unsigned hertz)
{
    static struct stream_settings output = {.flush_interval_ns = 20 * MILLISECOND};
    char error[TRACE_ERROR_SIZE];
    const int place = place_make(directory, SAMPLER_SUFFIX, error);

    snprintf(output.directory, sizeof output.directory, "%s", directory);
    output.keep_size = keep_size;
    output.rotate_size = keep_size ? keep_size / 4 : 1 << 30;
    const struct sampler_orders orders = {
        .output = output, .sampling.hertz = hertz, .place = place};
    if (place < 0 || !(recording = recording_open(&orders, say, NULL, error))) {
        say(error);
        exit(1);
    }
}

static void watch(struct sampler *sampler, int signals)
{
    struct signalfd_siginfo received;
    bool is_paused = false;

    for (int wait_ms; wait_ms = sampler_step(sampler), !sampler_is_idle(sampler);) {
        if (recording)
            recording_tend(recording);
        if (poll(&(struct pollfd){signals, POLLIN, 0}, 1, wait_ms) <= 0 ||
            read(signals, &received, sizeof received) != sizeof received)
            continue;
        if (received.ssi_signo == SIGTERM)
            return;
        if (received.ssi_signo == SIGUSR2) {
            sampler_forget(sampler);
        } else {
            sampler_pause(sampler, is_paused = !is_paused);
            PRINT("%s", is_paused ? "paused" : "resumed");
        }
    }
}

int main(int argc, char **argv)
{
    static const struct sink sink = {NULL,     on_process, on_exec,   on_start,  on_name,
                                     on_end,   on_state,   on_totals, on_sample, on_frame,
                                     on_stack, on_forget,  on_lost,   on_notice, on_watermark};
    struct sampler_settings settings = SAMPLER_DEFAULTS;
    enum sampler_target target = SAMPLER_AT_EXEC;
    char error[SAMPLER_ERROR_SIZE];
    struct sampler *sampler;
    int pid = 0, gate = -1, status = 0;
    const char *directory = NULL;
    uint64_t keep_size = 0;
    sigset_t signals;

    out = stdout;
    for (int option; (option = getopt(argc, argv, "+z:s:DSPqo:p:t:r:k:")) != -1;) {
        settings.hertz = option == 'z' ? (unsigned)atoi(optarg) : settings.hertz;
        settings.stack_size = option == 's' ? (unsigned)atoi(optarg) : settings.stack_size;
        settings.deepens &= option != 'D';
        settings.switches &= option != 'S';
        settings.polls |= option == 'P';
        is_quiet |= option == 'q';
        directory = option == 'r' ? optarg : directory;
        keep_size = option == 'k' ? (uint64_t)atoll(optarg) : keep_size;
        if (option == '?' || (option == 'o' && !(out = fopen(optarg, "we"))))
            return 2;
        if (option == 'p' || option == 't') {
            pid = atoi(optarg);
            target = option == 'p' ? SAMPLER_RUNNING : SAMPLER_TREE;
        }
    }
    if (target == SAMPLER_AT_EXEC)
        pid = start_child(argv + optind, &gate);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (directory)
        start_recording(directory, keep_size, settings.hertz);
    if (sampler_open(&sampler, &settings, recording ? recording_sink(recording) : &sink, error) ||
        sampler_add(sampler, pid, target, error)) {
        say(error);
        return 1;
    }
    if (gate >= 0 && write(gate, "", 1) != 1)
        return 2;
    watch(sampler, signalfd(-1, &signals, SFD_CLOEXEC));
    sampler_stop(sampler);
    sampler_free(sampler);
    if (recording && !recording_finish(recording))
        return 1;
    fprintf(out, "cost" U U "\n", samples, clock_read(CLOCK_PROCESS_CPUTIME_ID));
    if (gate >= 0)
        waitpid(pid, &status, 0);
    return status != 0;
}
