/* corering counters: what PAPI can really count on this host, for this user. */
#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "cli/command.h"

static bool all;

static int run(char **names)
{
    g_autofree char *probe = command_installed_path("lib/corering/probe-counters");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, probe, all ? "all" : "working", NULL);
    g_strv_builder_addv(builder, (const char **)names);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    execv(probe, words);
    if (errno == ENOENT)
        return command_fail("this corering was built without PAPI");
    return command_fail("cannot run %s: %s", probe, g_strerror(errno));
}

COMMAND("counters", run, .summary = "List the PAPI counters that really count here",
        .details = "Given names, it tries only those, and exits with 1 unless all of them count.\n",
        .operands = "[NAME...]",
        .options = OPTIONS({"all", .flag = &all,
                            .help = "also list those that do not count, each with its cause"}))
