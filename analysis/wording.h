/* Every sentence of a report or a comparison. The analyses give only kinds and figures. */
#ifndef ANALYSIS_WORDING_H
#define ANALYSIS_WORDING_H

#include <glib.h>
#include <jansson.h>

/* Gives each finding a `text` in place of its `figures`, and turns each entry of `notes` and
 * `unknown` into a sentence. Returns `result`, which the terminal, the JSON and the page show. */
json_t *wording_apply(json_t *result);

#endif
