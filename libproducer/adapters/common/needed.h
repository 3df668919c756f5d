/*
 * Finds the object that defines a symbol, where dlsym() will not do: that takes the lock which the
 * loader holds while a constructor runs, and the constructor may be waiting for this thread.
 * These never find an adapter, and return NULL for none.
 */
#ifndef ADAPTERS_COMMON_NEEDED_H
#define ADAPTERS_COMMON_NEEDED_H

#include "libproducer/adapters/common/loaded.h"

/* The nearest among `user` and all that it needs. */
const struct link_map *needed_by(const struct link_map *user, const char *symbol);

/* The first that was loaded, other than `except`. */
const struct link_map *needed_anywhere(const char *symbol, const struct link_map *except);

#endif
