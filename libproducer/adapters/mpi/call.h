/* One MPI call in progress: its span, and what its wrapper keeps across the real call. */
#ifndef MPI_ADAPTER_CALL_H
#define MPI_ADAPTER_CALL_H

#include "backend.h"
#include "jumps.h"
#include "polls.h"
#include "requests.h"

#include <corering.h>
#include <stdatomic.h>

/* There are so many wrappers that compilers would stop inlining, which doubles a poll's cost. */
#define IN_WRAPPER static inline __attribute__((always_inline))

/* Calls on more requests than this allocate their copies. */
#define CALL_FEW_REQUESTS 16

/* In place of an error code: the call never returned. */
#define CALL_ABANDONED (-1)

struct call {
    jump_handler on_jump;
    cr_name name;
    bool running;
    bool is_plain; /* It is running, and has nothing to do with files. */
    bool is_on_file;
    bool open; /* Its span has begun. */
    bool has_bytes;
    uint64_t bytes;            /* That it moved to or from files. */
    cr_time polled;            /* When a poll began, if it is timed. */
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

void call_abandon(void *call);
cr_name call_intern(cr_name _Atomic *known, const char *text, enum cr_activity activity);
void call_leave_in_full(struct call *call, int error);

/* From corering_mpi_thread to errno. It is the same in every thread, and saves a call. */
extern uintptr_t call_errno_distance __attribute__((visibility("hidden")));

IN_WRAPPER int *call_errno(void)
{
    return (int *)((uintptr_t)&corering_mpi_thread + call_errno_distance);
}

IN_WRAPPER void call_unwind(struct call *call)
{
    if (__builtin_expect(call->running, 0))
        call_abandon(call);
}

IN_WRAPPER void call_start(struct call *call, cr_name _Atomic *known, const char *text,
                           enum cr_activity activity)
{
    /* [name] Pairs with call_intern(): no event is recorded before its name is classified. */
    cr_name name = atomic_load_explicit(known, memory_order_acquire);

    call->name = __builtin_expect(name != NULL, 1) ? name : call_intern(known, text, activity);
    call->open = call->has_bytes = false;
    call->held = NULL;
    call->on_failure = NULL;
    call->running = true;
    call->is_on_file = activity == CR_IO;
    call->is_plain = activity != CR_IO;
    corering_mpi_thread.calls++;
    corering_mpi_thread.file_calls += call->is_on_file;
    jumps_add(&call->on_jump, call_abandon, call);
}

IN_WRAPPER void call_finish(struct call *call, int error)
{
    jumps_remove(&call->on_jump);
    if (__builtin_expect(error || !call->is_plain, 0))
        return call_leave_in_full(call, error);
    call->running = call->is_plain = false;
    communicator_release(call->held);
    if (call->open)
        cr_end(call->name);
    corering_mpi_thread.calls--;
}

static inline void call_add_bytes(struct call *call, uint64_t bytes)
{
    call->bytes = (call->has_bytes ? call->bytes : 0) + bytes;
    call->has_bytes = true;
    call->is_plain = false;
}

/* May return NULL. The result lasts as long as the call. */
static inline struct communicator *call_communicator(struct call *call, MPI_Comm comm)
{
    if (!call->held)
        communicator_hold(call->held = communicator_of(comm));
    return call->held;
}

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

extern cr_kind _Atomic call_kinds[FIELDS_COUNT] __attribute__((visibility("hidden")));
cr_kind call_define(enum call_fields fields);

static inline void call_emit(const struct call *call, enum call_fields fields, const cr_arg *args)
{
    static const unsigned counts[FIELDS_COUNT] = {
        [FIELDS_PEER] = 3, [FIELDS_COLLECTIVE] = 6, [FIELDS_ACCESS] = 2,
        [FIELDS_FILE] = 1, [FIELDS_MOVED] = 1,      [FIELDS_FAILED] = 1,
        [FIELDS_SEND] = 6, [FIELDS_RECEIVE] = 6,    [FIELDS_UNSIZED_RECEIVE] = 7,
    };

    cr_emit(atomic_load(&call_kinds[fields]) ?: call_define(fields), call->name, args,
            counts[fields]);
}

void call_begin(struct call *call);

static inline void call_begin_with(struct call *call, enum call_fields fields, const cr_arg *args)
{
    polls_flush();
    call->open = cr_enabled(call->name);
    if (call->open)
        call_emit(call, fields, args);
}

/* A plain span if the partner is NO_PEER. */
static inline void call_begin_on(struct call *call, const struct transfer *transfer)
{
    if (transfer->peer == NO_PEER)
        call_begin(call);
    else
        call_begin_with(call, FIELDS_PEER,
                        (cr_arg[]){{.i = transfer->peer},
                                   {.i = transfer->tag},
                                   {.u = transfer->communicator->channel}});
}

IN_WRAPPER void poll_begin(struct call *call)
{
    call->polled =
        polls_times_next(polls_find(call->name)) && cr_enabled(call->name) ? cr_now() : 0;
}

/* A poll that found something gets a span, and any other joins a run. Returns `found`. */
IN_WRAPPER bool poll_end(struct call *call, bool found)
{
    if (found && poll_runs.count)
        polls_finish(call->name, call->polled);
    if (found)
        call_begin(call);
    else if (cr_enabled(call->name))
        polls_add(call->name, call->polled);
    return found;
}

/* The last of the common predefined types that this thread has used. Others may be freed. */
extern __thread struct last_type {
    MPI_Datatype type;
    uint64_t bytes;
} last_type __attribute__((tls_model("initial-exec"), visibility("hidden")));

uint64_t type_bytes(MPI_Datatype type);

/* 0 for arguments that MPI will reject or ignore, which must not raise an error here. */
static inline uint64_t data_bytes(MPI_Count count, MPI_Datatype type)
{
    if (count <= 0)
        return 0;
    return (uint64_t)count * (type == last_type.type ? last_type.bytes : type_bytes(type));
}

uint64_t status_bytes(const MPI_Status *status);

/* MPI_SUCCESS and CALL_ABANDONED stay as they are. */
int error_class(int error);

#endif
