/* --trace malloc: a span for every allocation call, and the bytes in use after it. */
#include "libproducer/adapters/common/loaded.h"
#include "libproducer/adapters/malloc/heap.h"

/* Before glibc 2.34, dlsym() asks for memory, and does without if it gets none. */
#define ALLOCATOR(symbol, parameters, arguments, bytes)                                            \
    WRAPPER(void *, symbol, parameters)                                                            \
    {                                                                                              \
        if (!next_##symbol.function && heap_inside)                                                \
            return NULL;                                                                           \
        HEAP_CALL(HEAP_ALLOCATE, #symbol, NEXT(symbol)(LIST arguments), bytes, NULL, result,       \
                  false);                                                                          \
    }

/* clang-format off */
ALLOCATOR(malloc, (size_t size), (size), size)
ALLOCATOR(calloc, (size_t count, size_t size), (count, size), heap_product(count, size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(valloc, (size_t size), (size), size)
/* clang-format on */

/* jemalloc leaves this one to the C library, whose blocks it cannot measure. */
WRAPPER(void *, pvalloc, (size_t size))
{
    if (loaded_holding((void *)NEXT(pvalloc)) != heap_allocator())
        return NEXT(pvalloc)(size);
    HEAP_CALL(HEAP_ALLOCATE, "pvalloc", NEXT(pvalloc)(size), size, NULL, result, false);
}

WRAPPER(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
    HEAP_CALL(HEAP_ALLOCATE, "posix_memalign", NEXT(posix_memalign)(block, alignment, size), size,
              NULL, result ? NULL : *block, false);
}

WRAPPER(void *, realloc, (void *old, size_t size))
{
    HEAP_CALL(HEAP_RESIZE, "realloc", NEXT(realloc)(old, size), size, old, result,
              result || size == 0);
}

WRAPPER(void, free, (void *block))
{
    static struct adapter_name name = {"free", CR_RUNTIME, NULL};

    if (!block)
        return;
    if (!heap_is_watched(HEAP_FREE, NULL))
        return NEXT(free)(block);

    struct heap_call call = heap_begin(HEAP_FREE, &name, 0, block);

    NEXT(free)(block);
    heap_end(&call, NULL, true);
}
