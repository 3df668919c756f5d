/* One run of the sampler: it does what the segment says, until its session is over. */
#ifndef SAMPLER_SERVICE_H
#define SAMPLER_SERVICE_H

#include "sampler/orders.h"

/* Returns the exit status. */
int service_run(const struct sampler_orders *orders);

void service_say(const char *text);

#endif
