/* What each request, or message matched by a probe, stands for until it completes. */
#ifndef MPI_ADAPTER_REQUESTS_H
#define MPI_ADAPTER_REQUESTS_H

#include "transfer.h"

#include <stdatomic.h>

struct request {
    struct transfer transfer; /* It holds its communicator. */
    bool persistent;
    bool active;
    int64_t order;   /* Of a persistent send, when it has just been activated. */
    uint64_t posted; /* The moment at which it last became active. */
    MPI_Comm duplicate;
    uint64_t origin; /* Of the duplicate. */
};

/* Handles are pointers in Open MPI, and in MPICH numbers that requests and messages share. */
#define REQUEST_KEY(handle) ((uint64_t)(uintptr_t)(handle) << 1)
#define MESSAGE_KEY(handle) (REQUEST_KEY(handle) | 1)

void requests_start(void);
void requests_add(uint64_t key, const struct request *request);

/* It is active at once, unless it is persistent. */
void requests_add_transfer(uint64_t key, const struct transfer *transfer, bool persistent);

extern _Atomic uint64_t requests_latest __attribute__((visibility("hidden")));

/*
 * Once MPI has completed a request, another thread may be given its handle before the first has
 * looked it up. So a lookup names a moment before the completion, and sees nothing newer.
 */
static inline uint64_t requests_moment(void)
{
    /* Relaxed: the program itself orders the making of a request before its use. */
    return atomic_load_explicit(&requests_latest, memory_order_relaxed);
}

enum request_action {
    REQUEST_PEEK,
    REQUEST_ACTIVATE, /* If it is persistent and inactive. The copy is as it has become. */
    REQUEST_STARTED,  /* The call that activated it has returned. */
    REQUEST_CANCEL,
    REQUEST_DEACTIVATE,
    REQUEST_COMPLETE, /* Deactivates a persistent request, and removes any other. */
    REQUEST_REMOVE,
};

/* Copies the request as it was before the action. Whoever takes the copy of an active request and
 * leaves none behind must tell order.h what became of it. Give the copy to request_release(). */
bool requests_find(uint64_t key, uint64_t moment, enum request_action action,
                   struct request *request);

/* Sets the peer, tag and communicator that the requests share, among those that are active, or
 * else those that are not. The peer is NO_PEER if there are none. */
void requests_common_partner(int count, const MPI_Request *handles, bool active,
                             struct transfer *common);

static inline void request_release(const struct request *request)
{
    communicator_release(request->transfer.communicator);
}

/* Notes a request that is no transfer, so that it is not taken for its handle's last owner. */
void request_opaque(int error, const MPI_Request *handle);

#endif
