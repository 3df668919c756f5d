/* The counter loop, in a program whose name is older than its collector: it says "ready", and then
 * waits for a line. */
#include <corering.h>
#include <stdio.h>

static inline void record(int64_t value)
{
    CR_COUNTER("queue_length", value);
}

#define EVENT(i) record(i)
#define OPEN() (record(0), puts("ready"), fflush(stdout), getchar())
#define CLOSE()
#include "tests/bench/loop.h"
