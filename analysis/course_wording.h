/* The sentences for the findings of course.h. Each appends to `text`. */
#ifndef ANALYSIS_COURSE_WORDING_H
#define ANALYSIS_COURSE_WORDING_H

#include <glib.h>
#include <jansson.h>

void say_slowdown(GString *text, const json_t *figures);
void say_hung(GString *text, const json_t *figures);
void say_growing_memory(GString *text, const json_t *figures);

#endif
