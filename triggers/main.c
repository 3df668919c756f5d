/* corering-triggers, which collectord starts. It follows the trace as any other reader does. */
#include <glib.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libtrace/include/error.h"
#include "libtrace/include/files.h"
#include "libtrace/include/text.h"
#include "triggers/watch.h"

enum { NAP_MS = 100, NICENESS = 5 };

static void say(const char *text)
{
    g_autofree char *safe = text_for_terminal(text);

    fprintf(stderr, "corering-triggers: %s\n", safe);
}

void out_of_memory(void)
{
    say("out of memory");
    exit(EXIT_FAILURE);
}

static bool collector_has_stopped(int wait_ms)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, wait_ms) > 0;
}

int main(void)
{
    static struct trigger_orders orders;

    if (isatty(STDIN_FILENO) || read(STDIN_FILENO, &orders, sizeof orders) != sizeof orders) {
        say("only collectord starts this program; see `triggers` in its config");
        return 2;
    }
    /* On a busy host, the drain goes first. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    files_raise_limit();

    struct watch *watch = watch_new(&orders, say);
    while (!collector_has_stopped(watch_step(watch) ? 0 : NAP_MS))
        continue;
    watch_finish(watch);
    return EXIT_SUCCESS;
}
