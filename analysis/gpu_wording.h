/* The ends of the sentences for the findings of gpu.h. Each appends to `text`. */
#ifndef ANALYSIS_GPU_WORDING_H
#define ANALYSIS_GPU_WORDING_H

#include <glib.h>
#include <jansson.h>

void end_gpu_wait(GString *text, const json_t *figures);
void end_gpu_starved(GString *text, const json_t *figures);
void end_gpu_copies(GString *text, const json_t *figures);

#endif
