#include "call.h"

#include <errno.h>

void call_emit(const struct call *call, enum call_fields fields, const cr_arg *args)
{
    static const struct {
        const char *list;
        enum cr_shape shape;
        unsigned count;
    } layouts[FIELDS_COUNT] = {
        [FIELDS_PEER] = {CR_FIELDS_PEER, CR_SHAPE_BEGIN, 3},
        [FIELDS_COLLECTIVE] = {CR_FIELDS_COLLECTIVE, CR_SHAPE_BEGIN, 6},
        [FIELDS_ACCESS] = {"target:int bytes:uint", CR_SHAPE_BEGIN, 2},
        [FIELDS_FILE] = {"requested:uint", CR_SHAPE_BEGIN, 1},
        [FIELDS_MOVED] = {"bytes:uint", CR_SHAPE_END, 1},
        [FIELDS_FAILED] = {"error:int{-1=abandoned}", CR_SHAPE_END, 1},
        [FIELDS_SEND] = {CR_FIELDS_ORDER, CR_SHAPE_SEND, 6},
        [FIELDS_RECEIVE] = {CR_FIELDS_ORDER, CR_SHAPE_RECEIVE, 6},
        [FIELDS_UNSIZED_RECEIVE] = {CR_FIELDS_ORDER " size_unknown:uint", CR_SHAPE_RECEIVE, 7},
    };
    static cr_kind _Atomic kinds[FIELDS_COUNT];
    cr_kind kind = kinds[fields];

    if (!kind)
        kinds[fields] = kind = cr_define(layouts[fields].shape, layouts[fields].list);
    cr_emit(kind, call->name, args, layouts[fields].count);
}

/* The handler need not be the newest: user-level threads may switch inside a call. */
static void remove_jump_handler(struct call *call)
{
    struct _pthread_cleanup_buffer top, *above = &top;

    _pthread_cleanup_push(&top, NULL, NULL);
    while (above->__prev && above->__prev != &call->on_jump)
        above = above->__prev;
    if (above->__prev)
        above->__prev = call->on_jump.__prev;
    _pthread_cleanup_pop(&top, 0);
}

static void leave(struct call *call, int error)
{
    call->running = false;
    if (error && call->on_failure)
        call->on_failure(call, error);
    if (call->held)
        communicator_release(call->held);
    if (call->open && error)
        call_emit(call, FIELDS_FAILED, &(cr_arg){.i = error_class(error)});
    else if (call->open && call->has_bytes)
        call_emit(call, FIELDS_MOVED, &(cr_arg){.u = call->bytes});
    else if (call->open)
        cr_end(call->name);
    corering_mpi_thread.calls--;
    corering_mpi_thread.file_calls -= call->is_on_file;
}

void call_finish(struct call *call, int error)
{
    remove_jump_handler(call);
    if (call->running)
        leave(call, error);
}

void call_abandon(void *call)
{
    int saved_errno = errno;

    call_finish(call, CALL_ABANDONED);
    errno = saved_errno;
}

struct communicator *call_communicator(struct call *call, MPI_Comm comm)
{
    if (!call->held && (call->held = communicator_of(comm)))
        communicator_hold(call->held);
    return call->held;
}

void call_begin(struct call *call)
{
    polls_flush();
    call->open = cr_enabled(call->name);
    if (call->open)
        cr_begin(call->name);
}

void call_begin_with(struct call *call, enum call_fields fields, const cr_arg *args)
{
    polls_flush();
    call->open = cr_enabled(call->name);
    if (call->open)
        call_emit(call, fields, args);
}

void call_begin_on(struct call *call, const struct transfer *transfer)
{
    if (transfer->peer == NO_PEER)
        call_begin(call);
    else
        call_begin_with(call, FIELDS_PEER,
                        (cr_arg[]){{.i = transfer->peer},
                                   {.i = transfer->tag},
                                   {.u = transfer->communicator->channel}});
}

uint64_t status_bytes(const MPI_Status *status)
{
    MPI_Count bytes = 0;

    if (communicators_ready())
        PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes > 0 ? bytes : 0;
}

int error_class(int error)
{
    int class = error;

    if (error > 0 && communicators_ready())
        PMPI_Error_class(error, &class);
    return class;
}

uint64_t data_bytes(MPI_Count count, MPI_Datatype type)
{
    MPI_Count size;

    if (count <= 0 || !type || type == MPI_DATATYPE_NULL || !communicators_ready() ||
        PMPI_Type_size_x(type, &size) != MPI_SUCCESS || size < 0)
        return 0;
    return (uint64_t)count * (uint64_t)size;
}
