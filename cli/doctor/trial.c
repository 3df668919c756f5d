#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/doctor/checks.h"
#include "libtrace/include/files.h"
#include "libtrace/include/units.h"
#include "shm-layout/segment.h"

struct trial {
    bool could_try;
    uint64_t events;
    char *errors;
};

bool run_installed(const char *relative, const char *const *arguments, char **errors)
{
    g_auto(GStrv) argv = command_installed_argv(relative, arguments);
    g_autoptr(GError) error = NULL;
    int status;

    if (!g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, errors,
                      &status, &error)) {
        *errors = g_strdup(error->message);
        return false;
    }
    g_strdelimit(g_strstrip(*errors), "\n", ' ');
    return status == 0;
}

static uint64_t count_writes(const char *directory, char **errors)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader =
        trace_open(directory, &(struct trace_options){.name_glob = "*write*"}, error);
    uint64_t count = 0;

    if (!reader) {
        g_free(*errors);
        *errors = g_strdup(error);
        return 0;
    }
    for (const struct trace_event *event; (event = trace_next(reader));)
        count += trace_type_is_event(event->type);
    trace_close(reader);
    return count;
}

static const struct trial *trial(void)
{
    static struct trial result;

    if (result.errors)
        return &result;

    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_dir_make_tmp("corering-doctor-XXXXXX", &error);

    if (!folder) {
        result.errors = g_strdup(error->message);
        return &result;
    }

    g_autofree char *directory = g_build_filename(folder, "trace", NULL);
    const char *job[] = {"run", "-o", directory, "--trace", "io", "/bin/sh", "-c", "echo", NULL};

    result.could_try = true;
    if (run_installed("bin/corering", job, &result.errors))
        result.events = count_writes(directory, &result.errors);
    files_remove_tree(folder);
    return &result;
}

/* collectord alone knows how much it wants, and names the folder when it gets less. */
struct diagnosis check_shm(void)
{
    struct statvfs space;

    if (faccessat(AT_FDCWD, SHM_DIRECTORY, W_OK | X_OK, AT_EACCESS) != 0 ||
        statvfs(SHM_DIRECTORY, &space) != 0)
        return DIAGNOSIS(HEALTH_FAILED, "As root: mount -t tmpfs -o mode=1777 tmpfs " SHM_DIRECTORY,
                         "cannot write to " SHM_DIRECTORY ": %s", g_strerror(errno));

    struct units_text room = units_size((uint64_t)space.f_bavail * space.f_frsize);

    if (!strstr(trial()->errors, SHM_DIRECTORY " has "))
        return DIAGNOSIS(HEALTH_OK, NULL, SHM_DIRECTORY " has %s free",
                         space.f_blocks ? room.text : "all memory");
    return DIAGNOSIS(trial()->events ? HEALTH_WARNING : HEALTH_FAILED,
                     "As root: mount -o remount,size=2G " SHM_DIRECTORY "; for Docker, "
                     "--shm-size=2g. `corering recover` frees what dead collectors left there.",
                     SHM_DIRECTORY " has %s free, which is too little for %s", room.text,
                     trial()->events ? "rings and tables of the default size" : "any session");
}

struct diagnosis check_tracing(void)
{
    if (!trial()->could_try)
        return DIAGNOSIS(HEALTH_WARNING, "Set TMPDIR to a folder that you can write to.",
                         "not tried: %s", trial()->errors);
    if (trial()->events)
        return DIAGNOSIS(HEALTH_OK, NULL, "a trial job was recorded and read back");
    return DIAGNOSIS(
        HEALTH_FAILED,
        "Mend what is named here and above. If a file is missing, install corering again.",
        "a trial job recorded nothing: %s", trial()->errors);
}
