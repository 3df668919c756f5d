/* How long a producer may go on waiting for the collector. */
#ifndef LIBPRODUCER_PATIENCE_H
#define LIBPRODUCER_PATIENCE_H

#include "shm-layout/layout.h"

/* All zeros at the start of a wait. */
struct patience {
    struct shm_stopwatch waited;
    uint64_t released; /* When it began. */
};

/* Returns how long to sleep before asking again, or 0 to give up and drop. */
uint64_t patience_left(struct patience *patience);

/* Asks for slots to be freed and naps. Returns false to give up. */
bool patience_wait_for_slot(struct patience *patience);

#endif
