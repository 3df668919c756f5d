#include <corering.h>

#define EVENT(i)                                                                                   \
    CR_MARK_WITH("copy", "n:int bytes:uint to:address part:float", i, 4096, &start, 0.5)
#include "tests/bench/loop.h"
