/* Carries out what `corering ctl` and SIGHUP ask for. */
#ifndef COLLECTORD_CONTROL_H
#define COLLECTORD_CONTROL_H

#include "collectord/drain/recorder.h"

/* Answers the request in the segment, if there is one. */
void control_serve(struct recorder *recorder);

/* Puts the config's filters in place of the present rules. */
void control_reload(struct recorder *recorder, const struct config *config);

#endif
