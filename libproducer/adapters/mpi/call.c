#include "call.h"

void call_begin(struct call *call)
{
    polls_flush();
    call->open = cr_enabled(call->name);
    if (call->open)
        cr_begin(call->name);
}

void call_begin_with(struct call *call, enum call_fields fields, const cr_arg *args)
{
    static const struct {
        const char *list;
        unsigned count;
    } layouts[FIELDS_COUNT] = {
        [FIELDS_PEER] = {CR_FIELDS_PEER, 3},
        [FIELDS_COLLECTIVE] = {CR_FIELDS_COLLECTIVE, 6},
        [FIELDS_ACCESS] = {"target:int bytes:uint", 2},
        [FIELDS_FILE] = {"bytes:uint", 1},
    };
    static cr_kind _Atomic kinds[FIELDS_COUNT];

    polls_flush();
    call->open = cr_enabled(call->name);
    if (!call->open)
        return;

    cr_kind kind = kinds[fields];
    if (!kind)
        kinds[fields] = kind = cr_define(CR_SHAPE_BEGIN, layouts[fields].list);
    cr_emit(kind, call->name, args, layouts[fields].count);
}

void call_begin_on(struct call *call, const struct transfer *transfer)
{
    const cr_arg args[] = {{.i = transfer->peer}, {.i = transfer->tag}, {.u = transfer->channel}};

    if (transfer->peer == NO_PEER)
        call_begin(call);
    else
        call_begin_with(call, FIELDS_PEER, args);
}

void file_begin(struct call *call, MPI_Count count, MPI_Datatype type)
{
    call_begin_with(call, FIELDS_FILE, &(cr_arg){.u = data_bytes(count, type)});
}

uint64_t data_bytes(MPI_Count count, MPI_Datatype type)
{
    MPI_Count size;

    if (count <= 0 || !type || type == MPI_DATATYPE_NULL || !communicators_ready() ||
        PMPI_Type_size_x(type, &size) != MPI_SUCCESS || size < 0)
        return 0;
    return (uint64_t)count * (uint64_t)size;
}
