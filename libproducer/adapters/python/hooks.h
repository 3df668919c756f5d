/* The ways in which the interpreter tells of its work. Each returns whether it could be set up. */
#ifndef ADAPTERS_PYTHON_HOOKS_H
#define ADAPTERS_PYTHON_HOOKS_H

#include "libproducer/adapters/python/api.h"

/* Calls, up to Python 3.11 and from 3.12 on. Both serve all threads, and leave sys.setprofile()
 * and sys.settrace() to the program. */
bool evaluation_start(const struct link_map *interpreter);
bool monitoring_start(void);

bool garbage_start(void);

#endif
