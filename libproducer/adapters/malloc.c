/* --trace malloc: a span for every allocation call, and the bytes in use after it. */
#include <dlfcn.h>
#include <string.h>

#include "libproducer/adapters/common/adapter.h"

static _Atomic int64_t bytes_in_use;
static _Atomic bool started; /* The dynamic loader allocates before anything else may be called. */
static THREAD_LOCAL bool inside; /* An allocator may build one call on another. */

static size_t no_size(void *block)
{
    (void)block;
    return 0;
}

static size_t (*_Atomic measure_block)(void *);
static _Atomic bool stands_aside;

static void meet_allocator(void)
{
    struct adapter_next allocate = {"malloc", NULL}, measure = {"malloc_usable_size", NULL};
    Dl_info allocator, measurer;

    /* All at once: later, dlsym() might itself be what is calling free(). */
    adapter_look_up_all();

    bool found =
        dladdr(adapter_next(&allocate), &allocator) && dladdr(adapter_next(&measure), &measurer);

    /* A sanitizer goes by who calls it. Behind us, it would take the loader's blocks for leaks. */
    stands_aside = found && (strstr(allocator.dli_fname, "san.so") ||
                             strstr(allocator.dli_fname, "libclang_rt."));
    /* Blocks are measured by the allocator that made them, or not at all. */
    measure_block = found && allocator.dli_fbase == measurer.dli_fbase ? adapter_next(&measure)
                                                                       : (void *)no_size;
}

/* False if the call is only to be passed on. Otherwise account() must follow. */
static bool enter(void)
{
    if (inside)
        return false;
    inside = true;
    if (!measure_block)
        meet_allocator();
    inside = !stands_aside;
    return inside;
}

static int64_t size_of(void *block)
{
    return block ? (int64_t)measure_block(block) : 0;
}

static bool is_recording(void)
{
    return atomic_load_explicit(&started, memory_order_relaxed) && !adapter_is_busy();
}

#define CALL_NAME(symbol) (is_recording() ? NAME_IF_ON(#symbol, CR_RUNTIME) : NULL)

static cr_name begin_allocation(cr_name name, size_t bytes)
{
    EMIT(BEGIN, name, "bytes:uint", {.u = bytes});
    return name;
}

/* The tracer's own blocks count too: it cannot tell them from the program's when they are freed. */
static void account(int64_t change)
{
    int64_t total = atomic_fetch_add_explicit(&bytes_in_use, change, memory_order_relaxed) + change;

    if (change && is_recording())
        cr_memory(total < 0 ? 0 : total);
    inside = false;
}

static void *end_allocation(cr_name name, void *block, int64_t released)
{
    EMIT(END, name, "address:address", {.u = (uintptr_t)block});
    account(size_of(block) - released);
    return block;
}

/* Before glibc 2.34, dlsym() asks for memory, and does without if it gets none. */
#define ALLOCATOR(symbol, parameters, arguments, bytes)                                            \
    WRAPPER(void *, symbol, parameters)                                                            \
    {                                                                                              \
        if (!enter())                                                                              \
            return next_##symbol.function ? NEXT(symbol)(LIST arguments) : NULL;                   \
                                                                                                   \
        cr_name name = begin_allocation(CALL_NAME(symbol), bytes);                                 \
                                                                                                   \
        return end_allocation(name, NEXT(symbol)(LIST arguments), 0);                              \
    }

/* clang-format off */
ALLOCATOR(malloc, (size_t size), (size), size)
ALLOCATOR(calloc, (size_t count, size_t size), (count, size), count * size)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(valloc, (size_t size), (size), size)
ALLOCATOR(pvalloc, (size_t size), (size), size)
/* clang-format on */

WRAPPER(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
    if (!enter())
        return NEXT(posix_memalign)(block, alignment, size);

    cr_name name = begin_allocation(CALL_NAME(posix_memalign), size);
    int error = NEXT(posix_memalign)(block, alignment, size);

    end_allocation(name, error ? NULL : *block, 0);
    return error;
}

WRAPPER(void *, realloc, (void *old, size_t size))
{
    if (!enter())
        return NEXT(realloc)(old, size);

    cr_name name = CALL_NAME(realloc);

    EMIT(BEGIN, name, "bytes:uint old:address", {.u = size}, {.u = (uintptr_t)old});

    int64_t old_size = size_of(old);
    void *block = NEXT(realloc)(old, size);

    return end_allocation(name, block, block || size == 0 ? old_size : 0);
}

WRAPPER(void, free, (void *block))
{
    if (!block)
        return;
    if (!enter())
        return NEXT(free)(block);

    cr_name name = CALL_NAME(free);
    int64_t size = size_of(block);

    EMIT(BEGIN, name, "address:address", {.u = (uintptr_t)block});
    NEXT(free)(block);
    cr_end(name);
    account(-size);
}

__attribute__((constructor)) static void start(void)
{
    atomic_store_explicit(&started, true, memory_order_relaxed);
}
