/* Names for where a thread waits, and for what. */
#ifndef ADAPTERS_PTHREAD_PLACES_H
#define ADAPTERS_PTHREAD_PLACES_H

#include "libproducer/adapters/common/adapter.h"

enum place { PLACE_LOCK, PLACE_SLEEP, PLACE_SYNC };

/* As in "sleep in main (app.c:12)". NULL where the call is not to be recorded. */
cr_name places_name(enum place place, const void *caller);

/* Inside the span of a wait for a lock: says who calls, and which variable the lock is. */
void places_mark_lock(const volatile void *lock, const void *caller);

#endif
