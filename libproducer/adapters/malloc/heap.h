/* One call of the allocator: its span, and what it does to the bytes in use. */
#ifndef ADAPTERS_MALLOC_HEAP_H
#define ADAPTERS_MALLOC_HEAP_H

#include <link.h>
#include <unistd.h>

#include "libproducer/adapters/common/calls.h"

enum heap_verb {
    HEAP_ALLOCATE = 1,
    HEAP_NEW, /* As the above, but it may run the program's new_handler. */
    HEAP_RESIZE,
    HEAP_FREE,
};

struct heap_call {
    cr_name name;
    enum heap_verb verb, outer_verb;
    unsigned depth;
    int64_t old_size;
};

/* The call that this thread is inside, or 0. */
extern THREAD_LOCAL volatile enum heap_verb heap_inside;

/* The object whose malloc() we pass calls on to. NULL where we stand aside. */
const struct link_map *heap_allocator(void);

extern _Atomic bool heap_has_allocator __attribute__((visibility("hidden")));
bool heap_is_watched_in_full(enum heap_verb verb, const void *caller);

/* False if the call is only to be passed on, as when the allocator builds one call on another. */
static inline bool heap_is_watched(enum heap_verb verb, const void *caller)
{
    return (!heap_inside && !corering_adapter_busy && heap_has_allocator) ||
           heap_is_watched_in_full(verb, caller);
}

int64_t heap_size_of(void *block);
void heap_account(int64_t change);

/* Starting PAPI calls the C library and the loader, which may hold locks when they allocate. */
bool heap_may_start_counters(const void *caller);

void heap_record_allocation(cr_name name, size_t bytes);
void heap_record_resize(cr_name name, size_t bytes, void *old);
void heap_record_free(cr_name name, void *block);
void heap_record_result(cr_name name, void *block, int64_t freed);
void heap_abandon(const struct open_call *call);

static inline __attribute__((always_inline)) void heap_record_begin(const struct heap_call *call,
                                                                    size_t bytes, void *old)
{
    if (call->verb == HEAP_FREE)
        heap_record_free(call->name, old);
    else if (call->verb == HEAP_RESIZE)
        heap_record_resize(call->name, bytes, old);
    else
        heap_record_allocation(call->name, bytes);
}

static inline __attribute__((always_inline)) struct heap_call
heap_begin(enum heap_verb verb, struct adapter_name *name, size_t bytes, void *old)
{
    /* The dynamic loader allocates before the C library has started. */
    struct heap_call call = {environ ? adapter_name_if_on(name) : NULL, verb, heap_inside, 0, 0};

    call.depth = calls_open(heap_abandon, call.name, call.outer_verb);
    heap_inside = verb;
    call.old_size = old ? heap_size_of(old) : 0;
    /* Before another thread can be given the block, or it would count twice for a moment. */
    if (verb == HEAP_FREE)
        heap_account(-call.old_size);
    if (adapter_is_counted(call.name) && !heap_may_start_counters(__builtin_return_address(0))) {
        corering_adapter_busy++;
        heap_record_begin(&call, bytes, old);
        corering_adapter_busy--;
    } else {
        heap_record_begin(&call, bytes, old);
    }
    return call;
}

static inline __attribute__((always_inline)) void heap_end(const struct heap_call *call,
                                                           void *block, bool frees_old)
{
    if (call->verb == HEAP_FREE)
        cr_end(call->name);
    else
        heap_record_result(call->name, block, frees_old ? call->old_size : 0);
    heap_inside = call->outer_verb;
    calls_close(call->depth);
}

/* The body of a wrapper that returns `result`. The last two arguments may depend on that. */
#define HEAP_CALL(verb, text, function_call, bytes, old, block, frees_old)                         \
    static struct adapter_name name = {text, CR_RUNTIME, NULL};                                    \
                                                                                                   \
    if (!heap_is_watched(verb, __builtin_return_address(0)))                                       \
        return function_call;                                                                      \
                                                                                                   \
    struct heap_call call = heap_begin(verb, &name, bytes, old);                                   \
    __auto_type result = function_call;                                                            \
                                                                                                   \
    heap_end(&call, block, frees_old);                                                             \
    return result

/* A request that overflows asks for more than there is. */
static inline size_t heap_product(size_t count, size_t size)
{
    size_t bytes;

    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

#endif
