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

void wait_begin(struct call *call, int count, const MPI_Request *requests);
void test_begin(struct call *call, int count, const MPI_Request *requests);

/* Statuses to read, even if the program wants none. */
MPI_Status *completion_statuses(struct call *call, MPI_Status *statuses);

void completion_end(struct call *call, int error, struct outcome outcome,
                    const MPI_Status *statuses);

/* The request is complete, but the program has yet to wait for it or free it. */
void completion_seen(struct call *call, MPI_Request handle, const MPI_Status *status);

void start_begin(struct call *call, int count, const MPI_Request *requests);
void free_begin(struct call *call, const MPI_Request *handle);
void duplicate_posted(struct call *call, int error, const MPI_Comm *made,
                      const MPI_Request *handle);

#endif
