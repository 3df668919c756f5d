#include "cli/progress.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { FIRST_DELAY_US = 500000, REDRAW_US = 200000 };

static const char *label;
static int64_t due_us;
static atomic_bool visible;

void progress_start(const char *new_label)
{
    progress_clear();
    label = isatty(STDERR_FILENO) ? new_label : NULL;
    due_us = g_get_monotonic_time() + FIRST_DELAY_US;
}

void progress_update(void *context, double fraction)
{
    (void)context;
    if (!label || g_get_monotonic_time() < due_us)
        return;
    fprintf(stderr, "\r%s: %3.0f%%", label, 100 * CLAMP(fraction, 0, 1));
    due_us = g_get_monotonic_time() + REDRAW_US;
    visible = true;
}

void progress_clear(void)
{
    if (atomic_exchange(&visible, false))
        fputs("\r\033[K", stderr);
}
