/* A line on stderr that shows how far long work has come, if stderr is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *label;
    int64_t due_us;
    bool visible;
};

/* A NULL label shows nothing. */
void progress_start(struct progress *progress, const char *label);

/* Costs a clock read. Draws after the first half second, and then a few times a second. */
void progress_update(struct progress *progress, double fraction);

/* Wipes the line, so that other output can follow. A later update draws it again. */
void progress_clear(struct progress *progress);

#endif
