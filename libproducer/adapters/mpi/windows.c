#include "windows.h"

static int attribute;

static int forget(MPI_Win window, int key, void *communicator, void *context)
{
    (void)window, (void)key, (void)context;
    communicator_release(communicator);
    return MPI_SUCCESS;
}

void windows_start(void)
{
    PMPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, forget, &attribute, NULL);
}

void windows_stop(void)
{
    PMPI_Win_free_keyval(&attribute);
}

void window_made(MPI_Win window, MPI_Comm comm)
{
    struct communicator *communicator = communicator_of(comm);

    if (communicator) {
        communicator_hold(communicator);
        PMPI_Win_set_attr(window, attribute, communicator);
    }
}

void access_begin(struct call *call, MPI_Win window, int target, MPI_Count count, MPI_Datatype type)
{
    struct communicator *communicator = NULL;
    int found = 0;

    if (communicators_ready() && window && window != MPI_WIN_NULL)
        PMPI_Win_get_attr(window, attribute, &communicator, &found);

    int peer = found ? communicator_peer(communicator, target) : NO_PEER;
    if (peer == NO_PEER)
        call_begin(call);
    else
        call_begin_with(call, FIELDS_ACCESS,
                        (cr_arg[]){{.i = peer}, {.u = data_bytes(count, type)}});
}
