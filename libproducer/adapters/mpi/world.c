#include "world.h"

#include "backend.h"
#include "clocks.h"
#include "requests.h"
#include "roll_call.h"
#include "windows.h"

#include <errno.h>

static uintptr_t finalize_frame;

/* Until world_stop(), calls come from the program's own callbacks, and may carry messages. */
void world_finalizing(void)
{
    if (communicators_ready()) {
        finalize_frame = corering_mpi_thread.frame;
        corering_mpi_thread.frame = 0;
    }
}

static int world_stop(MPI_Comm comm, int key, void *value, void *context)
{
    int saved_errno = errno;

    (void)comm, (void)key, (void)value, (void)context;
    if (finalize_frame)
        corering_mpi_thread.frame = finalize_frame;
    windows_stop();
    communicators_stop();
    clocks_stop();
    errno = saved_errno;
    return MPI_SUCCESS;
}

/*
 * MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, newest first. So this one goes
 * last, when the program's own callbacks have made their final exchanges and all ranks can meet.
 */
static void stop_in_finalize(void)
{
    int key;

    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, world_stop, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

void world_start(int error)
{
    int saved_errno = errno, level;

    if (error || communicators_ready())
        return;
    PMPI_Query_thread(&level);
    communicators_start();
    requests_start(level == MPI_THREAD_MULTIPLE);
    windows_start();
    stop_in_finalize();
    roll_call(clocks_start);
    errno = saved_errno;
}
