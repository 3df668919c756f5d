/* The tables of options that several commands include, each with the target that it fills. */
#ifndef CLI_SHARED_OPTIONS_H
#define CLI_SHARED_OPTIONS_H

#include <stdint.h>

#include "cli/options/options.h"
#include "libtrace/include/selection.h"

extern const struct option_row selection_options[]; /* A struct selection. */
extern const struct option_row to_option[];         /* Likewise. In export, --to is the format. */
extern const struct option_row outlier_options[];   /* A struct outlier_options. */

/* For a row's set(): reads a whole number within these bounds. */
bool set_count(uint32_t *count, uint32_t least, uint32_t most, const char *name, const char *value,
               char error[TRACE_ERROR_SIZE]);

/* --job and --pid, which are also among the selection_options. */
extern const struct option_row job_options[];
extern const struct option_row window_options[]; /* Likewise --from and --until. */

/* Calls selection_resolve(), and tells the user of its errors and remarks. */
bool resolve_selection(struct selection *selection, const char *directory);

#endif
