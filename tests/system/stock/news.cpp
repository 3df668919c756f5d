// Gets blocks of 1,000,001 bytes and up in every way that its allocator has, holds them all, frees
// them, and prints how many. Then it runs out of memory, and keeps one block of 3,000,000.
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

// Programs test for these, so they must stay null with other allocators.
extern "C" {
#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t, int), *rallocx(void *, size_t, int), sdallocx(void *, size_t, int);
WEAK void *tc_malloc(size_t), *tc_newarray(size_t), tc_free(void *), tc_deletearray(void *);
WEAK void *mi_zalloc(size_t), *mi_heap_new(), *mi_heap_malloc(void *, size_t), mi_free(void *);
WEAK void mi_heap_destroy(void *);
}

static size_t size = 1000000;
static void *volatile reserve;

static void release_reserve()
{
    std::set_new_handler(nullptr);
    operator delete(reserve);
}

static void with_own_calls()
{
    if (mallocx) {
        void *block = rallocx(mallocx(10, 0), ++size, 0);

        sdallocx(block, size, 0);
    }
    if (tc_malloc) {
        free(tc_malloc(++size));
        tc_free(malloc(++size));
        tc_deletearray(tc_newarray(++size));
    }
    if (mi_zalloc) {
        void *heap = mi_heap_new();

        free(mi_zalloc(++size));
        mi_free(mi_heap_malloc(heap, ++size));
        mi_heap_malloc(heap, ++size);
        mi_heap_destroy(heap);
    }
}

int main(int argc, char **)
{
    const std::align_val_t by{64};
    const std::nothrow_t &quiet = std::nothrow;
    void *volatile blocks[] = {operator new(++size),
                               operator new(++size),
                               operator new(++size, quiet),
                               operator new[](++size),
                               operator new[](++size),
                               operator new[](++size, quiet),
                               operator new(++size, by),
                               operator new(++size, by),
                               operator new(++size, by, quiet),
                               operator new[](++size, by),
                               operator new[](++size, by),
                               operator new[](++size, by, quiet)};

    operator delete(blocks[0]);
    operator delete(blocks[1], 1000002);
    operator delete(blocks[2], quiet);
    operator delete[](blocks[3]);
    operator delete[](blocks[4], 1000005);
    operator delete[](blocks[5], quiet);
    operator delete(blocks[6], by);
    operator delete(blocks[7], 1000008, by);
    operator delete(blocks[8], by, quiet);
    operator delete[](blocks[9], by);
    operator delete[](blocks[10], 1000011, by);
    operator delete[](blocks[11], by, quiet);
    with_own_calls();
    printf("%zu\n", size - 1000000);

    reserve = operator new(5000000);
    std::set_new_handler(release_reserve);
    try {
        if (argc > 1)
            release_reserve();
        else
            reserve = operator new(SIZE_MAX / 4);
        assert(argc > 1);
    } catch (const std::bad_alloc &) {
    }
    reserve = operator new(3000000);
}
