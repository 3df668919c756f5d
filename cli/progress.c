#include "cli/progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum { FIRST_DELAY_US = 500000, REDRAW_US = 200000 };

void progress_start(struct progress *progress, const char *label)
{
    *progress = (struct progress){
        .label = label && isatty(STDERR_FILENO) ? label : NULL,
        .due_us = g_get_monotonic_time() + FIRST_DELAY_US,
    };
}

void progress_update(struct progress *progress, double fraction)
{
    int64_t now = g_get_monotonic_time();

    if (!progress->label || now < progress->due_us)
        return;
    fprintf(stderr, "\r%s: %3.0f%%", progress->label, 100 * CLAMP(fraction, 0, 1));
    progress->due_us = now + REDRAW_US;
    progress->visible = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->visible)
        fputs("\r\033[K", stderr);
    progress->visible = false;
}
