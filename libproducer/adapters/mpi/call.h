/* One MPI call in progress: its span, and what its wrapper keeps across the real call. */
#ifndef MPI_ADAPTER_CALL_H
#define MPI_ADAPTER_CALL_H

#include "polls.h"
#include "requests.h"

#include <corering.h>
#include <stdatomic.h>

/* Calls on more requests than this allocate their copies. */
#define CALL_FEW_REQUESTS 16

struct call {
    cr_name name;
    bool open;      /* Its span has begun. */
    cr_time polled; /* When a poll began, if it may be the first of a run. */
    MPI_Status status;
    union {
        uint64_t origin;          /* Collectives: identifies this one, on every member. */
        struct transfer transfer; /* Sends and receives. */
        struct {                  /* Waits and tests. */
            bool polls;
            int count;
            uint64_t moment;
            const MPI_Request *requests;
            MPI_Request *handles; /* As they were before the call. */
            MPI_Status *statuses;
            MPI_Request few_handles[CALL_FEW_REQUESTS];
            MPI_Status few_statuses[CALL_FEW_REQUESTS];
        } pending;
    };
};

static inline void call_start(struct call *call, cr_name _Atomic *known, const char *text,
                              enum cr_activity activity)
{
    /* [name] Pairs with the store below: no event is recorded before its name is classified. */
    call->name = atomic_load_explicit(known, memory_order_acquire);
    call->open = false;
    if (__builtin_expect(!call->name, 0)) {
        call->name = cr_classify(cr_intern(text), activity);
        /* [name] Pairs with the load above. */
        atomic_store_explicit(known, call->name, memory_order_release);
    }
}

static inline void call_finish(const struct call *call)
{
    if (call->open)
        cr_end(call->name);
}

/* A status to read, even if the program wants none. */
static inline MPI_Status *call_status(struct call *call, MPI_Status *status)
{
    return status == MPI_STATUS_IGNORE ? &call->status : status;
}

enum call_fields { FIELDS_PEER, FIELDS_COLLECTIVE, FIELDS_ACCESS, FIELDS_FILE, FIELDS_COUNT };

void call_begin(struct call *call);
void call_begin_with(struct call *call, enum call_fields fields, const cr_arg *args);

/* A plain span if the partner is NO_PEER. */
void call_begin_on(struct call *call, const struct transfer *transfer);

void file_begin(struct call *call, MPI_Count count, MPI_Datatype type);

static inline void poll_begin(struct call *call)
{
    call->polled = cr_enabled(call->name) && !polls_find(call->name) ? cr_now() : 0;
}

/* A poll that found something gets a span, and any other joins a run. Returns `found`. */
static inline bool poll_end(struct call *call, bool found)
{
    if (found)
        call_begin(call);
    else if (cr_enabled(call->name))
        polls_add(call->name, call->polled);
    return found;
}

/* 0 for arguments that MPI will reject or ignore, which must not raise an error here. */
uint64_t data_bytes(MPI_Count count, MPI_Datatype type);

#endif
