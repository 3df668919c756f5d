/*
 * Prints the thread's CPU nanoseconds for one span with counters, or for two bare PAPI_read()
 * calls. PAPI is loaded at run time, because libcorering leaves the counters to a program that
 * links it.
 *
 *   counted_spans PAIRS [COUNTER...]      With counters named, it reads them itself.
 */
#include <corering.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#if __has_include(<papi.h>)
#include <papi.h>

#define PAPI(name) ((__typeof__(&PAPI_##name))dlsym(library, "PAPI_" #name))

static double cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void require(int condition)
{
    if (!condition) {
        fputs("PAPI cannot count these\n", stderr);
        exit(1);
    }
}

static double time_bare_reads(int pairs, char **counters)
{
    void *library = dlopen("libpapi.so", RTLD_NOW);
    int set = PAPI_NULL;
    long long values[8];

    require(library && PAPI(library_init)(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    require(PAPI(thread_init)(pthread_self) == PAPI_OK && PAPI(create_eventset)(&set) == PAPI_OK);
    for (; *counters; counters++)
        require(PAPI(add_named_event)(set, *counters) == PAPI_OK);
    require(PAPI(start)(set) == PAPI_OK);

    __typeof__(&PAPI_read) read_set = PAPI(read);
    double start = cpu_ns();
    for (int i = 0; i < 2 * pairs; i++)
        require(read_set(set, values) == PAPI_OK);
    return cpu_ns() - start;
}

static double time_spans(int pairs)
{
    cr_read_counters(CR_NAME("load PAPI"));
    double start = cpu_ns();
    for (int i = 0; i < pairs; i++) {
        CR_SCOPE("counted");
    }
    return cpu_ns() - start;
}

int main(int argc, char **argv)
{
    int pairs = argc > 1 ? atoi(argv[1]) : 1;

    printf("%f\n", (argc > 2 ? time_bare_reads(pairs, argv + 2) : time_spans(pairs)) / pairs);
    return 0;
}
#else
int main(void)
{
    fputs("built without PAPI\n", stderr);
    return 1;
}
#endif
