/* Calls in which a thread waits for a timer or a disk. No sample can say where it does, so each
 * span is named after its caller. */
#include <time.h>
#include <unistd.h>

#include "libproducer/adapters/pthread/places.h"
#include "libproducer/adapters/pthread/span.h"

/* A runtime that naps between regions is idle already. `clock` tells a sleep from other waits. */
#define SLEEP(symbol, parameters, arguments, clock, error)                                         \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        cr_name name = corering_adapter_idle ? NULL : places_name(PLACE_SLEEP, CALLER);            \
                                                                                                   \
        return SPAN(name, begin_sleep(name, clock), NEXT(symbol)(LIST arguments), error);          \
    }

#define SYNC(symbol)                                                                               \
    WRAPPER(int, symbol, (int fd))                                                                 \
    {                                                                                              \
        cr_name name = places_name(PLACE_SYNC, CALLER);                                            \
                                                                                                   \
        return SPAN(name, cr_begin(name), NEXT(symbol)(fd), result ? errno : 0);                   \
    }

static void begin_sleep(cr_name name, clockid_t clock)
{
    EMIT(BEGIN, name, "sleep_clock:int{0=realtime,1=monotonic}", {.i = clock});
}

/* clang-format off */
SLEEP(sleep, (unsigned seconds), (seconds), CLOCK_MONOTONIC, result ? EINTR : 0)
SLEEP(usleep, (useconds_t microseconds), (microseconds), CLOCK_MONOTONIC, result ? errno : 0)
SLEEP(nanosleep, (const struct timespec *time, struct timespec *left), (time, left),
      CLOCK_MONOTONIC, result ? errno : 0)
SLEEP(clock_nanosleep,
      (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
      (clock, flags, time, left), clock, result)
SYNC(fsync)
SYNC(fdatasync)
/* clang-format on */
