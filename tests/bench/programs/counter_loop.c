#include <corering.h>

#define EVENT(i) CR_COUNTER("queue_length", i)
#include "tests/bench/loop.h"
