#include "messages.h"

#include "order.h"

#include <limits.h>

#define FIELDS_WITHDRAWN CR_FIELDS_PEER " send:uint order:int"
#define SOURCE_NOT_WRITTEN INT_MIN

pthread_mutex_t sending_mutex = PTHREAD_MUTEX_INITIALIZER;

/* These write in place: to copy a struct that has just been filled in stalls the processor. */
IN_WRAPPER void describe_send(struct transfer *send, struct communicator *communicator,
                              const struct envelope *to)
{
    bool is_valid = to && to->tag >= 0 && to->count >= 0 && to->type != MPI_DATATYPE_NULL;

    *send = (struct transfer){.peer = NO_PEER};
    if (!communicator || !is_valid)
        return;
    send->role = ROLE_SEND;
    send->peer = communicator_peer(communicator, to->peer);
    send->tag = to->tag;
    send->bytes = data_bytes(to->count, to->type);
    send->communicator = communicator;
}

IN_WRAPPER void describe_receive(struct transfer *receive, struct communicator *communicator,
                                 const struct envelope *from)
{
    *receive = (struct transfer){.peer = NO_PEER};
    if (!communicator || !from || (from->tag < 0 && from->tag != MPI_ANY_TAG))
        return;
    receive->peer =
        from->peer == MPI_ANY_SOURCE ? ANY_PEER : communicator_peer(communicator, from->peer);
    if (receive->peer == NO_PEER)
        return;
    receive->role = ROLE_RECEIVE;
    receive->tag = from->tag == MPI_ANY_TAG ? ANY_TAG : from->tag;
    receive->bytes = data_bytes(from->count, from->type);
    receive->communicator = communicator;
}

static inline void record_message(const struct call *call, enum call_fields fields,
                                  const struct transfer *transfer, int64_t order)
{
    const cr_arg args[] = {
        {.i = transfer->peer},
        {.u = transfer->bytes},
        {.i = transfer->tag},
        {.u = transfer->communicator->channel},
        {.u = 0}, /* No id. */
        {.i = order},
        {.u = fields == FIELDS_UNSIZED_RECEIVE},
    };

    call_emit(call, fields, args);
}

void record_send(const struct call *call, const struct transfer *send, int64_t order)
{
    if (send->peer != NO_PEER)
        record_message(call, FIELDS_SEND, send, order);
}

/* MPICH does not fill in the status of MPI_Isendrecv, so only its arguments are known. */
static void record_exchange(const struct call *call, struct transfer *receive)
{
    int64_t order = ORDER_UNKNOWN;

    if (receive->peer == ANY_PEER || receive->tag == ANY_TAG)
        order_lose(receive);
    else
        order = order_receive(receive);
    receive->bytes = 0;
    record_message(call, FIELDS_UNSIZED_RECEIVE, receive, order);
}

void record_receive(const struct call *call, const struct transfer *posted,
                    const MPI_Status *status, bool truncated)
{
    struct transfer receive = *posted;

    if (posted->peer == NO_PEER)
        return;
    if (posted->role == ROLE_EXCHANGE) {
        record_exchange(call, &receive);
        return;
    }
    /* Of a truncated message, Open MPI reports the whole size and MPICH none. */
    if (!truncated)
        receive.bytes = status_bytes(status);
    if (posted->tag == ANY_TAG)
        receive.tag = status->MPI_TAG;
    if (posted->peer == ANY_PEER)
        receive.peer = communicator_peer(posted->communicator, status->MPI_SOURCE);
    if (receive.peer == NO_PEER) /* From another job. */
        order_withdraw(posted);
    else if (receive.tag < 0)
        order_lose(posted);
    else
        record_message(call, FIELDS_RECEIVE, &receive, order_receive(&receive));
}

void record_cancellation(const struct transfer *transfer)
{
    int64_t order = order_withdraw(transfer);

    CR_MARK_WITH("cancelled", FIELDS_WITHDRAWN, transfer->peer, transfer->tag,
                 transfer->communicator->channel, transfer->role == ROLE_SEND, order);
}

void record_failure(const struct transfer *transfer)
{
    int64_t order = order_withdraw(transfer);

    if (transfer->role == ROLE_SEND && transfer->peer != NO_PEER)
        CR_MARK_WITH("failed", FIELDS_WITHDRAWN, transfer->peer, transfer->tag,
                     transfer->communicator->channel, 1, order);
}

bool message_arrived(int error)
{
    return error == MPI_SUCCESS || error_class(error) == MPI_ERR_TRUNCATE;
}

static void returned(struct call *call)
{
    order_returned(&call->send);
    order_returned(&call->receive);
}

static void transfer_failed(struct call *call, int error)
{
    MPI_Status *status = call->receive_status;
    bool written = status && status->MPI_SOURCE != SOURCE_NOT_WRITTEN;

    returned(call);
    if (status && !written)
        status->MPI_SOURCE = call->source_before;
    /* An error handler that never returns keeps the code from us, but the status tells. */
    if (status && (error == CALL_ABANDONED ? written : message_arrived(error))) {
        record_receive(call, &call->receive, status, true);
    } else {
        record_failure(&call->send);
        record_failure(&call->receive);
    }
}

IN_WRAPPER void describe(struct call *call, MPI_Comm comm, const struct envelope *outgoing,
                         const struct envelope *incoming)
{
    struct communicator *communicator = call_communicator(call, comm);

    describe_send(&call->send, communicator, outgoing);
    describe_receive(&call->receive, communicator, incoming);
    call->receive_status = NULL;
}

static const struct transfer *main_transfer(const struct call *call)
{
    return call->receive.peer == NO_PEER ? &call->send : &call->receive;
}

void transfer_begin(struct call *call, MPI_Comm comm, const struct envelope *outgoing,
                    const struct envelope *incoming)
{
    describe(call, comm, outgoing, incoming);
    call_begin_on(call, main_transfer(call));
    if (incoming)
        order_post(&call->receive);
    if (outgoing) {
        lock(&sending_mutex);
        record_send(call, &call->send, order_send(&call->send));
        unlock(&sending_mutex);
    }
    call->on_failure = transfer_failed;
}

void transfer_prepare(struct call *call, MPI_Comm comm, const struct envelope *outgoing,
                      const struct envelope *incoming)
{
    describe(call, comm, outgoing, incoming);
    call_begin(call);
}

void probe_begin(struct call *call, MPI_Comm comm, int peer, int tag)
{
    describe(call, comm, NULL, ENVELOPE(.peer = peer, .tag = tag));
    call_begin_on(call, &call->receive);
}

/* Another thread's receive may come before or after it, so it needs its place from the start. */
void match_begin(struct call *call, MPI_Comm comm, int peer, int tag)
{
    if (!world_is_threaded)
        return;
    describe(call, comm, NULL, ENVELOPE(.peer = peer, .tag = tag));
    order_post_doubtful(&call->receive);
    call->on_failure = transfer_failed;
}

void match_end(struct call *call, MPI_Comm comm, const MPI_Message *message,
               const MPI_Status *status)
{
    struct transfer probe = {.peer = NO_PEER};

    if (world_is_threaded) {
        returned(call);
        probe = call->receive;
    }
    if (!message || *message == MPI_MESSAGE_NO_PROC) {
        order_withdraw(&probe);
        return;
    }
    describe(call, comm, NULL, ENVELOPE(.peer = status->MPI_SOURCE, .tag = status->MPI_TAG));
    if (!world_is_threaded) {
        order_post(&call->receive);
    } else if (call->receive.peer == NO_PEER) { /* From another job. */
        order_withdraw(&probe);
    } else {
        call->receive.place = probe.place;
        order_settle(&call->receive);
    }
    requests_add_transfer(MESSAGE_KEY(*message), &call->receive, false);
}

/* The probe has taken the message out of its line, whatever becomes of it now. */
static void message_failed(struct call *call, int error)
{
    if (call->receive_status && message_arrived(error))
        record_receive(call, &call->receive, call->receive_status, true);
    else
        order_lose(&call->receive);
    if (call->receive_status && call->receive_status->MPI_SOURCE == SOURCE_NOT_WRITTEN)
        call->receive_status->MPI_SOURCE = call->source_before;
}

void message_begin(struct call *call, const MPI_Message *message, MPI_Count count,
                   MPI_Datatype type)
{
    struct request request = {.transfer.peer = NO_PEER};

    if (message)
        requests_find(MESSAGE_KEY(*message), requests_moment(), REQUEST_REMOVE, &request);
    call->held = request.transfer.communicator;
    call->send = (struct transfer){.peer = NO_PEER};
    call->receive = request.transfer;
    call->receive.bytes = data_bytes(count, type);
    call->receive_status = NULL;
    call_begin_on(call, &call->receive);
    call->on_failure = message_failed;
}

MPI_Status *receive_status(struct call *call, MPI_Status *status)
{
    status = call_status(call, status);
    if (status && call->receive.peer != NO_PEER) {
        call->receive_status = status;
        call->source_before = status->MPI_SOURCE;
        status->MPI_SOURCE = SOURCE_NOT_WRITTEN;
    }
    return status;
}

void transfer_end(struct call *call, int error)
{
    returned(call);
    if (!error && call->receive_status)
        record_receive(call, &call->receive, call->receive_status, false);
}

void transfer_posted(struct call *call, int error, const MPI_Request *handle)
{
    returned(call);
    if (!error)
        requests_add_transfer(REQUEST_KEY(*handle), main_transfer(call), false);
}

void transfer_prepared(struct call *call, int error, const MPI_Request *handle)
{
    if (!error)
        requests_add_transfer(REQUEST_KEY(*handle), main_transfer(call), true);
}

void exchange_posted(struct call *call, int error, const MPI_Request *handle)
{
    returned(call);
    call->receive.role = ROLE_EXCHANGE;
    if (!error)
        requests_add_transfer(REQUEST_KEY(*handle), &call->receive, false);
}
