/* The calls that start, wait for, test and free requests. */
#ifndef MPI_ADAPTER_COMPLETION_H
#define MPI_ADAPTER_COMPLETION_H

#include "call.h"

/* Which requests a call has completed. Without `indices` they are the first `count`. */
struct outcome {
    int count;
    const int *indices;
};

/* For calls.def. A call that was rejected has not written its results, which may be null. */
#define HAS_RESULTS (error == MPI_SUCCESS || completion_has_results(error))
#define ALL_OF(count, done) ((struct outcome){HAS_RESULTS && (done) ? (count) : 0, NULL})
#define ONE_OF(index) ((struct outcome){HAS_RESULTS && *(index) != MPI_UNDEFINED, (index)})
#define SOME_OF(count, indices)                                                                    \
    ((struct outcome){HAS_RESULTS && *(count) != MPI_UNDEFINED ? *(count) : 0, (indices)})
bool completion_has_results(int error);

void completion_failed(struct call *call, int error);

/* MPI overwrites the handles of the requests that it completes, so they are copied to `handles`. */
IN_WRAPPER void completion_keep(struct call *call, int count, const MPI_Request *requests,
                                MPI_Request *handles)
{
    call->pending.count = count;
    call->pending.moment = requests_moment();
    call->pending.requests = requests;
    call->pending.handles = handles;
    call->pending.statuses = call->pending.few_statuses;
    /* Volatile, or this would become a memcpy(), which is slow to start. */
    for (int i = 0; i < count; i++)
        ((volatile MPI_Request *)handles)[i] = requests[i];
    call->on_failure = completion_failed;
}

/* For any count, and for arguments that MPI will reject. */
void completion_keep_many(struct call *call, int count, const MPI_Request *requests);

void wait_begin(struct call *call, int count, const MPI_Request *requests);

/* This and completion_end() are inline because some programs make millions of tests a second. */
IN_WRAPPER void test_begin(struct call *call, int count, const MPI_Request *requests)
{
    if (requests && count >= 0 && count <= CALL_FEW_REQUESTS)
        completion_keep(call, count, requests, call->pending.few_handles);
    else
        completion_keep_many(call, count, requests);
    call->pending.polls = true;
    poll_begin(call);
}

/* Statuses to read, even if the program wants none. */
MPI_Status *completion_statuses(struct call *call, MPI_Status *statuses);

void completion_end_in_full(struct call *call, int error, struct outcome outcome,
                            const MPI_Status *statuses);

IN_WRAPPER void completion_end(struct call *call, int error, struct outcome outcome,
                               const MPI_Status *statuses)
{
    if (outcome.count == 0 && !error && call->pending.polls &&
        call->pending.handles == call->pending.few_handles)
        poll_end(call, false);
    else
        completion_end_in_full(call, error, outcome, statuses);
}

/* The request is complete, but the program has yet to wait for it or free it. */
void completion_seen(struct call *call, MPI_Request handle, const MPI_Status *status);

void start_begin(struct call *call, int count, const MPI_Request *requests);
void start_end(struct call *call, int error);
void cancel_begin(struct call *call, const MPI_Request *handle);
void free_begin(struct call *call, const MPI_Request *handle);
void duplicate_posted(struct call *call, int error, const MPI_Comm *made,
                      const MPI_Request *handle);

#endif
