#include "analysis/gpu_wording.h"

#include "analysis/wording.h"

static void say_if(GString *text, const json_t *figures, const char *key, const char *sentence)
{
    if (json_object_get(figures, key))
        wording_say(text, figures, sentence);
}

void end_gpu_wait(GString *text, const json_t *figures)
{
    say_if(text, figures, "kernel", " {worker} waited {kernel_ns} for \"{kernel}\".");
}

void end_gpu_starved(GString *text, const json_t *figures)
{
    say_if(text, figures, "span", " For {span_ns} of that, the launch came after \"{span}\".");
    say_if(text, figures, "function", " Meanwhile the host spent {function_ns} in \"{function}\".");
    say_if(text, figures, "needs_samples", " Record with --trace cpu to see the host's function.");
}

void end_gpu_copies(GString *text, const json_t *figures)
{
    say_if(
        text, figures, "pageable_share",
        " Pin the host's memory first: {pageable_share} of the copying is with pageable memory.");
}
