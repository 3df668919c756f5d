/* Finds which file an address of this process comes from. It takes no lock, calls no
 * allocator, and reads nothing of the file but what is loaded. */
#ifndef LIBPRODUCER_OBJECTS_H
#define LIBPRODUCER_OBJECTS_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

struct object {
    uint16_t id;    /* A number of names.h; 0 if the address is in no file. */
    uintptr_t bias; /* An address in memory less that in the file. */
};

/* It may change errno. */
struct object object_of(const void *address);

#pragma GCC visibility pop
#endif
