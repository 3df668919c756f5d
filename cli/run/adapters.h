/* The adapters behind `corering run --trace`: choosing, loading and accounting for them. */
#ifndef CLI_RUN_ADAPTERS_H
#define CLI_RUN_ADAPTERS_H

/* Adds the adapters of a list such as "omp,io" to *chosen. Returns an exit status, after saying
 * what is wrong. */
int adapters_parse(const char *list, unsigned *chosen);

/* Makes a GLib environment load the adapters. Returns an exit status, likewise. */
int adapters_prepare(unsigned chosen, char ***environment);

/* Once the trace is closed: says which adapters recorded nothing and why, or suggests some. */
void adapters_explain(unsigned chosen, const char *directory, char *const *command);

#endif
