/* Finds the same code in two runs, whose names hold lines and offsets that an edit has moved. */
#ifndef ANALYSIS_CODE_PAIRS_H
#define ANALYSIS_CODE_PAIRS_H

#include <glib.h>
#include <jansson.h>

enum side { BEFORE, AFTER, SIDES };

/* For each run, from a name to the name under which it is compared. */
struct code_pairs {
    GHashTable *names[SIDES];
};

/* Each list has rows with a `name`, and outlives the pairs. */
struct code_pairs code_pairs_find(const json_t *before, const json_t *after);
const char *code_pairs_name(const struct code_pairs *pairs, enum side side, const char *name);
void code_pairs_clear(struct code_pairs *pairs);

#endif
