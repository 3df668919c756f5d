/* Keeps corering-triggers running beside the collector, if the config names a trigger. */
#ifndef COLLECTORD_TRIGGERS_H
#define COLLECTORD_TRIGGERS_H

#include "collectord/drain/recorder.h"

/* Starts it, or another if it has died or the trace has moved. It never waits. */
void triggers_tend(struct recorder *recorder);

/* Once the stream is closed. Waits a while for the last cuts. */
void triggers_stop(void);

#endif
