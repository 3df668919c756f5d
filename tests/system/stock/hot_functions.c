/* hot_functions MODE: plants CPU time, sleep and pre-emption. Each thread that ends through
 * tell_truth() prints its name and id, and the kernel's count of its running and waiting time. */
#include <corering.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int after_call; /* Rules out tail calls. */

static double cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void burn(double ms)
{
    for (double end = cpu_ms() + ms; cpu_ms() < end;)
        for (volatile int i = 0; i < 100000; i++) /* line: burning */
            continue;
}

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa)) /* Or GCC folds functions with equal bodies into one. */
#endif

#define BURNER(name)                                                                               \
    static APART void name(double ms)                                                              \
    {                                                                                              \
        for (double end = cpu_ms() + ms; cpu_ms() < end;)                                          \
            for (volatile int i = 0; i < 100000; i++)                                              \
                continue;                                                                          \
    }
BURNER(heavy)
BURNER(light)
BURNER(extra)
BURNER(spin)

static APART void holds_inlined(double ms)
{
    burn(ms);
}

static APART void both(double heavy_ms)
{
    heavy(heavy_ms);
    light(40);
    after_call++;
}

static APART void recurse(int depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        light(60);
    after_call++;
}

static void tell_truth(const char *name)
{
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    long long running_ns = 0, waiting_ns = 0;

    sched_yield(); /* Brings the counts up to date. */
    if (!file || fscanf(file, "%lld %lld", &running_ns, &waiting_ns) != 2)
        exit(1);
    fclose(file);
    printf("%s %d %lld %lld\n", name, gettid(), running_ns, waiting_ns);
}

static void stay_on(int core)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(core, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *take_turn(void *unused)
{
    pthread_mutex_lock(&lock);
    heavy(80);
    pthread_mutex_unlock(&lock);
    tell_truth("turn");
    return unused;
}

static void *compete(void *unused)
{
    cr_begin(cr_intern("race"));
    heavy(150);
    cr_end(cr_intern("race"));
    tell_truth("rival");
    return unused;
}

static void run_threads(int count, void *(*body)(void *))
{
    pthread_t threads[count];

    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, body, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_spans(double heavy_ms)
{
    pthread_t helper;

    pthread_create(&helper, NULL, sleep_for_ever, NULL);
    cr_classify(cr_intern("wait"), CR_WAITING);
    cr_begin(cr_intern("first"));
    both(heavy_ms);
    cr_end(cr_intern("first"));
    cr_begin(cr_intern("second"));
    recurse(3);
    cr_end(cr_intern("second"));
    cr_begin(cr_intern("nap"));
    cr_begin(cr_intern("nap"));
    usleep(100000);
    cr_end(cr_intern("nap"));
    cr_end(cr_intern("nap"));
    cr_begin(cr_intern("wait"));
    spin(2 * heavy_ms);
    cr_end(cr_intern("wait"));
    tell_truth("main");
}

/* Writes to stderr for how many seconds the other thread waited. */
static void run_straggler(void)
{
    double arrivals[2] = {0};

    light(200);
#pragma omp parallel num_threads(2)
    {
        heavy(50);
        if (omp_get_thread_num() == 0)
            extra(100);
        arrivals[omp_get_thread_num()] = omp_get_wtime();
    }
    fprintf(stderr, "waited %f\n", arrivals[0] - arrivals[1]);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";

    if (strcmp(mode, "spans") == 0) {
        run_spans(atof(argv[2]));
    } else if (strcmp(mode, "inlined") == 0) {
        holds_inlined(100);
    } else if (strcmp(mode, "turns") == 0) {
        run_threads(4, take_turn);
    } else if (strcmp(mode, "rivals") == 0) {
        stay_on(sched_getcpu());
        run_threads(2, compete);
    } else if (strcmp(mode, "straggler") == 0) {
        run_straggler();
    }
    return 0;
}
