/* `corering print --spans`, on the public reader. */
#ifndef CLI_PRINT_SPANS_H
#define CLI_PRINT_SPANS_H

#include "cli/text/event.h"

/* `options` are the reader's. With a `top` above 0, it prints only so many of the longest spans,
 * the longest first. Returns the exit status. */
int print_spans(const char *directory, const char *const *options, enum event_format format,
                uint32_t top, bool by_wall_clock);

#endif
