/*
 * early THREADS [restless]: makes its names, kinds and identities, says "ready", and then has all
 * threads record one round at once for each line on stdin, which it answers. A restless one records
 * rounds all the time instead, under signals and forks, until stdin ends. Every event's value says
 * which name it must have. It fails if cr_now() jumps.
 */
#include <corering.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { NAMES = 600, MAX_THREADS = 64, NEW_NAMES = 5000, SLACK_NS = 20000000 };

static cr_name names[NAMES], code;
static cr_kind timed;
static pthread_barrier_t turn;
static bool is_restless;
static _Atomic bool is_over;

static int64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

static cr_name numbered(int number)
{
    char text[32];

    snprintf(text, sizeof text, "n%d", number);
    return cr_intern(text);
}

static void record_round(int number)
{
    cr_counter(names[number % NAMES], number % NAMES);
    CR_SCOPE("round");
    CR_MARK_WITH("labelled", "way:int{0=in,1=out} word:text", 1, "hello");
    cr_mark(code);
}

static void check_clock(cr_time told, int64_t told_after_ns)
{
    const int64_t passed = (int64_t)(cr_now() - told);

    if (passed < -SLACK_NS || passed > monotonic_ns() - told_after_ns + SLACK_NS)
        exit(3);
}

static void fork_once(int number)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        cr_counter(names[number % NAMES], number % NAMES);
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        exit(4);
}

static void fidget(int worker, cr_time told, int64_t told_after_ns)
{
    for (int number = 0; !is_over; number++) {
        record_round(number);
        cr_counter(numbered(number % NEW_NAMES), number % NEW_NAMES);
        check_clock(told, told_after_ns);
        if (worker == 0 && number % 256 == 0)
            fork_once(number);
        if (number % 4 == 0)
            usleep(500);
    }
}

static void *work(void *argument)
{
    const int worker = (int)(intptr_t)argument;
    const int64_t told_after_ns = monotonic_ns();
    const cr_time start = cr_now();
    char text[32];

    snprintf(text, sizeof text, "worker %d", worker);
    cr_set_thread_name(text);
    cr_set_worker(worker);
    CR_STATE("ready", CR_IDLE);
    CR_BEGIN("whole life");
    record_round(0);
    pthread_barrier_wait(&turn);
    if (is_restless)
        fidget(worker, start, told_after_ns);
    while (!is_restless && (pthread_barrier_wait(&turn), !is_over)) {
        record_round(NAMES - 1 - worker);
        const cr_time now = cr_now();
        cr_interval(CR_NAME("last millisecond"), 0, now - 1000000, now);
        cr_emit(timed, CR_NAME("timed"),
                (cr_arg[]){{.u = 0}, {.u = now - 1000000}, {.u = now}, {.i = 7}}, 4);
        check_clock(start, told_after_ns);
        pthread_barrier_wait(&turn);
    }
    CR_END("whole life");
    return NULL;
}

static void on_timer(int number)
{
    (void)number;
    cr_counter(names[1], 1);
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

    if (count < 1 || count > MAX_THREADS)
        return 2;
    is_restless = argc > 2;
    cr_set_rank(5);
    for (int i = 0; i < NAMES; i++)
        names[i] = numbered(i);
    code = cr_intern_function((const void *)record_round);
    timed = cr_define(CR_SHAPE_INTERVAL, "size:int");
    cr_classify(CR_NAME("round"), CR_IO);
    pthread_barrier_init(&turn, NULL, count + 1);
    for (intptr_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    pthread_barrier_wait(&turn);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
    if (is_restless) {
        sigset_t timer;

        sigemptyset(&timer);
        sigaddset(&timer, SIGALRM);
        pthread_sigmask(SIG_BLOCK, &timer, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 700}, {0, 700}}, NULL);
    }
    for (char line[16]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        if (is_restless)
            continue;
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    }
    is_over = true;
    if (!is_restless)
        pthread_barrier_wait(&turn);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return names[NAMES - 1] == numbered(NAMES - 1) ? 0 : 5;
}
