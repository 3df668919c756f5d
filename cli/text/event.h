/* One event as a line of text, CSV or JSON. */
#ifndef CLI_TEXT_EVENT_H
#define CLI_TEXT_EVENT_H

#include <glib.h>

#include "libtrace/include/reader.h"

enum event_format { EVENT_TEXT, EVENT_CSV, EVENT_JSONL };

/* The traced program's text as that format may hold it. `escaped` owns it, by its address. */
const char *event_escape_once(GHashTable *escaped, enum event_format format, const char *text);

/* Gives the line that starts at `start` of `out`, and has no line feed yet, its time of day. In
 * text, that takes the place of the first word. Otherwise it is added, as `key` in JSON. */
void event_put_wall_time(enum event_format format, const char *key, int64_t realtime_ns,
                         GString *out, size_t start);

struct event_writer;

struct event_writer *event_writer_new(const struct trace_reader *reader, enum event_format format,
                                      bool by_wall_clock);
void event_writer_free(struct event_writer *writer);

/* What goes above the first line, or "". */
const char *event_writer_heading(const struct event_writer *writer);

/* Appends a line for an event of that reader. */
void event_writer_put(struct event_writer *writer, const struct trace_event *event, GString *out);

#endif
