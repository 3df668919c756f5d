/* What a command's own file says about preloading into it. `program` is looked for in PATH. */
#ifndef CLI_RUN_EXECUTABLE_H
#define CLI_RUN_EXECUTABLE_H

#include <stdbool.h>

/* What keeps the dynamic loader from preloading into it, such as "is linked statically"; or NULL.
 */
const char *executable_obstacle(const char *program);

/* Whether it runs on another C library than we do, such as musl, which may refuse an adapter. */
bool executable_has_other_loader(const char *program);

#endif
