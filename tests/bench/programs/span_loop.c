#include <corering.h>

#define EVENT(i)                                                                                   \
    do {                                                                                           \
        CR_SCOPE("step");                                                                          \
        CR_COUNTER("queue_length", i);                                                             \
    } while (0)
#include "tests/bench/loop.h"
