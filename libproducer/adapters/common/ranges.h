/*
 * Finds the object that holds an address, where glibc is older than 2.35 and has no
 * _dl_find_object(). dladdr() would search all of the object's symbols, under the lock that the
 * loader holds while it runs constructors.
 */
#ifndef ADAPTERS_COMMON_RANGES_H
#define ADAPTERS_COMMON_RANGES_H

#include <link.h>

/* It takes no lock for an object that it has found before. */
const struct link_map *ranges_holding(const void *address);

/* For when an object comes or goes. */
void ranges_forget(void);

#endif
