/* The words that exports use for events. Results that are not const are to g_free(). */
#ifndef EXPORT_COMMON_LABELS_H
#define EXPORT_COMMON_LABELS_H

#include <corering/read.h>

/* More than a program can record; it bounds what a forged trace can bring. */
#define LABEL_MAX_BYTES 4096

/* With U+FFFD for invalid bytes, so at most three times the limit. */
char *label_utf8(const char *text);

/* For formats with neither quoting nor escapes: one line that is not blank. */
char *label_line(const char *text);

/* A mark goes by its name, and any other event by its kind too: "send halo", "dropped". */
char *label_event(const struct cr_trace_event *event);

/* The text of a note or notice, at an instant or over an interval. Otherwise NULL. */
const char *label_note(const struct cr_trace_event *event);

/* The text of an argument or the label of its value. Otherwise NULL. */
const char *label_argument(const struct cr_trace_event *event, unsigned index);

/* The integer argument of that name, or NULL. */
const union cr_trace_arg *label_find_integer(const struct cr_trace_event *event, const char *field);

#endif
