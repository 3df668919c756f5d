#include "libproducer/adapters/common/ranges.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "libproducer/adapters/common/loaded.h"

enum { RANGES = 64 };

struct range {
    uintptr_t start, end;
    const struct link_map *object;
};

/* The seal fits only if all fields are of one writer, and of this generation. So nothing here needs
 * an order, and a signal handler may come at any point. */
static struct {
    _Atomic uintptr_t start, end, object, seal;
} known[RANGES];
static _Atomic uintptr_t generation, remembered;

static _Atomic unsigned searchers;
static _Atomic bool is_lock_lost;

#define LOAD(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define STORE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)

static uintptr_t seal_of(struct range range, uintptr_t in_generation)
{
    const uintptr_t odd = 0x9e3779b97f4a7c15;

    return (((in_generation * odd ^ range.start) * odd ^ range.end) * odd) ^
           (uintptr_t)range.object;
}

static const struct link_map *recall(uintptr_t address, uintptr_t now)
{
    const uintptr_t count = LOAD(remembered);

    for (size_t i = 0; i < RANGES && i < count; i++) {
        struct range range = {LOAD(known[i].start), LOAD(known[i].end), NULL};

        if (address < range.start || address >= range.end)
            continue;
        range.object = (const void *)LOAD(known[i].object);
        if (LOAD(known[i].seal) == seal_of(range, now))
            return range.object;
    }
    return NULL;
}

static void remember(struct range range, uintptr_t now)
{
    const size_t i = atomic_fetch_add_explicit(&remembered, 1, memory_order_relaxed) % RANGES;

    STORE(known[i].start, range.start);
    STORE(known[i].end, range.end);
    STORE(known[i].object, (uintptr_t)range.object);
    STORE(known[i].seal, seal_of(range, now));
}

void ranges_forget(void)
{
    atomic_fetch_add_explicit(&generation, 1, memory_order_relaxed);
    STORE(remembered, 0);
}

/* `sought` starts as the address alone. The list of objects keeps still meanwhile. */
static int find_range(struct dl_phdr_info *info, size_t size, void *sought)
{
    struct range *range = sought;
    uintptr_t start = UINTPTR_MAX, end = 0;
    bool holds = false;

    (void)size;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        const uintptr_t from = info->dlpi_addr + part->p_vaddr, to = from + part->p_memsz;

        if (part->p_type != PT_LOAD)
            continue;
        holds |= from <= range->start && range->start < to;
        start = from < start ? from : start;
        end = to > end ? to : end;
    }
    if (!holds)
        return 0;
    *range = (struct range){start, end, _r_debug.r_map};
    while (range->object && range->object->l_name != info->dlpi_name)
        range->object = range->object->l_next;
    return 1;
}

/* The C library's own function, since sanitizers intercept it. Its lock is not the one that is held
 * for constructors. */
static struct range search(uintptr_t address)
{
    static __typeof__(&dl_iterate_phdr) _Atomic iterate;
    struct range range = {.start = address};

    if (!LOAD(iterate))
        STORE(iterate, loaded_address(loaded_defining(_r_debug.r_map, "gnu_get_libc_version", NULL),
                                      "dl_iterate_phdr", NULL)
                           ?: (void *)dl_iterate_phdr);
    searchers++;
    LOAD(iterate)(find_range, &range);
    searchers--;
    return range;
}

const struct link_map *ranges_holding(const void *address)
{
    const uintptr_t now = LOAD(generation);
    const struct link_map *object = recall((uintptr_t)address, now);
    void *map;

    if (object)
        return object;
    if (LOAD(is_lock_lost))
        return dladdr1(address, &(Dl_info){0}, &map, RTLD_DL_LINKMAP) ? map : NULL;

    const struct range range = search((uintptr_t)address);

    if (range.object)
        remember(range, now);
    return range.object;
}

/* A child gets the lock of dladdr() back from threads that it has lost, but not the other one. */
static void check_lock_in_child(void)
{
    if (searchers)
        STORE(is_lock_lost, true);
}

__attribute__((constructor)) static void watch_forks(void)
{
    if (!_dl_find_object)
        pthread_atfork(NULL, NULL, check_lock_in_child);
}
