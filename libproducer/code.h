/* Entering names of code in a segment. See shm-layout/code.h. */
#ifndef LIBPRODUCER_CODE_H
#define LIBPRODUCER_CODE_H

#include "shm-layout/segment.h"

/* `bytes` is a struct shm_code whose object is a number of names.h. NULL if the table is full. It
 * may change errno. */
__attribute__((visibility("hidden"))) struct shm_entry *
code_enter(const struct shm_segment *segment, const char *bytes, size_t length, bool may_wait);

#endif
