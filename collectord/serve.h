/* The main loop: sleeps until there is something to drain, answer or write. */
#ifndef COLLECTORD_SERVE_H
#define COLLECTORD_SERVE_H

#include "collectord/drain/recorder.h"

/* From here on SIGTERM, SIGINT and SIGHUP are requests to serve(). */
void serve_catch_signals(void);

/* Returns on a signal to stop, on damage to the segment or, with `for_run`, when the job is over.
 */
void serve(struct recorder *recorder, const char *config_path, bool for_run);

#endif
