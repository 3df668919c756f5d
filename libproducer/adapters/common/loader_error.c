#include "libproducer/adapters/common/loader_error.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

#include "libproducer/adapters/common/keyed_error.h"
#include "libproducer/adapters/common/loaded.h"

static bool is_thread_local(const ElfW(Sym) * variable, size_t size)
{
    return variable && ELF64_ST_TYPE(variable->st_info) == STT_TLS && variable->st_size == size;
}

/* Every call of the loader frees the last error, even one that the program has just been handed.
 * No call puts one back. So we set glibc's pointer aside, which lies at a fixed distance from
 * errno. NULL where glibc keeps it otherwise, as before 2.34. */
static void **loader_error_place(void)
{
    static _Atomic ptrdiff_t known = -1;
    ptrdiff_t distance = atomic_load_explicit(&known, memory_order_relaxed);

    if (distance == -1) {
        const char *symbol = "__libc_dlerror_result";
        const struct link_map *libc = loaded_defining(_r_debug.r_map, symbol, NULL);
        const ElfW(Sym) *error = libc ? loaded_symbol(libc, symbol, NULL) : NULL;
        const ElfW(Sym) *anchor = libc ? loaded_symbol(libc, "errno", NULL) : NULL;

        distance = is_thread_local(error, sizeof(void *)) && is_thread_local(anchor, sizeof errno)
                       ? error->st_value - anchor->st_value
                       : 0;
        atomic_store_explicit(&known, distance, memory_order_relaxed);
    }
    return distance ? (void **)((uintptr_t)&errno + distance) : NULL;
}

/* Later, another thread might be unloading an object that the search passes. */
__attribute__((constructor)) static void find_place(void)
{
    loader_error_place();
}

void *loader_error_set_aside(void)
{
    void **place = loader_error_place(), *error = place ? *place : keyed_error_set_aside();

    if (place)
        *place = NULL;
    return error;
}

/* Returns what is left to free. */
static void *restore(void *error)
{
    void **place = loader_error_place();

    if (!place)
        return keyed_error_put_back(error);
    *place = error;
    return NULL;
}

void loader_error_put_back(void *error)
{
    void **place = loader_error_place();

    /* The first call hands our own error out, and the second frees it. */
    for (int call = 0; (place ? *place : keyed_error_pending()) && call < 2; call++)
        dlerror();

    void *left = restore(error);

    if (left)
        free(left);
}

void loader_error_put_back_in_haste(void *error)
{
    restore(error);
}
