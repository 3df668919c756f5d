#include "postings.h"

#include "hash.h"

#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum action { ADD, REMOVE, FIND };

/* The launchers of Open MPI and MPICH. Under srun, asking fails and may print a complaint. */
static bool has_name_service(void)
{
    return getenv("OMPI_COMM_WORLD_RANK") || getenv("MPI_LOCALNRANKS");
}

const char *postings_caveat(void)
{
    return has_name_service() ? "" : ", or does not share the trace folder";
}

static int ask_name_service(enum action action, const char *name)
{
    char port[MPI_MAX_PORT_NAME] = "posted";

    if (action == ADD)
        return PMPI_Publish_name(name, MPI_INFO_NULL, port);
    if (action == REMOVE)
        return PMPI_Unpublish_name(name, MPI_INFO_NULL, port);
    return PMPI_Lookup_name(name, MPI_INFO_NULL, port);
}

static enum posting_state act_on_service(enum action action, const char *name)
{
    /* A failure is an error on the first of these in MPI 3, and on the second in MPI 4. */
    const MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    MPI_Errhandler handlers[2];
    int class;

    for (int i = 0; i < 2; i++) {
        PMPI_Comm_get_errhandler(comms[i], &handlers[i]);
        PMPI_Comm_set_errhandler(comms[i], MPI_ERRORS_RETURN);
    }
    PMPI_Error_class(ask_name_service(action, name), &class);
    for (int i = 0; i < 2; i++) {
        PMPI_Comm_set_errhandler(comms[i], handlers[i]);
        PMPI_Errhandler_free(&handlers[i]);
    }
    if (class == MPI_SUCCESS)
        return POSTING_PRESENT;
    return class == MPI_ERR_NAME ? POSTING_ABSENT : POSTING_UNKNOWN;
}

static int ask_folder(enum action action, int folder, const char *name)
{
    if (action == REMOVE)
        return unlinkat(folder, name, 0);

    int fd = openat(folder, name, O_CLOEXEC | (action == ADD ? O_CREAT | O_EXCL : 0), 0666);
    return fd < 0 ? -1 : close(fd);
}

/* The path may have come to mean another job's folder since `corering run` marked it. */
static bool is_another_jobs(int folder)
{
    const char *own = getenv("CORERING_JOB_MARK");
    char mark[80] = "";

    if (!own)
        return false;
    int fd = openat(folder, ".job", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    bool differs = read(fd, mark, sizeof mark - 1) < 0 || strcmp(mark, own) != 0;
    close(fd);
    return differs;
}

static enum posting_state act_on_folder(enum action action, const char *name)
{
    /* Opened each time, which makes NFS check what it has cached of the folder. */
    const char *path = getenv("CORERING_DIRECTORY");
    int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    enum posting_state state = POSTING_PRESENT;

    if (folder < 0)
        return POSTING_UNKNOWN;
    if (action == ADD && is_another_jobs(folder))
        state = POSTING_UNKNOWN;
    else if (ask_folder(action, folder, name) != 0)
        state = errno == ENOENT ? POSTING_ABSENT : POSTING_UNKNOWN;
    close(folder);
    return state;
}

static enum posting_state act(enum action action, const char *word)
{
    /* Several jobs may share one name server. */
    uint64_t job = hash_text(hash_text(0, getenv("CORERING_JOB")), getenv("PMIX_NAMESPACE"));
    char name[64];

    snprintf(name, sizeof name, ".corering-%llx-%s", (unsigned long long)job, word);
    return has_name_service() ? act_on_service(action, name) : act_on_folder(action, name);
}

bool posting_add(const char *word)
{
    return act(ADD, word) == POSTING_PRESENT;
}

void posting_remove(const char *word)
{
    act(REMOVE, word);
}

enum posting_state posting_find(const char *word)
{
    return act(FIND, word);
}
