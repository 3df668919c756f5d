/* A trace folder for one input, and a check of all that readers promise about any folder. */
#ifndef TESTS_FUZZ_SCRATCH_H
#define TESTS_FUZZ_SCRATCH_H

#include "libtrace/include/reader.h"

/* Empties and returns the folder that $FUZZ_SCRATCH names. */
const char *scratch_folder(void);

/* Aborts unless time runs forward, spans balance and all text can be read. False if there is no
 * trace to open. */
bool scratch_read(const char *folder, const struct trace_options *options,
                  struct trace_summary *summary);

#endif
