#include "completion.h"

#include "messages.h"
#include "order.h"

#include <stdlib.h>

struct finished {
    struct request request;
    const MPI_Status *status;
};

/* Returns `few`, or memory for give_back(), or NULL. */
__attribute__((nonnull)) static void *room_for(int count, size_t size, void *few)
{
    return count <= CALL_FEW_REQUESTS ? few : malloc(count * size);
}

static void give_back(void *room, const void *few)
{
    if (room != few)
        free(room);
}

void completion_keep_many(struct call *call, int count, const MPI_Request *requests)
{
    MPI_Request *handles = room_for(count, sizeof *handles, call->pending.few_handles);

    completion_keep(call, !requests || !handles || count < 0 ? 0 : count, requests, handles);
}

static void begin_on_requests(struct call *call, int count, const MPI_Request *requests,
                              bool active)
{
    struct transfer partner;

    completion_keep_many(call, count, requests);
    requests_common_partner(call->pending.count, requests, active, &partner);
    call_begin_on(call, &partner);
}

void wait_begin(struct call *call, int count, const MPI_Request *requests)
{
    call->pending.polls = false;
    begin_on_requests(call, count, requests, true);
}

MPI_Status *completion_statuses(struct call *call, MPI_Status *statuses)
{
    if (statuses != MPI_STATUSES_IGNORE || !call->pending.count)
        return statuses;
    call->pending.statuses =
        room_for(call->pending.count, sizeof *statuses, call->pending.few_statuses);
    if (call->pending.statuses)
        return call->pending.statuses;
    call->pending.count = 0;
    return statuses;
}

bool completion_has_results(int error)
{
    return error_class(error) == MPI_ERR_IN_STATUS || message_arrived(error);
}

static void record_completion(struct call *call, const struct request *request,
                              const MPI_Status *status, bool truncated)
{
    const struct transfer *transfer = &request->transfer;
    int cancelled = 0;

    if (!request->active)
        return;
    if (transfer->role == ROLE_DUPLICATE)
        communicator_derived(request->duplicate, request->origin);
    if (transfer->role == ROLE_FILE && communicators_ready())
        call_add_bytes(call, transfer->bytes ? status_bytes(status) : 0);
    if (transfer->peer == NO_PEER)
        return;
    if (transfer->role != ROLE_EXCHANGE)
        PMPI_Test_cancelled(status, &cancelled);
    if (cancelled)
        record_cancellation(transfer);
    else if (transfer->role == ROLE_SEND)
        order_confirm(transfer);
    else
        record_receive(call, transfer, status, truncated);
}

static int compare_posting(const void *left, const void *right)
{
    uint64_t a = ((const struct finished *)left)->request.posted;
    uint64_t b = ((const struct finished *)right)->request.posted;

    return (a > b) - (a < b);
}

/* The handle that the outcome's i-th request had before the call, or NULL if it had none. */
static MPI_Request *handle_at(struct call *call, struct outcome outcome, int i)
{
    int index = outcome.indices ? outcome.indices[i] : i;
    bool known = index >= 0 && index < call->pending.count;

    return known && call->pending.handles[index] != MPI_REQUEST_NULL ? &call->pending.handles[index]
                                                                     : NULL;
}

/* In the order of posting, so that no receive has to wait for the number of an earlier one. */
static void record_outcome(struct call *call, int error, struct outcome outcome,
                           const MPI_Status *statuses)
{
    struct finished few[CALL_FEW_REQUESTS];
    struct finished *finished = room_for(outcome.count, sizeof *finished, few);
    bool in_status = error && error_class(error) == MPI_ERR_IN_STATUS;
    bool is_sorted = true;
    size_t count = 0;

    if (!finished)
        return;
    for (int i = 0; i < outcome.count; i++) {
        MPI_Request *handle = handle_at(call, outcome, i);

        if (!handle || (in_status && !message_arrived(statuses[i].MPI_ERROR)))
            continue;
        finished[count].status = &statuses[i];
        count += requests_find(REQUEST_KEY(*handle), call->pending.moment, REQUEST_COMPLETE,
                               &finished[count].request);
        *handle = MPI_REQUEST_NULL;
    }
    for (size_t i = 1; i < count; i++)
        is_sorted &= compare_posting(&finished[i - 1], &finished[i]) < 0;
    if (!is_sorted)
        qsort(finished, count, sizeof *finished, compare_posting);
    for (size_t i = 0; i < count; i++) {
        const MPI_Status *status = finished[i].status;

        record_completion(call, &finished[i].request, status,
                          in_status ? status->MPI_ERROR : error);
        request_release(&finished[i].request);
    }
    give_back(finished, few);
}

static void forget_request(MPI_Request handle, uint64_t moment)
{
    struct request request;

    if (!requests_find(REQUEST_KEY(handle), moment, REQUEST_REMOVE, &request))
        return;
    if (request.active)
        order_lose(&request.transfer);
    request_release(&request);
}

static void give_back_copies(struct call *call)
{
    give_back(call->pending.handles, call->pending.few_handles);
    give_back(call->pending.statuses, call->pending.few_statuses);
}

void completion_failed(struct call *call, int error)
{
    (void)error;
    for (int i = 0; i < call->pending.count; i++)
        if (call->pending.requests[i] == MPI_REQUEST_NULL)
            forget_request(call->pending.handles[i], call->pending.moment);
    give_back_copies(call);
}

void completion_end_in_full(struct call *call, int error, struct outcome outcome,
                            const MPI_Status *statuses)
{
    bool found = false;

    /* Testing null requests succeeds, but is as empty as a poll can be. */
    for (int i = 0; i < outcome.count && !found; i++)
        found = handle_at(call, outcome, i) != NULL;
    if (call->pending.polls)
        poll_end(call, found || error);
    if (found)
        record_outcome(call, error, outcome, statuses);
    if (!error)
        give_back_copies(call);
}

void completion_seen(struct call *call, MPI_Request handle, const MPI_Status *status)
{
    struct request request;

    if (requests_find(REQUEST_KEY(handle), requests_moment(), REQUEST_DEACTIVATE, &request)) {
        record_completion(call, &request, status, false);
        request_release(&request);
    }
}

static void start_returned(struct call *call)
{
    struct request request;

    for (int i = 0; world_is_threaded && i < call->pending.count; i++)
        if (requests_find(REQUEST_KEY(call->pending.handles[i]), call->pending.moment,
                          REQUEST_STARTED, &request))
            request_release(&request);
}

/* MPI checks all its arguments before it starts any request, but may run out of buffer half way. */
static void start_failed(struct call *call, int error)
{
    bool none_started = call->pending.count == 1 || error_class(error) == MPI_ERR_REQUEST;
    struct request request;

    start_returned(call);
    for (int i = call->pending.count - 1; i >= 0; i--) {
        if (!requests_find(REQUEST_KEY(call->pending.handles[i]), call->pending.moment,
                           none_started ? REQUEST_DEACTIVATE : REQUEST_CANCEL, &request))
            continue;
        if (none_started && request.active)
            record_failure(&request.transfer);
        request_release(&request);
    }
    give_back_copies(call);
}

void start_begin(struct call *call, int count, const MPI_Request *requests)
{
    struct request request;

    begin_on_requests(call, count, requests, false);
    lock(&sending_mutex);
    for (int i = 0; i < call->pending.count; i++) {
        if (!requests_find(REQUEST_KEY(requests[i]), call->pending.moment, REQUEST_ACTIVATE,
                           &request)) {
            call->pending.handles[i] = MPI_REQUEST_NULL;
            continue;
        }
        if (request.transfer.role == ROLE_SEND)
            record_send(call, &request.transfer, request.order);
        request_release(&request);
    }
    unlock(&sending_mutex);
    call->on_failure = start_failed;
}

/* Open MPI gives a buffered send a new handle if its last message is still on its way. */
void start_end(struct call *call, int error)
{
    struct request request;

    if (error)
        return;
    start_returned(call);
    for (int i = 0; i < call->pending.count; i++) {
        MPI_Request before = call->pending.handles[i], after = call->pending.requests[i];

        if (before != after && before != MPI_REQUEST_NULL &&
            requests_find(REQUEST_KEY(before), call->pending.moment, REQUEST_REMOVE, &request)) {
            requests_add(REQUEST_KEY(after), &request);
            request_release(&request);
        }
    }
    give_back_copies(call);
}

void cancel_begin(struct call *call, const MPI_Request *handle)
{
    struct request request;

    call_begin(call);
    if (handle && requests_find(REQUEST_KEY(*handle), requests_moment(), REQUEST_CANCEL, &request))
        request_release(&request);
}

/* This is the last chance to learn what became of a receive, or of a send that was cancelled. */
static void look_before_freeing(struct call *call, MPI_Request handle)
{
    struct request request;
    int done = 0;

    if (!requests_find(REQUEST_KEY(handle), requests_moment(), REQUEST_PEEK, &request))
        return;
    if (request.active && (request.transfer.role == ROLE_RECEIVE || request.transfer.in_doubt) &&
        PMPI_Request_get_status(handle, &done, &call->status) == MPI_SUCCESS && done)
        completion_seen(call, handle, &call->status);
    request_release(&request);
}

void free_begin(struct call *call, const MPI_Request *handle)
{
    call_begin(call);
    if (handle) {
        look_before_freeing(call, *handle);
        forget_request(*handle, requests_moment());
    }
}

void duplicate_posted(struct call *call, int error, const MPI_Comm *made, const MPI_Request *handle)
{
    if (error)
        return;

    struct request request = {
        .transfer = {.role = ROLE_DUPLICATE, .peer = NO_PEER},
        .active = true,
        .duplicate = *made,
        .origin = call->origin,
    };
    requests_add(REQUEST_KEY(*handle), &request);
}
