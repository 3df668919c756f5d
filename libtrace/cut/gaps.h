/*
 * Takes a thread out of a cut, and in again. In between it is in a pause with TRACE_REACH_CUT,
 * inside which its spans are ended and begun again, and which the replay treats as unselected.
 */
#ifndef LIBTRACE_CUT_GAPS_H
#define LIBTRACE_CUT_GAPS_H

#include "libtrace/cut/outlet.h"

/* Whether the thread is in the cut, alive, and not in a gap. */
bool gaps_is_inside(const struct outlet *outlet, uint32_t thread);

/* This one also admits a thread that is new. */
void gaps_leave(struct outlet *outlet, uint32_t thread, int64_t ns);

/* Brings the thread to where the source has it. */
void gaps_enter(struct outlet *outlet, uint32_t thread, int64_t ns);

/* Begins the spans that the source has on the thread beyond those that the cut has. */
void gaps_catch_up(struct outlet *outlet, uint32_t thread, int64_t ns);
/* After a release in the source. A span that began again lacks the region by which it is found. */
void gaps_release(struct outlet *outlet, uint32_t thread, int64_t ns);
/* Whether the event only repeats what such a release, or one in a gap, has done. */
bool gaps_has_shown(const struct outlet *outlet, const struct stack_event *event);

#endif
