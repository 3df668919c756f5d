/* PAPI, loaded at run time. Calls that can fail return NULL, or the cause in words. */
#ifndef LIBPRODUCER_PAPI_LIBRARY_H
#define LIBPRODUCER_PAPI_LIBRARY_H

#include <papi.h>
#include <stdbool.h>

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

bool papi_is_software_defined(const char *counter);
const char *papi_add(int set, const char *counter);
const char *papi_cause(int error);

/* Stops and destroys a set, and makes it PAPI_NULL. */
void papi_close(int *set);

#pragma GCC visibility pop
#endif
