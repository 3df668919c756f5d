#include "libproducer/papi/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct papi papi;

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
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

const char *papi_cause(int error)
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
    default:
        return papi.strerror(error) ?: "PAPI reports an unknown error";
    }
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

/* The sde component accepts any name, in case it is registered later, and reads it as -1. */
static bool is_placeholder(const char *counter)
{
    int set = PAPI_NULL;
    long long value = 0;

    if (papi.create_eventset(&set) == PAPI_OK && papi.add_named_event(set, counter) == PAPI_OK &&
        papi.start(set) == PAPI_OK)
        papi.read(set, &value);
    papi_close(&set);
    return value == -1;
}

const char *papi_add(int set, const char *counter)
{
    char spelling[PAPI_HUGE_STR_LEN];
    int code;

    if (papi_is_software_defined(counter) && is_placeholder(counter))
        return "the program has registered no counter of that name so far";
    snprintf(spelling, sizeof spelling, "%s%s", counter,
             needs_kernel_mode(counter) ? ":u=1:k=1" : "");
    int error = papi.add_named_event(set, spelling);
    if (error == PAPI_OK)
        return NULL;

    const PAPI_component_info_t *cpu = papi.get_component_info(0);
    if (cpu && cpu->disabled && !strstr(counter, ":::"))
        return cpu->disabled_reason;
    if (papi.event_name_to_code(spelling, &code) != PAPI_OK)
        return "PAPI knows no counter of that name";
    if (papi.num_events(set) > 0 &&
        papi.get_event_component(code) != papi.get_eventset_component(set))
        return "it belongs to another PAPI component than the first of its set";
    return papi_cause(error);
}

void papi_close(int *set)
{
    if (*set == PAPI_NULL)
        return;
    papi.stop(*set, NULL);
    papi.cleanup_eventset(*set);
    papi.destroy_eventset(set);
    *set = PAPI_NULL;
}
