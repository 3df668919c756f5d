#include "call.h"

#include <errno.h>

cr_kind _Atomic call_kinds[FIELDS_COUNT];

uintptr_t call_errno_distance;

__attribute__((constructor)) static void find_errno(void)
{
    call_errno_distance = (uintptr_t)&errno - (uintptr_t)&corering_mpi_thread;
}

cr_kind call_define(enum call_fields fields)
{
    static const struct {
        const char *list;
        enum cr_shape shape;
    } layouts[FIELDS_COUNT] = {
        [FIELDS_PEER] = {CR_FIELDS_PEER, CR_SHAPE_BEGIN},
        [FIELDS_COLLECTIVE] = {CR_FIELDS_COLLECTIVE, CR_SHAPE_BEGIN},
        [FIELDS_ACCESS] = {"target:int bytes:uint", CR_SHAPE_BEGIN},
        [FIELDS_FILE] = {"requested:uint", CR_SHAPE_BEGIN},
        [FIELDS_MOVED] = {"bytes:uint", CR_SHAPE_END},
        [FIELDS_FAILED] = {"error:int{-1=abandoned}", CR_SHAPE_END},
        [FIELDS_SEND] = {CR_FIELDS_ORDER, CR_SHAPE_SEND},
        [FIELDS_RECEIVE] = {CR_FIELDS_ORDER, CR_SHAPE_RECEIVE},
        [FIELDS_UNSIZED_RECEIVE] = {CR_FIELDS_ORDER " size_unknown:uint", CR_SHAPE_RECEIVE},
    };
    cr_kind kind = cr_define(layouts[fields].shape, layouts[fields].list);

    call_kinds[fields] = kind;
    return kind;
}

cr_name call_intern(cr_name _Atomic *known, const char *text, enum cr_activity activity)
{
    cr_name name = cr_classify(cr_intern(text), activity);

    /* [name] Pairs with the load in call_start(). */
    atomic_store_explicit(known, name, memory_order_release);
    return name;
}

void call_leave_in_full(struct call *call, int error)
{
    if (!call->running)
        return;
    call->running = call->is_plain = false;
    if (error && call->on_failure)
        call->on_failure(call, error);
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

void call_abandon(void *call)
{
    int saved_errno = errno;

    call_finish(call, CALL_ABANDONED);
    errno = saved_errno;
}

void call_begin(struct call *call)
{
    polls_flush();
    call->open = cr_enabled(call->name);
    if (call->open)
        cr_begin(call->name);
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

__thread struct last_type last_type __attribute__((tls_model("initial-exec")));

uint64_t type_bytes(MPI_Datatype type)
{
    MPI_Count size;

    if (!type || type == MPI_DATATYPE_NULL || !communicators_ready() ||
        PMPI_Type_size_x(type, &size) != MPI_SUCCESS || size < 0)
        return 0;
    if (type == MPI_BYTE || type == MPI_CHAR || type == MPI_INT || type == MPI_LONG ||
        type == MPI_FLOAT || type == MPI_DOUBLE || type == MPI_DOUBLE_PRECISION)
        last_type = (struct last_type){type, size};
    return size;
}
