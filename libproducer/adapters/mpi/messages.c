#include "messages.h"

static struct transfer describe_send(MPI_Comm comm, int peer, int tag, MPI_Count count,
                                     MPI_Datatype type)
{
    const struct communicator *communicator = communicator_of(comm);
    bool valid = communicator && tag >= 0 && count >= 0 && type != MPI_DATATYPE_NULL;

    if (!valid)
        return (struct transfer){.peer = NO_PEER};
    return (struct transfer){
        .role = ROLE_SEND,
        .peer = communicator_peer(communicator, peer),
        .tag = tag,
        .channel = communicator->channel,
        .bytes = data_bytes(count, type),
    };
}

static struct transfer describe_receive(MPI_Comm comm, int peer, int tag)
{
    struct communicator *communicator = communicator_of(comm);
    bool any = peer == MPI_ANY_SOURCE;

    if (!communicator || (!any && communicator_peer(communicator, peer) == NO_PEER))
        return (struct transfer){.peer = NO_PEER};
    return (struct transfer){
        .role = ROLE_RECEIVE,
        .peer = any ? ANY_PEER : communicator_peer(communicator, peer),
        .tag = tag == MPI_ANY_TAG ? ANY_TAG : tag,
        .channel = communicator->channel,
        .communicator = any ? communicator : NULL,
    };
}

static struct cr_message message_of(const struct transfer *transfer)
{
    return (struct cr_message){
        .peer = transfer->peer,
        .bytes = transfer->bytes,
        .tag = transfer->tag,
        .channel = transfer->channel,
    };
}

void record_send(const struct call *call, const struct transfer *transfer)
{
    struct cr_message message = message_of(transfer);

    if (message.peer >= 0)
        cr_send(call->name, &message);
}

void record_receive(const struct call *call, const struct transfer *transfer,
                    const MPI_Status *status)
{
    struct cr_message message = message_of(transfer);

    if (transfer->role == ROLE_RECEIVE) {
        MPI_Count bytes = 0;

        PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
        message.bytes = bytes > 0 ? bytes : 0;
        message.tag = status->MPI_TAG;
        if (transfer->peer == ANY_PEER)
            message.peer = communicator_peer(transfer->communicator, status->MPI_SOURCE);
    }
    if (message.peer >= 0 && message.tag >= 0)
        cr_receive(call->name, &message);
}

bool message_arrived(int error)
{
    int class = error;

    if (error != MPI_SUCCESS)
        PMPI_Error_class(error, &class);
    return class == MPI_SUCCESS || class == MPI_ERR_TRUNCATE;
}

void send_begin(struct call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                MPI_Datatype type)
{
    call->transfer = describe_send(comm, peer, tag, count, type);
    call_begin_on(call, &call->transfer);
    record_send(call, &call->transfer);
}

void send_prepare(struct call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                  MPI_Datatype type)
{
    call->transfer = describe_send(comm, peer, tag, count, type);
    call_begin(call);
}

void receive_begin(struct call *call, MPI_Comm comm, int peer, int tag)
{
    call->transfer = describe_receive(comm, peer, tag);
    call_begin_on(call, &call->transfer);
}

void receive_prepare(struct call *call, MPI_Comm comm, int peer, int tag)
{
    call->transfer = describe_receive(comm, peer, tag);
    call_begin(call);
}

void exchange_begin(struct call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                    MPI_Datatype type, int source, int source_tag)
{
    struct transfer outgoing = describe_send(comm, peer, tag, count, type);

    call->transfer = describe_receive(comm, source, source_tag);
    call_begin_on(call, call->transfer.peer == NO_PEER ? &outgoing : &call->transfer);
    record_send(call, &outgoing);
}

void message_matched(MPI_Comm comm, MPI_Message message, const MPI_Status *status)
{
    if (message == MPI_MESSAGE_NO_PROC)
        return;

    struct request request = {describe_receive(comm, status->MPI_SOURCE, status->MPI_TAG),
                              .active = true};
    requests_add(MESSAGE_KEY(message), &request);
}

void message_begin(struct call *call, const MPI_Message *message)
{
    struct request request = {.transfer.peer = NO_PEER};

    /* A matched message has a known sender, so it holds no communicator to release. */
    if (message)
        requests_find(MESSAGE_KEY(*message), requests_moment(), REQUEST_REMOVE, &request);
    call->transfer = request.transfer;
    call_begin_on(call, &call->transfer);
}

void receive_end(struct call *call, int error, const MPI_Status *status)
{
    if (message_arrived(error))
        record_receive(call, &call->transfer, status);
}

void transfer_posted(struct call *call, int error, const MPI_Request *handle)
{
    if (!error)
        requests_add(REQUEST_KEY(*handle), &(struct request){call->transfer, .active = true});
}

void transfer_prepared(struct call *call, int error, const MPI_Request *handle)
{
    if (!error)
        requests_add(REQUEST_KEY(*handle), &(struct request){call->transfer, .persistent = true});
}

/* MPICH does not fill in the status of MPI_Isendrecv, so the arguments stand in for it. */
void exchange_posted(struct call *call, int error, MPI_Count count, MPI_Datatype type,
                     const MPI_Request *handle)
{
    call->transfer.role = ROLE_EXCHANGE;
    call->transfer.bytes = data_bytes(count, type);
    transfer_posted(call, error, handle);
}
