/* Without cgroups nothing keeps a job to its cores, so a core counts only if we see that the job
 * has it. */
#include "cli/run/allocation.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/run/ancestry.h"
#include "libtrace/include/units.h"

enum { MAX_RANGES = 256 };

static void add_cores_of(struct cores *cores, pid_t pid)
{
    struct cores more;

    if (sched_getaffinity(pid, sizeof more, more.sets) == 0)
        CPU_OR_S(sizeof more, cores->sets, cores->sets, more.sets);
}

/* NULL for another user's process. To g_strfreev(). */
static char **environment_of(pid_t pid)
{
    size_t size;
    g_autofree char *text = ancestry_file(pid, "environ", &size);

    if (!text)
        return NULL;
    GPtrArray *entries = g_ptr_array_new();
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_ptr_array_add(entries, g_strdup(text + at));
    g_ptr_array_add(entries, NULL);
    return (char **)g_ptr_array_free(entries, false);
}

/* mpirun, or its daemon, is the nearest ancestor that is not part of a rank. */
static void add_cores_of_launcher(struct cores *cores)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? "OMPI_COMM_WORLD_RANK"
                       : getenv("MPI_LOCALNRANKS")    ? "MPI_LOCALNRANKS"
                       : getenv("SLURM_STEP_ID")      ? NULL
                       : getenv("PMI_RANK")           ? "PMI_RANK"
                                                      : NULL;
    pid_t pid = getppid();

    for (int level = 0; rank && level < MAX_ANCESTORS && pid > 0; level++) {
        g_auto(GStrv) environment = environment_of(pid);

        if (environment && !g_environ_getenv(environment, rank))
            add_cores_of(cores, pid);
        if (!environment || !g_environ_getenv(environment, rank))
            return;
        pid = ancestry_parent(pid);
    }
}

static void add_mask(struct cores *cores, const char *mask)
{
    const char *digits = mask + (g_str_has_prefix(mask, "0x") ? 2 : 0);
    const size_t count = strspn(digits, "0123456789abcdefABCDEF");

    for (size_t core = 0; core < 4 * count; core++)
        if (g_ascii_xdigit_value(digits[count - 1 - core / 4]) >> core % 4 & 1)
            CPU_SET_S(core, sizeof *cores, cores->sets);
}

/* Slurm lists where all the step's tasks on this host are: as masks such as "0x03,0x0C", or as
 * numbers. It starts no step whose list has a core that is not the job's. */
static void add_cores_of_step(struct cores *cores)
{
    const char *type = getenv("SLURM_CPU_BIND_TYPE") ?: "";
    g_auto(GStrv) places = g_strsplit(getenv("SLURM_CPU_BIND_LIST") ?: "", ",", -1);
    guint64 core;

    for (char **place = places; *place; place++) {
        if (strcmp(type, "mask_cpu:") == 0)
            add_mask(cores, *place);
        else if (strcmp(type, "map_cpu:") == 0 &&
                 g_ascii_string_to_unsigned(*place, 10, 0, 8 * sizeof *cores - 1, &core, NULL))
            CPU_SET_S(core, sizeof *cores, cores->sets);
    }
}

/* The least of a list such as "128(x3),64", which has an entry for each of the job's hosts. The
 * parts of a heterogeneous job may inherit each other's. */
static unsigned long least_cores_on_a_host(void)
{
    const char *list = getenv("SLURM_HET_SIZE") ? NULL : getenv("SLURM_JOB_CPUS_PER_NODE");
    g_auto(GStrv) counts = g_strsplit(list ?: "", ",", -1);
    unsigned long least = *counts ? ULONG_MAX : 0;

    for (char **count = counts; *count; count++)
        least = MIN(least, strtoul(*count, NULL, 10));
    return least;
}

/* As with --exclusive. In glibc 2.34, sysconf() would count only the cores of this rank. */
static void add_host_if_whole(struct cores *cores)
{
    g_autofree char *online = NULL;
    struct units_range ranges[MAX_RANGES];
    char error[TRACE_ERROR_SIZE];
    struct cores host = {0};
    size_t count;

    if (!g_file_get_contents("/sys/devices/system/cpu/online", &online, NULL, NULL) ||
        !units_parse_ranges(g_strchomp(online), ranges, MAX_RANGES, &count, error))
        return;
    for (uint32_t core = 0; core < 8 * sizeof host; core++)
        if (units_ranges_hold(ranges, count, core))
            CPU_SET_S(core, sizeof host, host.sets);
    if (least_cores_on_a_host() == (unsigned long)CPU_COUNT_S(sizeof host, host.sets))
        *cores = host;
}

static bool is_batch_script(const char *pid, char **environment)
{
    return g_strcmp0(g_environ_getenv(environment, "SLURM_TASK_PID"), pid) == 0 &&
           g_strcmp0(g_environ_getenv(environment, "SLURM_JOB_ID"), getenv("SLURM_JOB_ID")) == 0 &&
           !g_environ_getenv(environment, "SLURM_STEP_ID");
}

/* On the job's first host, the script has the cores that this step leaves unused as well. That of
 * salloc has no node's name, and runs wherever it likes. */
static void add_cores_of_batch_script(struct cores *cores)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        const pid_t pid = (pid_t)strtol(name, NULL, 10);
        g_auto(GStrv) environment = pid > 0 ? environment_of(pid) : NULL;

        if (environment && is_batch_script(name, environment) &&
            g_environ_getenv(environment, "SLURMD_NODENAME"))
            add_cores_of(cores, pid);
    }
}

struct cores allocation_enter(void)
{
    struct cores own = {0};

    add_cores_of(&own, 0);
    struct cores all = own;
    add_cores_of_launcher(&all);
    if (getenv("SLURM_JOB_ID") && getenv("SLURM_STEP_ID")) {
        add_cores_of_step(&all);
        add_cores_of_batch_script(&all);
        add_host_if_whole(&all);
    }
    if (CPU_COUNT_S(sizeof own, own.sets) == 0 || CPU_EQUAL_S(sizeof own, own.sets, all.sets) ||
        sched_setaffinity(0, sizeof all, all.sets) != 0)
        return (struct cores){0};
    return own;
}

void allocation_leave(const struct cores *own)
{
    if (CPU_COUNT_S(sizeof *own, own->sets))
        sched_setaffinity(0, sizeof *own, own->sets);
}
