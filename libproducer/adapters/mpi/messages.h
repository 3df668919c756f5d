/* Point-to-point calls, up to the moment that they finish or leave a request behind. */
#ifndef MPI_ADAPTER_MESSAGES_H
#define MPI_ADAPTER_MESSAGES_H

#include "call.h"

/* These begin the span and set call->transfer. Those that prepare move no message yet. */
void send_begin(struct call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                MPI_Datatype type);
void send_prepare(struct call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                  MPI_Datatype type);
void receive_begin(struct call *call, MPI_Comm comm, int peer, int tag);
void receive_prepare(struct call *call, MPI_Comm comm, int peer, int tag);
void exchange_begin(struct call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                    MPI_Datatype type, int source, int source_tag);
void message_begin(struct call *call, const MPI_Message *message);

/* These finish call->transfer, or hand it to a request. */
void receive_end(struct call *call, int error, const MPI_Status *status);
void transfer_posted(struct call *call, int error, const MPI_Request *handle);
void transfer_prepared(struct call *call, int error, const MPI_Request *handle);
void exchange_posted(struct call *call, int error, MPI_Count count, MPI_Datatype type,
                     const MPI_Request *handle);

void message_matched(MPI_Comm comm, MPI_Message message, const MPI_Status *status);

void record_send(const struct call *call, const struct transfer *transfer);
void record_receive(const struct call *call, const struct transfer *transfer,
                    const MPI_Status *status);

/* A receive that was truncated has failed, but has still used up its message. */
bool message_arrived(int error);

#endif
