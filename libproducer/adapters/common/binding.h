/* Sends calls to an adapter where the dynamic loader would not. */
#ifndef ADAPTERS_COMMON_BINDING_H
#define ADAPTERS_COMMON_BINDING_H

#include "libproducer/adapters/common/loaded.h"

/* An adapter may define this. It is called for each object after the loader has bound it, and
 * before its constructors, which may also be before the C library's and the adapter's own. */
void adapter_meet(const struct link_map *object) __attribute__((weak, visibility("hidden")));

bool binding_is_adapter(const struct link_map *object);

/* The function that a reference leads to, or will at its first call. NULL if that is not certain.
 */
void *binding_target(const struct loaded_reference *reference);

#endif
