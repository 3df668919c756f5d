/* Point-to-point calls, up to the moment that they finish or leave a request behind. */
#ifndef MPI_ADAPTER_MESSAGES_H
#define MPI_ADAPTER_MESSAGES_H

#include "call.h"

/* Where a message goes to or comes from, and its buffer, as the program gave them. */
struct envelope {
    int peer;
    int tag;
    MPI_Count count;
    MPI_Datatype type;
};

#define ENVELOPE(...) (&(struct envelope){__VA_ARGS__})

/* These begin the span, and set call->send and call->receive. Either envelope may be NULL. */
void transfer_begin(struct call *call, MPI_Comm comm, const struct envelope *outgoing,
                    const struct envelope *incoming);
void message_begin(struct call *call, const MPI_Message *message, MPI_Count count,
                   MPI_Datatype type);

/* These move no message. */
void transfer_prepare(struct call *call, MPI_Comm comm, const struct envelope *outgoing,
                      const struct envelope *incoming);
void probe_begin(struct call *call, MPI_Comm comm, int peer, int tag);

/* The status to give to a blocking receive. */
MPI_Status *receive_status(struct call *call, MPI_Status *status);

/* These finish the call's transfer, or hand it to a request. */
void transfer_end(struct call *call, int error);
void transfer_posted(struct call *call, int error, const MPI_Request *handle);
void transfer_prepared(struct call *call, int error, const MPI_Request *handle);
void exchange_posted(struct call *call, int error, const MPI_Request *handle);

/* Around a probe that takes the message that it finds. `message` is NULL if it found none. */
void match_begin(struct call *call, MPI_Comm comm, int peer, int tag);
void match_end(struct call *call, MPI_Comm comm, const MPI_Message *message,
               const MPI_Status *status);

/* Held from numbering a send to recording it, since another thread may take the number back. */
extern pthread_mutex_t sending_mutex __attribute__((visibility("hidden")));

void record_send(const struct call *call, const struct transfer *send, int64_t order);
void record_receive(const struct call *call, const struct transfer *posted,
                    const MPI_Status *status, bool truncated);

/* Both withdraw a transfer that moved no message. */
void record_cancellation(const struct transfer *transfer);
void record_failure(const struct transfer *transfer);

/* A receive that was truncated has failed, but has still used up its message. */
bool message_arrived(int error);

#endif
