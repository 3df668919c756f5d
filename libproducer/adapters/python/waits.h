/* The functions of the standard library that block, whose time would otherwise count as work. */
#ifndef ADAPTERS_PYTHON_WAITS_H
#define ADAPTERS_PYTHON_WAITS_H

#include <corering.h>

/* `file` is the path below sys.path. */
enum cr_activity activity_of_function(const char *file, const char *qualified);

#endif
