/* Follows a live trace, and tells the incidents of each trigger that fires. */
#ifndef TRIGGERS_WATCH_H
#define TRIGGERS_WATCH_H

#include "triggers/orders.h"

struct watch *watch_new(const struct trigger_orders *orders, void (*say)(const char *text));

/* Returns whether there is more to read at once. */
bool watch_step(struct watch *watch);

/* Reads the rest, keeps what is still to be kept, and frees the watch. */
void watch_finish(struct watch *watch);

#endif
