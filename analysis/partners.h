/* What partners.c must hear from other hosts. */
#ifndef ANALYSIS_PARTNERS_H
#define ANALYSIS_PARTNERS_H

#include "analysis/analysis.h"

/* A send, a receive, a mark that amends one, or the begin of a call that names a peer. */
void partners_take_foreign(struct partners *partners, struct replay_thread *thread,
                           const struct trace_event *event);

#endif
