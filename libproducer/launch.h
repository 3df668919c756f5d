/* Says how this process was started, for the list of jobs. */
#ifndef LIBPRODUCER_LAUNCH_H
#define LIBPRODUCER_LAUNCH_H

#include <stdbool.h>

#include "shm-layout/launch.h"

/* Async-signal-safe. Arguments can hold secrets, so they are not even read unless they are wanted.
 */
void launch_describe(struct shm_launch *launch, bool with_arguments);

#endif
