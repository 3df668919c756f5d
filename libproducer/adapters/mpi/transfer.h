/* One end of a message, as far as it is known. */
#ifndef MPI_ADAPTER_TRANSFER_H
#define MPI_ADAPTER_TRANSFER_H

#include "communicators.h"

#define ANY_TAG (-1)

enum role {
    ROLE_OPAQUE, /* Its completion records nothing. */
    ROLE_SEND,
    ROLE_RECEIVE,
    ROLE_EXCHANGE,  /* A receive whose status cannot be trusted. */
    ROLE_DUPLICATE, /* Makes a communicator. */
    ROLE_FILE,
};

struct transfer {
    enum role role;
    int peer; /* A world rank, ANY_PEER or NO_PEER. */
    int tag;
    bool in_doubt;  /* A send that may yet turn out to be cancelled. */
    bool in_call;   /* MPI may not have seen it yet. Set only if threads share MPI. */
    uint64_t bytes; /* Of a receive: the room in its buffer. */
    struct communicator *communicator;
    union {                  /* While it is under way. These belong to order.c. */
        int64_t attempt;     /* Of a send. */
        struct place *place; /* Of a receive. */
    };
};

#endif
