/* Built with -finstrument-functions. Prints the nanoseconds that each of N short calls took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long sink;

static __attribute__((noinline)) void leaf(long value)
{
    sink = value;
}

static __attribute__((noinline)) void branch(long value)
{
    leaf(value);
    leaf(value + 1);
    leaf(value + 2);
}

int main(int argc, char **argv)
{
    long calls = argc > 1 ? atol(argv[1]) : 4;
    struct timespec start, end;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < calls; i += 4)
        branch(i);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / calls);
    return 0;
}
