/* Sums a replay's events into the threads and names of a watch. watch.c chooses what is replayed.
 */
#ifndef CLI_TOP_TALLY_H
#define CLI_TOP_TALLY_H

#include "cli/top/watch.h"

void tally_init(struct watch *watch);
void tally_clear(struct watch *watch);

/* Adds its consumer to watch->replay. */
void tally_follow(struct watch *watch);

/* Books each thread's time up to the present. */
void tally_catch_up(struct watch *watch);

/* For a skip ahead: drops the threads and the recent sums. */
void tally_forget(struct watch *watch);

#endif
