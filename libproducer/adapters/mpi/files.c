#include "files.h"

void file_begin(struct call *call, MPI_Count count, MPI_Datatype type)
{
    call->send.bytes = data_bytes(count, type);
    call_begin_with(call, FIELDS_FILE, &(cr_arg){.u = call->send.bytes});
}

MPI_Status *file_status(struct call *call, MPI_Status *status)
{
    /* ROMIO leaves the status alone in a collective call that moves nothing. */
    call->status = (MPI_Status){0};
    return call_status(call, status);
}

MPI_Status *file_resume(struct call *call, MPI_Status *status)
{
    call_begin(call);
    call->send.bytes = UINT64_MAX;
    return file_status(call, status);
}

void file_end(struct call *call, int error, const MPI_Status *status)
{
    if (!error && status && communicators_ready())
        call_add_bytes(call, call->send.bytes ? status_bytes(status) : 0);
}

void file_posted(struct call *call, int error, const MPI_Request *handle)
{
    struct transfer transfer = {.role = ROLE_FILE, .peer = NO_PEER, .bytes = call->send.bytes};

    if (!error)
        requests_add(REQUEST_KEY(*handle), &(struct request){transfer, .active = true});
}
