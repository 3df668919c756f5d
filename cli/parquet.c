#include "cli/parquet.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"

enum { PACKAGE_FAILED = 3, PACKAGE_MET_DAMAGE, PACKAGE_LACKS_PYARROW }; /* As in parquet.py. */
enum { POLL_MS = 100 };

/* It loads our own package by its path. To put its folder first on Python's path would, below /usr,
 * also put Debian's packages before those of the user's environment. */
static const char script[] =
    "import sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "import importlib.util\n"
    "spec = importlib.util.spec_from_file_location('corering', sys.argv.pop(1))\n"
    "sys.modules['corering'] = importlib.util.module_from_spec(spec)\n"
    "spec.loader.exec_module(sys.modules['corering'])\n"
    "sys.stdout.reconfigure(errors='surrogateescape')\n"
    "import corering.parquet\n"
    "sys.exit(corering.parquet.main())\n";

/* Ctrl-C is ours to take: we then end it, and remove its files. */
static void prepare_child(void *unused)
{
    (void)unused;
    signal(SIGINT, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static char **command_line(const char *python, const struct export_request *request,
                           const struct output *output)
{
    g_autofree char *package =
        command_installed_path("lib/python3/dist-packages/corering/__init__.py");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_addv(builder, (const char *[]){python, "-B", "-c", script, package,
                                                  request->trace, output->content, NULL});
    g_strv_builder_addv(builder, (const char **)request->options);
    return g_strv_builder_end(builder);
}

/* Returns its wait status, and in `said` its standard output. */
static int attend(GPid child, int pipe, const struct output *output, GString *said)
{
    char buffer[4096];
    int status = -1;

    for (ssize_t count = 1; count != 0 && output_is_sound(output);) {
        if (poll(&(struct pollfd){pipe, POLLIN, 0}, 1, POLL_MS) <= 0)
            continue;
        count = read(pipe, buffer, sizeof buffer);
        g_string_append_len(said, buffer, MAX(count, 0));
    }
    close(pipe);
    if (!output_is_sound(output))
        kill(child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

bool parquet_write(const struct export_request *request, struct output *output, bool *damaged,
                   char error[TRACE_ERROR_SIZE])
{
    const char *python = getenv("CORERING_PYTHON") ?: "python3";
    g_auto(GStrv) argv = command_line(python, request, output);
    g_autoptr(GString) said = g_string_new(NULL);
    g_autoptr(GError) fault = NULL;
    GPid child;
    int pipe;

    signal(SIGCHLD, SIG_DFL); /* If it were ignored, the child's status would be lost. */
    if (!g_spawn_async_with_pipes(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                  prepare_child, NULL, &child, NULL, &pipe, NULL, &fault))
        return trace_fail(error, "Parquet is written by Python with pyarrow: %s", fault->message);

    int status = attend(child, pipe, output, said);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code == PACKAGE_LACKS_PYARROW)
        return trace_fail(error,
                          "Parquet is written by pyarrow 15 or later, which %s does not have; "
                          "install it, or set CORERING_PYTHON to a Python that has it",
                          python);
    if (code == PACKAGE_FAILED)
        return trace_fail(error, "%s", g_strchomp(said->str));
    if (code != 0 && code != PACKAGE_MET_DAMAGE)
        return trace_fail(error, "%s failed to write the Parquet files", python);

    g_auto(GStrv) lines = g_strsplit(said->str, "\n", -1);
    for (char **line = lines; *line; line++)
        output_warn(output, *line);
    *damaged = code == PACKAGE_MET_DAMAGE;
    return output_commit(output) || trace_fail(error, "%s", output->error);
}
