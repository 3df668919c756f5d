/* The line on stderr that shows how far long work has come, if stderr is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

void progress_start(const char *label);

/* An on_progress callback, which needs no context. It draws after the first half second, and then
 * a few times a second. */
void progress_update(void *context, double fraction);

/* Wipes the line, so that other output can follow. A later update draws it again. Any thread may
 * call it, and every warning does. */
void progress_clear(void);

#endif
