/* One row of the public reader's spans as a line of text, CSV or JSON. */
#ifndef CLI_TEXT_SPAN_H
#define CLI_TEXT_SPAN_H

#include <corering/read.h>

#include "cli/text/event.h"

/* Appends what goes above the first line. */
void span_put_heading(const struct cr_batch *batch, enum event_format format, GString *out);

struct span_writer *span_writer_new(const struct cr_reader *reader, enum event_format format);
void span_writer_free(struct span_writer *writer);

/* Call it for each new batch, before its rows. */
void span_writer_restart(struct span_writer *writer);
void span_writer_put(struct span_writer *writer, size_t row, GString *out);

#endif
