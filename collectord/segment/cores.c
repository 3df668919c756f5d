#include "collectord/segment/cores.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "collectord/say.h"

/* The kernel refuses a set that is smaller than its own, which has up to 8,192 cores. */
typedef cpu_set_t core_set[8192 / CPU_SETSIZE];

void cores_confine(const struct config *config)
{
    const struct config_ranges *wanted = &config->collector.cores;
    core_set cores;

    if (!wanted->count || sched_getaffinity(0, sizeof cores, cores) != 0)
        return;
    for (uint32_t core = 0; core < 8 * sizeof cores; core++)
        if (!units_ranges_hold(wanted->items, wanted->count, core))
            CPU_CLR_S(core, sizeof cores, cores);
    if (!CPU_COUNT_S(sizeof cores, cores))
        say("collector.cores names no core that the collector may use, so it stays on those it "
            "has");
    else if (sched_setaffinity(0, sizeof cores, cores) != 0)
        say("cannot move to collector.cores: %s", strerror(errno));
}

unsigned cores_count(void)
{
    core_set cores;

    return sched_getaffinity(0, sizeof cores, cores) == 0 ? CPU_COUNT_S(sizeof cores, cores) : 1;
}
