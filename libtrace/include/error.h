/*
 * The one way to report an error:
 * - A function that can fail returns false or NULL, and leaves a sentence for the user in `error`.
 * - Code that may not format text, as in the traced program, returns a negative errno instead.
 * - Trouble that work goes on after, such as damage, goes to a callback that the caller gives.
 * - Libraries neither print nor exit. Commands print, and only a main.c ends a process.
 * - Running out of memory is no error to return: it calls out_of_memory(), which main.c defines.
 */
#ifndef LIBTRACE_INCLUDE_ERROR_H
#define LIBTRACE_INCLUDE_ERROR_H

#include <stdbool.h>

#define TRACE_ERROR_SIZE 1024

/* Returns false, for `return trace_fail(...)`. */
bool trace_fail(char error[TRACE_ERROR_SIZE], const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Replaces control characters by '?', since a message may quote text that would steer a terminal.
 */
void trace_blank_controls(char *message);

_Noreturn void out_of_memory(void);

#endif
