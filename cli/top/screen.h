/* The dashboard on a terminal, with its keys. */
#ifndef CLI_TOP_SCREEN_H
#define CLI_TOP_SCREEN_H

#include "cli/top/dashboard.h"

/* Runs until the user quits. Returns false with a message in `error`. */
bool screen_run(struct watch *watch, struct dashboard dashboard, char error[TRACE_ERROR_SIZE]);

#endif
