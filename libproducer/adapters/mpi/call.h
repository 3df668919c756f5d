/* One MPI call in progress: its span, and what its wrapper keeps across the real call. */
#ifndef MPI_ADAPTER_CALL_H
#define MPI_ADAPTER_CALL_H

#include "backend.h"
#include "polls.h"
#include "requests.h"

#include <corering.h>
#include <pthread.h>
#include <stdatomic.h>

/* Calls on more requests than this allocate their copies. */
#define CALL_FEW_REQUESTS 16

/* In place of an error code: the call never returned. */
#define CALL_ABANDONED (-1)

struct call {
    struct _pthread_cleanup_buffer on_jump;
    cr_name name;
    bool running;
    bool is_on_file;
    bool open; /* Its span has begun. */
    bool has_bytes;
    uint64_t bytes;            /* That it moved to or from files. */
    cr_time polled;            /* When a poll began, if it may be the first of a run. */
    struct communicator *held; /* Another thread may free it meanwhile. */
    /* Takes back what was noted before the real call, if that fails or is abandoned. */
    void (*on_failure)(struct call *call, int error);
    MPI_Status status;
    union {
        struct {             /* Collectives. */
            uint64_t origin; /* Identifies this one, on every member. */
            uint64_t sequence;
        };
        struct {
            struct transfer send, receive;
            MPI_Status *receive_status; /* Of a blocking receive, or NULL. */
            int source_before;          /* In that status. */
        };
        struct { /* Starts, waits and tests. */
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

/* Exported by glibc, which runs these handlers when longjmp() leaves the frame of their buffer. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

void call_abandon(void *call);
void call_finish(struct call *call, int error);

static inline void call_unwind(struct call *call)
{
    if (__builtin_expect(call->running, 0))
        call_abandon(call);
}

static inline void call_start(struct call *call, cr_name _Atomic *known, const char *text,
                              enum cr_activity activity)
{
    /* [name] Pairs with the store below: no event is recorded before its name is classified. */
    call->name = atomic_load_explicit(known, memory_order_acquire);
    call->open = call->has_bytes = false;
    call->held = NULL;
    call->on_failure = NULL;
    call->running = true;
    call->is_on_file = activity == CR_IO;
    corering_mpi_thread.calls++;
    corering_mpi_thread.file_calls += call->is_on_file;
    _pthread_cleanup_push(&call->on_jump, call_abandon, call);
    if (__builtin_expect(!call->name, 0)) {
        call->name = cr_classify(cr_intern(text), activity);
        /* [name] Pairs with the load above. */
        atomic_store_explicit(known, call->name, memory_order_release);
    }
}

static inline void call_add_bytes(struct call *call, uint64_t bytes)
{
    call->bytes = (call->has_bytes ? call->bytes : 0) + bytes;
    call->has_bytes = true;
}

/* May return NULL. The result lasts as long as the call. */
struct communicator *call_communicator(struct call *call, MPI_Comm comm);

/* A status to read, even if the program wants none. */
static inline MPI_Status *call_status(struct call *call, MPI_Status *status)
{
    return status == MPI_STATUS_IGNORE ? &call->status : status;
}

enum call_fields {
    FIELDS_PEER,
    FIELDS_COLLECTIVE,
    FIELDS_ACCESS,
    FIELDS_FILE,
    FIELDS_MOVED,
    FIELDS_FAILED,
    FIELDS_SEND,
    FIELDS_RECEIVE,
    FIELDS_UNSIZED_RECEIVE,
    FIELDS_COUNT
};

void call_emit(const struct call *call, enum call_fields fields, const cr_arg *args);

void call_begin(struct call *call);
void call_begin_with(struct call *call, enum call_fields fields, const cr_arg *args);

/* A plain span if the partner is NO_PEER. */
void call_begin_on(struct call *call, const struct transfer *transfer);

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
uint64_t status_bytes(const MPI_Status *status);

/* MPI_SUCCESS and CALL_ABANDONED stay as they are. */
int error_class(int error);

#endif
