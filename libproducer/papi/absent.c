/* Takes the place of this folder's other files where PAPI's header is missing. */
#include "libproducer/counter_set.h"

#include <stdatomic.h>

unsigned counter_set_start(unsigned set)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    (void)set;
    if (!atomic_flag_test_and_set(&warned))
        counter_set_warn("PAPI counters are left out", "corering was built without PAPI");
    return 0;
}

unsigned counter_set_read(long long values[SHM_COUNTERS_PER_SET], unsigned *kind)
{
    (void)values, (void)kind;
    return 0;
}

void counter_set_reset(void)
{
}
