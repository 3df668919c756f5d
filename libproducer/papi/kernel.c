/* System calls are made directly, because adapters interpose libc's wrappers. */
#include "libproducer/papi/kernel.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PREFIX "perf::"
#define HARDWARE(name, preset, event)                                                              \
    name, "PERF_COUNT_HW_" #event, preset, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(name, event)                                                                      \
    name, "PERF_COUNT_SW_" #event, NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event
#define CACHE(name, cache, result)                                                                 \
    name, NULL, NULL, PERF_TYPE_HW_CACHE,                                                          \
        PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 |                           \
            PERF_COUNT_HW_CACHE_RESULT_##result << 16

const struct kernel_counter kernel_counters[] = {
    {HARDWARE("CYCLES", "PAPI_TOT_CYC", CPU_CYCLES), "Cycles"},
    {HARDWARE("CPU-CYCLES", NULL, CPU_CYCLES), "Cycles"},
    {HARDWARE("INSTRUCTIONS", "PAPI_TOT_INS", INSTRUCTIONS), "Instructions completed"},
    {HARDWARE("REF-CYCLES", "PAPI_REF_CYC", REF_CPU_CYCLES), "Cycles of the reference clock"},
    {HARDWARE("BRANCHES", "PAPI_BR_INS", BRANCH_INSTRUCTIONS), "Branches"},
    {HARDWARE("BRANCH-INSTRUCTIONS", NULL, BRANCH_INSTRUCTIONS), "Branches"},
    {HARDWARE("BRANCH-MISSES", "PAPI_BR_MSP", BRANCH_MISSES), "Mispredicted branches"},
    {HARDWARE("CACHE-REFERENCES", NULL, CACHE_REFERENCES), "Cache accesses"},
    {HARDWARE("CACHE-MISSES", NULL, CACHE_MISSES), "Cache misses"},
    {HARDWARE("STALLED-CYCLES-FRONTEND", NULL, STALLED_CYCLES_FRONTEND), "Stalls in decoding"},
    {HARDWARE("STALLED-CYCLES-BACKEND", NULL, STALLED_CYCLES_BACKEND), "Stalls in execution"},
    {CACHE("L1-DCACHE-LOADS", L1D, ACCESS), "Loads from the first data cache"},
    {CACHE("L1-DCACHE-LOAD-MISSES", L1D, MISS), "Loads that miss the first data cache"},
    {CACHE("L1-ICACHE-LOAD-MISSES", L1I, MISS), "Fetches that miss the first instruction cache"},
    {CACHE("LLC-LOADS", LL, ACCESS), "Loads from the last cache"},
    {CACHE("LLC-LOAD-MISSES", LL, MISS), "Loads that miss the last cache"},
    {CACHE("DTLB-LOAD-MISSES", DTLB, MISS), "Loads that miss the data TLB"},
    {CACHE("ITLB-LOAD-MISSES", ITLB, MISS), "Fetches that miss the instruction TLB"},
    {SOFTWARE("TASK-CLOCK", TASK_CLOCK), "Nanoseconds on a core"},
    {SOFTWARE("CPU-CLOCK", CPU_CLOCK), "Nanoseconds on a core, by that core's clock"},
    {SOFTWARE("PAGE-FAULTS", PAGE_FAULTS), "Page faults"},
    {SOFTWARE("FAULTS", PAGE_FAULTS), "Page faults"},
    {SOFTWARE("MINOR-FAULTS", PAGE_FAULTS_MIN), "Page faults that need no I/O"},
    {SOFTWARE("MAJOR-FAULTS", PAGE_FAULTS_MAJ), "Page faults that need I/O"},
    {SOFTWARE("CONTEXT-SWITCHES", CONTEXT_SWITCHES), "Context switches"},
    {SOFTWARE("CS", CONTEXT_SWITCHES), "Context switches"},
    {SOFTWARE("CPU-MIGRATIONS", CPU_MIGRATIONS), "Moves to another core"},
    {SOFTWARE("MIGRATIONS", CPU_MIGRATIONS), "Moves to another core"},
    {0},
};

static const char *without_prefix(const char *name)
{
    return strncasecmp(name, PREFIX, strlen(PREFIX)) == 0 ? name + strlen(PREFIX) : name;
}

static bool is_named(const char *name, const char *known)
{
    const size_t length = strcspn(name, ":");

    return known && strlen(known) == length && strncasecmp(name, known, length) == 0;
}

const struct kernel_counter *kernel_counter_named(const char *name)
{
    name = without_prefix(name);
    for (const struct kernel_counter *each = kernel_counters; each->name; each++)
        if (is_named(name, each->name) || is_named(name, each->other_name) ||
            is_named(name, each->preset))
            return each;
    return NULL;
}

/* As in PAPI, user mode counts unless modes are named, and then only those do. */
static bool parse_modes(const char *modes, struct perf_event_attr *event)
{
    event->exclude_user = *modes != '\0';
    event->exclude_kernel = event->exclude_hv = 1;
    while (*modes) {
        const char mode = *modes == ':' ? modes[1] : '\0';

        if (mode != 'u' && mode != 'k')
            return false;
        modes += 2;

        const bool has_value = *modes == '=' && (modes[1] == '0' || modes[1] == '1');
        const bool is_off = has_value && modes[1] == '0';

        if (mode == 'u')
            event->exclude_user = is_off;
        else
            event->exclude_kernel = is_off;
        modes += has_value ? 2 : 0;
    }
    return !event->exclude_user || !event->exclude_kernel;
}

int kernel_set_add(struct kernel_set *set, const char *name)
{
    const struct kernel_counter *counter = kernel_counter_named(name);

    if (!counter || set->count == SHM_COUNTERS_PER_SET)
        return PAPI_EINVAL;

    struct perf_event_attr event = {
        .size = sizeof event,
        .type = counter->type,
        .config = counter->config,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = set->count == 0,
        .pinned = set->count == 0,
    };

    if (!parse_modes(strchrnul(without_prefix(name), ':'), &event))
        return PAPI_EATTR;

    const int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, set->count ? set->fds[0] : -1,
                                PERF_FLAG_FD_CLOEXEC);

    if (fd >= 0) {
        set->fds[set->count++] = fd;
        return PAPI_OK;
    }
    if (errno == EACCES || errno == EPERM || errno == ENOSYS)
        return PAPI_EPERM;
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        return PAPI_ENOMEM;
    return errno == EINVAL && set->count ? PAPI_ECNFLCT : PAPI_ENOEVNT;
}

static int control(const struct kernel_set *set, unsigned long request)
{
    return syscall(SYS_ioctl, set->fds[0], request, PERF_IOC_FLAG_GROUP) == 0 ? PAPI_OK : PAPI_ESYS;
}

int kernel_set_start(const struct kernel_set *set)
{
    return control(set, PERF_EVENT_IOC_ENABLE);
}

int kernel_set_reset(const struct kernel_set *set)
{
    return control(set, PERF_EVENT_IOC_RESET);
}

int kernel_set_read(const struct kernel_set *set, long long *values)
{
    struct {
        uint64_t count, enabled_ns, running_ns;
        long long values[SHM_COUNTERS_PER_SET];
    } group;
    const long size = syscall(SYS_read, set->fds[0], &group, sizeof group);

    if (size < 0)
        return PAPI_ESYS;
    /* The hardware was taken, or the thread has been on a kind of core that lacks the counter. */
    if (size == 0 || group.running_ns < group.enabled_ns)
        return PAPI_ECOUNT;
    for (int i = 0; i < set->count; i++)
        values[i] = group.values[i];
    return PAPI_OK;
}

void kernel_set_close(struct kernel_set *set)
{
    while (set->count)
        syscall(SYS_close, set->fds[--set->count]);
}
