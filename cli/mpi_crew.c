#include "cli/mpi_crew.h"

#include <dlfcn.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"

static const struct family {
    const char *name;
    const char *variables[3]; /* Its launchers set one of these. */
    const char *libraries[4];
} families[] = {
    {"openmpi", {"OMPI_COMM_WORLD_RANK", "PMIX_RANK"}, {"libmpi.so.40"}},
    {"mpich", {"PMI_RANK", "PMI_PORT"}, {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"}},
};

static const struct crew *joined;
static void (*leave)(struct crew *crew);

static const struct family *find_family(void)
{
    const char *chosen = getenv("CORERING_MPI_FAMILY");

    for (const struct family *family = families; family < families + G_N_ELEMENTS(families);
         family++) {
        if (chosen && g_str_equal(chosen, family->name))
            return family;
        for (const char *const *variable = family->variables; !chosen && *variable; variable++) {
            if (getenv(*variable))
                return family;
        }
    }
    if (chosen)
        command_warn("CORERING_MPI_FAMILY is '%s': expected openmpi or mpich", chosen);
    else
        command_warn("--mpi needs a launcher, as in: mpirun -n 4 corering report DIR --mpi");
    return NULL;
}

static void *load(const struct family *family)
{
    g_autofree char *relative = g_strdup_printf("lib/corering/report/%s.so", family->name);
    g_autofree char *path = command_installed_path(relative);
    const char *const *library = family->libraries;

    if (access(path, F_OK) != 0) {
        command_warn("on %s, corering was built without %s: there is no %s", g_get_host_name(),
                     family->name, path);
        return NULL;
    }
    while (*library && !dlopen(*library, RTLD_NOW | RTLD_GLOBAL))
        library++;
    if (!*library) {
        command_warn("on %s, %s cannot be loaded; is its folder in LD_LIBRARY_PATH?",
                     g_get_host_name(), family->libraries[0]);
        return NULL;
    }

    void *module = dlopen(path, RTLD_NOW);
    if (!module)
        command_warn("on %s: %s", g_get_host_name(), dlerror());
    return module;
}

static void name_host(void)
{
    if (joined)
        command_warn("rank %u on %s has failed", joined->index, g_get_host_name());
}

/* Under the launcher of another MPI, each process takes itself for the whole job. */
static bool is_left_alone(const struct crew *crew)
{
    const char *size = getenv("OMPI_COMM_WORLD_SIZE") ?: getenv("PMI_SIZE") ?: getenv("SLURM_STEP_NUM_TASKS");

    return crew->count == 1 && size && g_ascii_strtoull(size, NULL, 10) > 1;
}

struct crew *mpi_crew_join(void)
{
    const struct family *family = find_family();
    void *module = family ? load(family) : NULL;

    if (!module)
        return NULL;
    leave = dlsym(module, "crew_leave_mpi");

    struct crew *(*join)(void) = dlsym(module, "crew_join_mpi");
    struct crew *crew = join();
    if (is_left_alone(crew)) {
        command_warn("on %s, %s does not see the other ranks; set CORERING_MPI_FAMILY to the "
                     "launcher's, openmpi or mpich",
                     g_get_host_name(), family->name);
        leave(crew);
        return NULL;
    }
    joined = crew;
    atexit(name_host);
    return crew;
}

void mpi_crew_leave(struct crew *crew)
{
    joined = NULL;
    leave(crew);
}
