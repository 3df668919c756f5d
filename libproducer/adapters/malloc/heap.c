#include "libproducer/adapters/malloc/heap.h"

#include <string.h>

#include "libproducer/adapters/common/binding.h"

THREAD_LOCAL volatile enum heap_verb heap_inside;

static _Atomic int64_t bytes_in_use;

/* The first call sets these, and a thread cannot be created without one. */
static _Atomic bool has_met;
_Atomic bool heap_has_allocator;
static const struct link_map *allocator;
static size_t (*measure_block)(void *);

static void meet_allocator(void)
{
    struct adapter_next allocate = {"malloc", NULL};

    heap_inside = HEAP_ALLOCATE;
    /* All at once: later, dlsym() might itself be what is calling free(). */
    adapter_look_up_all();

    const struct link_map *found = loaded_holding(adapter_next(&allocate));

    /* A sanitizer goes by who calls it. Behind us, it would take the loader's blocks for leaks. */
    if (found && !strstr(found->l_name, "san.so") && !strstr(found->l_name, "libclang_rt."))
        allocator = found;
    /* Blocks are measured by the allocator that made them, or not at all. */
    measure_block = loaded_address(allocator, "malloc_usable_size", NULL);
    has_met = true;
    heap_has_allocator = allocator;
    heap_inside = 0;
}

const struct link_map *heap_allocator(void)
{
    if (!has_met && !heap_inside)
        meet_allocator();
    return allocator;
}

/* A tail call of the allocator's returns to our wrapper. */
static bool is_allocators_own(const void *caller)
{
    const struct link_map *object = loaded_holding(caller);

    return object == allocator || binding_is_adapter(object);
}

bool heap_is_watched_in_full(enum heap_verb verb, const void *caller)
{
    /* A new_handler frees and allocates as any other code, and so does throwing bad_alloc. */
    if (heap_inside)
        return heap_inside == HEAP_NEW && (verb == HEAP_FREE || !is_allocators_own(caller));
    /* The tracer's own blocks are not the program's. Those of the child of a vfork() are. */
    if (adapter_is_busy() && !corering_adapter_vfork_parent)
        return false;
    return heap_allocator();
}

bool heap_may_start_counters(const void *caller)
{
    const struct link_map *object = loaded_holding(caller);

    return object && !loaded_symbol(object, "__libc_start_main", NULL) &&
           !loaded_symbol(object, "__tls_get_addr", NULL);
}

int64_t heap_size_of(void *block)
{
    return block && measure_block ? (int64_t)measure_block(block) : 0;
}

static void record_total(int64_t total)
{
    cr_memory(total < 0 ? 0 : total);
}

void heap_account(int64_t change)
{
    if (!change)
        return;

    int64_t total = atomic_fetch_add_explicit(&bytes_in_use, change, memory_order_relaxed) + change;

    if (!environ || adapter_is_busy())
        return;
    record_total(total);

    /* Another thread may have recorded a newer total before we recorded ours. */
    int64_t newer = atomic_load_explicit(&bytes_in_use, memory_order_relaxed);

    if (newer != total)
        record_total(newer);
}

static void record_block(cr_name name, void *block)
{
    EMIT(END, name, "address:address", {.u = (uintptr_t)block});
}

void heap_record_allocation(cr_name name, size_t bytes)
{
    EMIT(BEGIN, name, "bytes:uint", {.u = bytes});
}

void heap_record_resize(cr_name name, size_t bytes, void *old)
{
    EMIT(BEGIN, name, "bytes:uint old:address", {.u = bytes}, {.u = (uintptr_t)old});
}

void heap_record_free(cr_name name, void *block)
{
    EMIT(BEGIN, name, "address:address", {.u = (uintptr_t)block});
}

__attribute__((flatten)) void heap_record_result(cr_name name, void *block, int64_t freed)
{
    record_block(name, block);
    heap_account(heap_size_of(block) - freed);
}

void heap_abandon(const struct open_call *call)
{
    record_block(call->subject, NULL);
    heap_inside = call->number;
}
