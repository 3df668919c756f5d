/* PAPI, loaded at run time. Calls that can fail return NULL, or the cause in words. */
#ifndef LIBPRODUCER_PAPI_LIBRARY_H
#define LIBPRODUCER_PAPI_LIBRARY_H

#include <papi.h>
#include <stdbool.h>

#include "libproducer/papi/kernel.h"

#pragma GCC visibility push(hidden)

/* clang-format off */
#define FOR_EACH_PAPI_CALL(call)                                                                   \
    call(library_init) call(thread_init) call(unregister_thread) call(strerror)                    \
    call(create_eventset) call(add_named_event) call(cleanup_eventset) call(destroy_eventset)      \
    call(start) call(stop) call(read) call(reset) call(num_events) call(get_eventset_component)    \
    call(event_name_to_code) call(get_event_component) call(get_event_info)                        \
    call(num_components) call(get_component_info) call(enum_cmp_event)
#define PAPI_CALL_POINTER(name) __typeof__(PAPI_##name) *(name);
/* clang-format on */

/* papi.read() is PAPI_read(), once papi_load() has succeeded. */
extern struct papi {
    FOR_EACH_PAPI_CALL(PAPI_CALL_POINTER)
} papi;

/* Call it once. Up to `most_sets` event sets may then exist at a time. */
const char *papi_load(unsigned most_sets);

/* Why PAPI counts nothing on this CPU, or NULL. The kernel's generic counters stand in then. */
const char *papi_cpu_obstacle(void);

bool papi_is_software_defined(const char *counter);

/* At most one of the two is in use. */
struct papi_set {
    int handle;
    struct kernel_set kernel;
};
#define PAPI_EMPTY_SET                                                                             \
    {                                                                                              \
        .handle = PAPI_NULL                                                                        \
    }

const char *papi_add(struct papi_set *set, const char *counter);
const char *papi_start(const struct papi_set *set);
const char *papi_reset(const struct papi_set *set);
const char *papi_read(const struct papi_set *set, long long *values);

/* Stops a set, and makes it empty. */
void papi_close(struct papi_set *set);

#pragma GCC visibility pop
#endif
