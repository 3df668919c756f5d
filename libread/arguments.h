/* The arguments of events as a JSON object, for the column "args". */
#ifndef LIBREAD_ARGUMENTS_H
#define LIBREAD_ARGUMENTS_H

#include "libread/table.h"

/* The scan owns it. The functions below accept NULL in its place. */
struct arguments *arguments_new(struct scan *scan);

/* Adds those from `first` on to `object`, which may be empty. One whose name is among the fields of
 * `begin`, which may be NULL, gets "end_" before its name. */
void arguments_add(struct arguments *arguments, GString *object, const struct trace_event *event,
                   unsigned first, const struct trace_kind *begin);

/* An object of its own, as from scan_keep(). */
const char *arguments_keep(struct arguments *arguments, const struct trace_event *event,
                           unsigned first);

#endif
