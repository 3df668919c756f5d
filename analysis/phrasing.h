/*
 * Puts figures into sentences.
 *
 * In a sentence, {key} stands for a figure, or for the finding's `name`, `worker` or `lost_ns`. A
 * key that ends in _ns is shown as a duration, and one that ends in _share as a percentage.
 * {one|many} gives the words that agree with the figure before.
 */
#ifndef ANALYSIS_PHRASING_H
#define ANALYSIS_PHRASING_H

#include "analysis/json.h"

/* Appends the sentence. */
void say(GString *text, const json_t *figures, const char *sentence);

static inline bool has(const json_t *figures, const char *key)
{
    return json_object_get(figures, key) != NULL;
}

static inline void say_if(GString *text, const json_t *figures, const char *key,
                          const char *sentence)
{
    if (has(figures, key))
        say(text, figures, sentence);
}

#endif
