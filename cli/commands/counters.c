/* corering counters: what PAPI can really count on this machine, for this user. */
#include <errno.h>
#include <getopt.h>
#include <glib.h>
#include <unistd.h>

#include "cli/command.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"all", no_argument, NULL, 'a'}, {0}};
    bool all = false;

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1; all = true)
        if (option != 'a')
            return command_misuse(NULL);

    g_autofree char *probe = command_installed_path("lib/corering/probe-counters");
    char **words = g_new0(char *, argc - optind + 3);
    words[0] = probe;
    words[1] = all ? "all" : "working";
    memcpy(words + 2, argv + optind, (size_t)(argc - optind) * sizeof *argv);
    execv(probe, words);
    int error = errno;
    g_free(words);
    if (error == ENOENT)
        return command_fail("this corering was built without PAPI");
    return command_fail("cannot run %s: %s", probe, g_strerror(error));
}

COMMAND(.name = "counters", .summary = "List the PAPI counters that really count here",
        .usage = "[--all] [NAME...]",
        .help = "  NAME    try only these, and exit 1 unless all of them count\n"
                "  --all   also list those that do not count, each with its cause\n",
        .run = run)
