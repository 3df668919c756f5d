/*
 * Plays a script from stdin on real processes and threads, one line at a time, and prints the clock
 * before and after each. A line is "PROCESS THREAD CALL TEXT FIELDS NUMBER...". In the two texts
 * %XX is a byte and % alone is nothing; a number "@T" is the tid of that thread of the process.
 */
#include <corering.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PROCESSES = 8, THREADS = 16, LINES = 20000, NUMBERS = 6 };

struct line {
    int process, thread;
    char call[16], text[128], fields[128];
    char numbers[NUMBERS][24];
    int64_t before_ns, after_ns;
};

struct actor {
    sem_t turn;
    int tid;
    int last_line; /* Counting from 1; 0 if it has none. */
};

static struct stage {
    struct actor actors[PROCESSES][THREADS];
    sem_t ready;
    int count;
    struct line lines[LINES];
} * stage;

static int own_process;

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void unescape(char *text)
{
    char *out = text;

    for (; *text; text++) {
        if (*text != '%') {
            *out++ = *text;
        } else if (text[1]) {
            *out++ = (char)strtol((char[]){text[1], text[2], 0}, NULL, 16);
            text += 2;
        }
    }
    *out = 0;
}

#define IS(word) (strcmp(line->call, word) == 0)

static bool play_span(const struct line *line, cr_name name, const cr_arg *args)
{
    if (IS("begin") && line->fields[0])
        cr_emit(cr_define(CR_SHAPE_BEGIN, line->fields), name, args, NUMBERS);
    else if (IS("end") && line->fields[0])
        cr_emit(cr_define(CR_SHAPE_END, line->fields), name, args, NUMBERS);
    else if (IS("begin"))
        cr_begin(name);
    else if (IS("end"))
        cr_end(name);
    else if (IS("interval"))
        cr_interval(name, 0, cr_now() - args[0].u, cr_now());
    else if (IS("polls"))
        cr_emit(
            cr_define(CR_SHAPE_INTERVAL, "count:uint"), name,
            (cr_arg[]){
                {.u = 0}, {.u = cr_now() - MIN(args[0].u, cr_now() - 1)}, {.u = cr_now()}, args[1]},
            4);
    else if (IS("mark"))
        cr_mark(name);
    else if (IS("counter"))
        cr_counter(name, args[0].i);
    else if (IS("gauge"))
        cr_gauge(name, (double)args[0].i / (double)args[1].i);
    else if (IS("state"))
        cr_state(name);
    else if (IS("classify"))
        cr_classify(name, (enum cr_activity)args[0].i);
    else
        return false;
    return true;
}

static bool play_exchange(const struct line *line, cr_name name, const cr_arg *args)
{
    struct cr_message message = {args[0].i, args[1].u, args[2].i, args[3].u, args[4].u};

    if (IS("send"))
        cr_send(name, &message);
    else if (IS("receive"))
        cr_receive(name, &message);
    else if (IS("multicast"))
        cr_multicast(name, &message, (int[]){(int)args[0].i, (int)args[5].i}, 2);
    else if (IS("flow_out"))
        cr_flow_out(name, args[0].u);
    else if (IS("flow_in"))
        cr_flow_in(name, args[0].u);
    else if (IS("step"))
        cr_track_step(name, args[0].u, (enum cr_step)args[1].i);
    else if (IS("depend"))
        cr_depend(name, args[0].u, args[1].u);
    else if (IS("steal"))
        cr_steal(name, args[0].u, (int)args[1].i, args[2].u);
    else if (IS("read"))
        cr_data_read(name, (void *)args[0].u, args[1].u, (int)args[2].i, 0);
    else if (IS("place"))
        cr_placement(name, (void *)args[0].u, args[1].u, (int)args[2].i);
    else
        return false;
    return true;
}

static bool play_course(const struct line *line, cr_name name, const cr_arg *args)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    if (IS("sleep"))
        usleep((useconds_t)args[0].u);
    else if (IS("phase"))
        cr_phase(name);
    else if (IS("measure"))
        (args[0].i ? cr_measure_start : cr_measure_stop)();
    else if (IS("pause"))
        (args[0].i ? cr_pause : cr_resume)(CR_THREAD);
    else if (IS("rank"))
        cr_set_rank((int)args[0].i);
    else if (IS("worker"))
        cr_set_worker((int)args[0].i);
    else if (IS("name"))
        cr_set_thread_name(line->text);
    else if (IS("pin"))
        return CPU_SET(args[0].u, &cpus), sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
    else
        return false;
    return true;
}

static void play(struct line *line)
{
    cr_name name = cr_intern(line->text);
    cr_arg args[NUMBERS];

    for (int i = 0; i < NUMBERS; i++) {
        const char *number = line->numbers[i];

        args[i].i = number[0] == '@' ? stage->actors[own_process][strtol(number + 1, NULL, 10)].tid
                                     : strtoll(number, NULL, 10);
    }
    line->before_ns = now_ns();
    if (!play_span(line, name, args) && !play_exchange(line, name, args) &&
        !play_course(line, name, args))
        fprintf(stderr, "scripted: cannot play %s\n", line->call);
    line->after_ns = now_ns();
}

static void give_turn(int number)
{
    if (number < stage->count)
        sem_post(&stage->actors[stage->lines[number].process][stage->lines[number].thread].turn);
}

static void *act(void *argument)
{
    int thread = (int)(intptr_t)argument;
    struct actor *actor = &stage->actors[own_process][thread];

    actor->tid = gettid();
    sem_post(&stage->ready);
    for (int i = 0; i < actor->last_line; i++) {
        if (stage->lines[i].process != own_process || stage->lines[i].thread != thread)
            continue;
        sem_wait(&actor->turn);
        play(&stage->lines[i]);
        give_turn(i + 1);
    }
    return NULL;
}

static void run_process(void)
{
    pthread_t threads[THREADS] = {0};

    for (intptr_t i = 1; i < THREADS; i++) {
        if (stage->actors[own_process][i].last_line)
            pthread_create(&threads[i], NULL, act, (void *)i);
    }
    act(NULL);
    for (int i = 1; i < THREADS; i++) {
        if (threads[i])
            pthread_join(threads[i], NULL);
    }
}

static bool read_script(void)
{
    char text[1024];

    while (stage->count < LINES && fgets(text, sizeof(text), stdin)) {
        struct line *line = &stage->lines[stage->count++];
        char(*numbers)[24] = line->numbers, process[8] = "", thread[8] = "";

        sscanf(text, "%7s %7s %15s %127s %127s %23s %23s %23s %23s %23s %23s", process, thread,
               line->call, line->text, line->fields, numbers[0], numbers[1], numbers[2], numbers[3],
               numbers[4], numbers[5]);
        line->process = (int)(strtoul(process, NULL, 10) % PROCESSES);
        line->thread = (int)(strtoul(thread, NULL, 10) % THREADS);
        unescape(line->text);
        unescape(line->fields);
        stage->actors[line->process][line->thread].last_line = stage->count;
    }
    return feof(stdin);
}

int main(void)
{
    int actors = 0;

    stage = mmap(NULL, sizeof(*stage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (stage == MAP_FAILED || !read_script())
        return 1;
    sem_init(&stage->ready, 1, 0);
    for (own_process = 0; own_process < PROCESSES; own_process++) {
        int others = 0;

        for (int i = 0; i < THREADS; i++) {
            sem_init(&stage->actors[own_process][i].turn, 1, 0);
            others += i > 0 && stage->actors[own_process][i].last_line > 0;
        }
        if (!others && !stage->actors[own_process][0].last_line)
            continue;
        actors += others + 1;
        if (fork() == 0) {
            run_process();
            return 0;
        }
    }
    while (actors-- > 0)
        sem_wait(&stage->ready);
    give_turn(0);
    while (wait(NULL) > 0)
        continue;
    for (int i = 0; i < stage->count; i++)
        printf("%" PRId64 " %" PRId64 "\n", stage->lines[i].before_ns, stage->lines[i].after_ns);
    return 0;
}
