#include "libproducer/adapters/pthread/places.h"

#include "libproducer/adapters/common/code.h"

/* A thread that keeps waiting in one place says so again now and then, for those who read only a
 * part of the trace. */
enum { WAITS_PER_MARK = 16 };

static const struct {
    const char *label;
    enum cr_activity activity;
} places[] = {
    [PLACE_LOCK] = {"lock in", CR_WAITING},
    [PLACE_SLEEP] = {"sleep in", CR_WAITING},
    [PLACE_SYNC] = {"disk sync in", CR_IO},
};

cr_name places_name(enum place place, const void *caller)
{
    if (adapter_is_busy())
        return NULL;

    uintptr_t key = (uintptr_t)caller | (uintptr_t)(place + 1) << 56;
    cr_name name = code_recall(key);

    if (!name && cr_attached()) {
        struct adapter_work work = adapter_work_begin();

        name = cr_classify(cr_intern_site(places[place].label, (const char *)caller - 1, NULL),
                           places[place].activity);
        adapter_work_end(work);
        code_remember(key, name);
    }
    return name && cr_enabled(name) ? name : NULL;
}

/* Locks in a large array would fill the table of names. */
static cr_name name_of_variable(const void *lock)
{
    enum { MAX_VARIABLES = 256 };
    static _Atomic unsigned named;
    cr_name name = code_recall((uintptr_t)lock);

    if (name || atomic_load_explicit(&named, memory_order_relaxed) >= MAX_VARIABLES ||
        !loaded_holding(lock))
        return name;
    atomic_fetch_add_explicit(&named, 1, memory_order_relaxed);

    struct adapter_work work = adapter_work_begin();
    name = cr_intern_function(lock);
    adapter_work_end(work);
    code_remember((uintptr_t)lock, name);
    return name;
}

void places_mark_lock(const volatile void *lock, const void *caller)
{
    static THREAD_LOCAL uintptr_t last;
    static THREAD_LOCAL unsigned repeats;
    const uintptr_t both = (uintptr_t)lock ^ (uintptr_t)caller << 16;

    repeats = both == last ? repeats + 1 : 0;
    last = both;
    if (repeats % WAITS_PER_MARK != 0)
        return;
    EMIT(MARK, places_name(PLACE_LOCK, caller), "takes:address", {.u = (uintptr_t)lock});
    EMIT(MARK, name_of_variable((const void *)lock), "variable:address", {.u = (uintptr_t)lock});
}
