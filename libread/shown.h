/*
 * A visitor sees the library's own names, kinds, threads and calls, with no copy: each public
 * struct is the leading part of its namesake. A member that is for the library alone goes after it.
 */
#ifndef LIBREAD_SHOWN_H
#define LIBREAD_SHOWN_H

#include <corering/read.h>

#include "libtrace/include/replay.h"

#define SHOWN(sort, object) ((const struct cr_trace_##sort *)(const struct trace_##sort *){object})

/* Each type's enum cr_trace_type. The library may so renumber its own. */
extern const uint8_t shown_types[TRACE_TYPE_COUNT];

#endif
