/* The adapters behind `corering run --trace`: choosing, loading and accounting for them. */
#ifndef CLI_RUN_ADAPTERS_H
#define CLI_RUN_ADAPTERS_H

#include "cli/options/options.h"

/* The first two bits of a set. The adapters that are preloaded follow. */
enum { TRACE_AUTO = 1 << 0, TRACE_CPU = 1 << 1 };

choice_at adapter_choices;

/* For a table of options: adds a list such as "omp,io" to `chosen`, an unsigned set of bits. */
bool adapters_add(void *chosen, const char *option, const char *list, char error[TRACE_ERROR_SIZE]);

/* Makes a GLib environment load the adapters. Returns an exit status, after saying what is wrong.
 */
int adapters_prepare(unsigned chosen, const char *program, char ***environment);

/* Once the trace is closed: says which adapters recorded nothing and why, or suggests some. */
void adapters_explain(unsigned chosen, const char *directory, char *const *command);

#endif
