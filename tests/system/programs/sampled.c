/*
 * Each span is named after the function that runs inside it, so that samples can be held against
 * spans. The arguments are steps, which are taken in order:
 *
 *   alpha=MS, beta=MS   compute for so much CPU time
 *   threads=N           N threads, one after the other, each compute in beta for 3 ms
 *   fork                the child takes the next step and ends, while the parent waits
 *   exec                start again with the remaining steps
 *   wait                print the pid, and wait for a line
 *   align=MS            claim that this host's clock is so far ahead
 *   linger=MS           compute in `lingering` after exit() has told the collector
 *   wander=MS           compute on call stacks that are nearly all different
 *   die                 SIGKILL, inside a span
 */
#include <corering.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used)) static

static volatile long counter;
static long linger_ms;

static long cpu_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Different steps keep a compiler from merging the functions. */
#define COMPUTE(name, step)                                                                        \
    KEPT void name(long ms)                                                                        \
    {                                                                                              \
        for (const long end = cpu_us() + ms * 1000; cpu_us() < end;)                               \
            for (int i = 0; i < 30000; i++)                                                        \
                counter += (step);                                                                 \
    }
COMPUTE(alpha, 1)
COMPUTE(beta, 2)
COMPUTE(lingering, 3)

/* The bits of `path` choose the calls. */
KEPT void wander(uint64_t path, int depth);
#define TURN(name, step)                                                                           \
    KEPT void name(uint64_t path, int depth)                                                       \
    {                                                                                              \
        wander(path >> 1 | path << 63, depth - 1);                                                 \
        counter += (step);                                                                         \
    }
TURN(left, 1)
TURN(right, 2)

KEPT void wander(uint64_t path, int depth)
{
    if (depth == 0)
        for (int i = 0; i < 30000; i++)
            counter++;
    else
        (path & 1 ? left : right)(path, depth);
    counter++;
}

static void wander_for(long ms)
{
    uint64_t path = 1;

    for (const long end = cpu_us() + ms * 1000; cpu_us() < end;)
        wander(path = path * 6364136223846793005u + 1442695040888963407u, 200);
}

static void in_span(const char *name, void (*function)(long), long ms)
{
    cr_begin(cr_intern(name));
    function(ms);
    cr_end(cr_intern(name));
}

static void *short_life(void *unused)
{
    in_span("beta", beta, 3);
    return unused;
}

/* A stream is flushed after the destructors of all libraries. */
static ssize_t linger(void *cookie, const char *text, size_t size)
{
    (void)cookie, (void)text;
    lingering(linger_ms);
    return (ssize_t)size;
}

static void take_step(const char *step)
{
    const long number = strchr(step, '=') ? atol(strchr(step, '=') + 1) : 0;
    pthread_t thread;

#define IS(word) (strncmp(step, word, strlen(word)) == 0)
    if (IS("alpha")) {
        in_span("alpha", alpha, number);
    } else if (IS("beta")) {
        in_span("beta", beta, number);
    } else if (IS("wander")) {
        in_span("wander", wander_for, number);
    } else if (IS("threads")) {
        for (long i = 0; i < number && pthread_create(&thread, NULL, short_life, NULL) == 0; i++)
            pthread_join(thread, NULL);
    } else if (IS("wait")) {
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        counter += read(STDIN_FILENO, &(char){0}, 1);
    } else if (IS("align")) {
        cr_align_clock(1, cr_now() + number * (cr_time)1000000, number ? 1000 : 0);
    } else if (IS("linger")) {
        linger_ms = number;
        fputc(0, fopencookie(NULL, "w", (cookie_io_functions_t){.write = linger}));
    } else if (IS("die")) {
        cr_begin(cr_intern("alpha"));
        raise(SIGKILL);
    } else {
        exit(2);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "exec") == 0) {
            argv[i] = argv[0];
            execv(argv[0], argv + i);
        } else if (strcmp(argv[i], "fork") != 0) {
            take_step(argv[i]);
        } else if (i++, fork() == 0) {
            take_step(argv[i]);
            return 0;
        } else {
            wait(NULL);
        }
    }
    return 0;
}
