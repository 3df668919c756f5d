/*
 * An allocator may have ways in that do not lead through malloc() and free(), such as its own
 * operator new. Exporting those would do harm: programs test for them to learn which allocator they
 * have, and a plugin's new must stay that of its own C++ library. So the references that lead to
 * the allocator are bound to wrappers here instead.
 */
#include <errno.h>
#include <string.h>

#include "libproducer/adapters/common/binding.h"
#include "libproducer/adapters/malloc/heap.h"

/* Every argument and result is an integer or a pointer, and passes through as one word. */
#define WORDS size_t a, size_t b, size_t c, size_t d, size_t e, size_t f

struct entry {
    const char *symbol;
    void *wrapper;
    void *(**real)(WORDS);
};

#define REAL(symbol) real_##symbol(a, b, c, d, e, f)

static size_t text_size(size_t text, size_t limit)
{
    return text ? strnlen((const char *)text, limit) + 1 : 0;
}

#define GET(symbol, text, bytes) ROW(symbol, HEAP_ALLOCATE, text, bytes, 0, result, false)
#define NEW(symbol, text, bytes) ROW(symbol, HEAP_NEW, text, bytes, 0, result, false)
#define GET_INTO(symbol, bytes)                                                                    \
    ROW(symbol, HEAP_ALLOCATE, "posix_memalign", bytes, 0,                                         \
        (int)(intptr_t)result ? NULL : *(void **)a, false)
#define RESIZE(symbol, old, bytes)                                                                 \
    ROW(symbol, HEAP_RESIZE, "realloc", bytes, old, result, result || (bytes) == 0)
#define RESIZE_OR_FREE(symbol, old, bytes)                                                         \
    ROW(symbol, HEAP_RESIZE, "realloc", bytes, old, result, true)
#define RESIZE_IN_PLACE(symbol, bytes)                                                             \
    ROW(symbol, HEAP_RESIZE, "realloc", bytes, a, (void *)a, true)
#define FREE(symbol) ROW(symbol, HEAP_FREE, "free", 0, a, NULL, true)

#define ROW(symbol, verb, text, bytes, old, block, frees_old)                                      \
    static void *(*real_##symbol)(WORDS);                                                          \
    static void *enter_##symbol(WORDS)                                                             \
    {                                                                                              \
        if ((verb) == HEAP_FREE && !a)                                                             \
            return REAL(symbol);                                                                   \
        HEAP_CALL(verb, text, REAL(symbol), bytes, (void *)(old), block, frees_old);               \
    }
#include "libproducer/adapters/malloc/entries.def"
#undef ROW

/* mimalloc can free all the blocks of a heap at once. */
static void *(*real_mi_heap_destroy)(WORDS);

static bool take_off(const void *heap, const void *area, void *block, size_t size, void *change)
{
    (void)heap, (void)area, (void)size;
    *(int64_t *)change -= heap_size_of(block);
    return true;
}

static void *enter_mi_heap_destroy(WORDS)
{
    bool (*visit)(size_t heap, bool every_block, __typeof__(&take_off) visitor, void *context) =
        loaded_address(heap_allocator(), "mi_heap_visit_blocks", NULL);
    int64_t change = 0;

    if (visit && a && heap_is_watched(HEAP_FREE, NULL))
        visit(a, true, take_off, &change);
    heap_account(change);
    return REAL(mi_heap_destroy);
}

/* Those that the allocator has come first, and end at `present`. */
#define ROW(symbol, ...) {#symbol, (void *)enter_##symbol, &real_##symbol},
static struct entry entries[] = {
#include "libproducer/adapters/malloc/entries.def"
    ROW(mi_heap_destroy)};
static size_t present;

static bool bind_to_wrapper(const struct loaded_reference *reference)
{
    for (const struct entry *entry = entries; entry < entries + present; entry++) {
        if (loaded_same_name(entry->symbol, reference->symbol) &&
            binding_target(reference) == (void *)*entry->real)
            loaded_store(reference->object, reference->word, entry->wrapper);
    }
    return false;
}

static void bind_object(const struct link_map *object)
{
    if (present && object != heap_allocator() && !binding_is_adapter(object))
        loaded_visit_references(object, bind_to_wrapper);
}

static bool has_started;

/* All that is loaded at the start, before any of it allocates a block that it may free later. */
__attribute__((constructor)) static void start(void)
{
    if (has_started)
        return;
    has_started = true;
    /* Behind an executable's own malloc(), the C library's other calls work on that one's blocks.
     */
    if (!binding_is_adapter(loaded_defining(_r_debug.r_map, "malloc", NULL)))
        return;
    for (size_t i = 0; i < COUNT(entries); i++) {
        *entries[i].real = loaded_address(heap_allocator(), entries[i].symbol, NULL);
        if (*entries[i].real)
            entries[present++] = entries[i];
    }
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
        bind_object(object);
}

static void report_other_allocator(const struct link_map *object)
{
    if (!heap_allocator() || object == heap_allocator() ||
        !loaded_symbol(object, "malloc_usable_size", NULL) ||
        loaded_symbol(object, "__libc_start_main", NULL))
        return;
    adapter_notice("%.300s has an allocator of its own, whose blocks memory_in_use does not count",
                   *object->l_name ? object->l_name : program_invocation_name);
}

void adapter_meet(const struct link_map *object)
{
    start();
    bind_object(object);
    report_other_allocator(object);
}
