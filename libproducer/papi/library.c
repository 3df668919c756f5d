#include "libproducer/papi/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OTHER_COMPONENT "it belongs to another PAPI component than the first of its set"

struct papi papi;

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

static const char *papi_cause(int error)
{
    switch (error) {
    case PAPI_OK:
        return NULL;
    case PAPI_ENOEVNT:
        return "this host cannot count it; virtual machines often have no hardware counters";
    case PAPI_ECNFLCT:
        return "the hardware cannot count it together with the rest of its set";
    case PAPI_EPERM:
        return "the kernel does not permit it; see kernel.perf_event_paranoid";
    case PAPI_ECOUNT:
        return "the hardware has not counted all the time, as when another tool takes it";
    default:
        return papi.strerror(error) ?: "PAPI reports an unknown error";
    }
}

/* PAPI moves its table of sets to grow it, while PAPI_read() looks there without a lock. */
static const char *grow_set_table(unsigned count)
{
    int *sets = calloc(count, sizeof *sets), error = sets ? PAPI_OK : PAPI_ENOMEM;
    unsigned made = 0;

    for (; made < count && error == PAPI_OK; made++) {
        sets[made] = PAPI_NULL;
        error = papi.create_eventset(&sets[made]);
    }
    while (made--)
        papi.destroy_eventset(&sets[made]);
    free(sets);
    return papi_cause(error);
}

const char *papi_load(unsigned most_sets)
{
    static char cause[256];
    char soname[32];

    /* PAPI refuses a caller that was built for another major or minor version. */
    snprintf(soname, sizeof soname, "libpapi.so.%d.%d", PAPI_VERSION_MAJOR(PAPI_VERSION),
             PAPI_VERSION_MINOR(PAPI_VERSION));
    /* A thread can run only one set, so the program's own PAPI_start() would fail. */
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    if (library || dlsym(RTLD_DEFAULT, "PAPI_library_init"))
        return "the program has loaded PAPI itself, and two users of it would clash";

    library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    bool complete = library;
#define LOOK_UP(name) complete = complete && (papi.name = dlsym(library, "PAPI_" #name));
    FOR_EACH_PAPI_CALL(LOOK_UP)
    if (!complete) {
        snprintf(cause, sizeof cause, "%s", dlerror());
        return cause;
    }

    int result = papi.library_init(PAPI_VER_CURRENT);
    if (result != PAPI_VER_CURRENT)
        return papi_cause(result < 0 ? result : PAPI_EINVAL);
    result = papi.thread_init(thread_id);
    return result == PAPI_OK ? grow_set_table(most_sets + 1) : papi_cause(result);
}

/* These happen in the kernel. PAPI counts user mode by default, where they would stay at 0. */
static bool needs_kernel_mode(const char *counter)
{
    static const char *const events[] = {"CONTEXT-SWITCHES",
                                         "CS",
                                         "PERF_COUNT_SW_CONTEXT_SWITCHES",
                                         "CPU-MIGRATIONS",
                                         "MIGRATIONS",
                                         "PERF_COUNT_SW_CPU_MIGRATIONS",
                                         "CGROUP-SWITCHES",
                                         "PERF_COUNT_SW_CGROUP_SWITCHES"};

    if (strncasecmp(counter, "perf::", strlen("perf::")) == 0)
        counter += strlen("perf::");
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        if (strcasecmp(counter, events[i]) == 0)
            return true;
    return false;
}

bool papi_is_software_defined(const char *counter)
{
    return strncmp(counter, "sde:::", strlen("sde:::")) == 0;
}

const char *papi_cpu_obstacle(void)
{
    const PAPI_component_info_t *cpu = papi.get_component_info(0);

    return cpu && cpu->disabled ? cpu->disabled_reason : NULL;
}

/* The sde component accepts any name, in case it is registered later, and reads it as -1. */
static bool is_placeholder(const char *counter)
{
    struct papi_set set = PAPI_EMPTY_SET;
    long long value = 0;

    if (papi.create_eventset(&set.handle) == PAPI_OK &&
        papi.add_named_event(set.handle, counter) == PAPI_OK && papi.start(set.handle) == PAPI_OK)
        papi.read(set.handle, &value);
    papi_close(&set);
    return value == -1;
}

static const char *add_from_kernel(struct papi_set *set, const char *spelling)
{
    static char cause[PAPI_HUGE_STR_LEN + 80];

    if (!kernel_counter_named(spelling)) {
        snprintf(cause, sizeof cause,
                 "the kernel has no counter of that name, and PAPI's own are off: %s",
                 papi_cpu_obstacle());
        return cause;
    }
    if (set->handle != PAPI_NULL && papi.num_events(set->handle) > 0)
        return OTHER_COMPONENT;

    const int error = kernel_set_add(&set->kernel, spelling);

    return error == PAPI_EATTR ? "only the modes :u and :k may follow its name on this CPU"
                               : papi_cause(error);
}

/* PAPI may know a CPU's events, and yet have no presets for it. */
static bool add_in_place_of_preset(int handle, const char *counter)
{
    const struct kernel_counter *same = kernel_counter_named(counter);
    char spelling[PAPI_MAX_STR_LEN];

    if (!same || !same->preset || strcmp(counter, same->preset) != 0)
        return false;
    snprintf(spelling, sizeof spelling, "perf::%s", same->name);
    return papi.add_named_event(handle, spelling) == PAPI_OK;
}

static const char *add_from_papi(int *handle, const char *spelling)
{
    int code, error = *handle == PAPI_NULL ? papi.create_eventset(handle) : PAPI_OK;

    if (error != PAPI_OK)
        return papi_cause(error);
    error = papi.add_named_event(*handle, spelling);
    if (error == PAPI_OK || add_in_place_of_preset(*handle, spelling))
        return NULL;
    if (papi.event_name_to_code(spelling, &code) != PAPI_OK)
        return "PAPI knows no counter of that name";
    if (papi.num_events(*handle) > 0 &&
        papi.get_event_component(code) != papi.get_eventset_component(*handle))
        return OTHER_COMPONENT;
    return papi_cause(error);
}

const char *papi_add(struct papi_set *set, const char *counter)
{
    char spelling[PAPI_HUGE_STR_LEN];

    if (papi_is_software_defined(counter) && is_placeholder(counter))
        return "the program has registered no counter of that name so far";
    snprintf(spelling, sizeof spelling, "%s%s", counter,
             needs_kernel_mode(counter) ? ":u=1:k=1" : "");
    if (papi_cpu_obstacle() && !strstr(counter, ":::"))
        return add_from_kernel(set, spelling);
    return set->kernel.count ? OTHER_COMPONENT : add_from_papi(&set->handle, spelling);
}

const char *papi_start(const struct papi_set *set)
{
    return papi_cause(set->kernel.count ? kernel_set_start(&set->kernel) : papi.start(set->handle));
}

const char *papi_reset(const struct papi_set *set)
{
    return papi_cause(set->kernel.count ? kernel_set_reset(&set->kernel) : papi.reset(set->handle));
}

const char *papi_read(const struct papi_set *set, long long *values)
{
    return papi_cause(set->kernel.count ? kernel_set_read(&set->kernel, values)
                                        : papi.read(set->handle, values));
}

void papi_close(struct papi_set *set)
{
    kernel_set_close(&set->kernel);
    if (set->handle == PAPI_NULL)
        return;
    papi.stop(set->handle, NULL);
    papi.cleanup_eventset(set->handle);
    papi.destroy_eventset(&set->handle);
    set->handle = PAPI_NULL;
}
