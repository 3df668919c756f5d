/* Things that are released together, the newest first. All zeros is an empty pool. */
#ifndef LIBTRACE_INCLUDE_POOL_H
#define LIBTRACE_INCLUDE_POOL_H

#include "libtrace/include/arrays.h"

struct pool {
    GHookList things;
};

/* Returns `thing`. */
static inline void *pool_own(struct pool *pool, void *thing, GDestroyNotify release)
{
    if (!pool->things.is_setup)
        g_hook_list_init(&pool->things, sizeof(GHook));

    GHook *hook = g_hook_alloc(&pool->things);
    hook->data = thing;
    hook->destroy = release;
    g_hook_prepend(&pool->things, hook);
    return thing;
}

static inline void pool_clear(struct pool *pool)
{
    g_hook_list_clear(&pool->things);
}

#define POOL_OWN(pool, thing, release) pool_own(pool, thing, (GDestroyNotify)(release))

/* These make things that the pool owns, all zeroed or empty. A table's keys are plain pointers. */
#define POOL_NEW(pool, type) ((type *)pool_own(pool, g_new0(type, 1), g_free))
#define POOL_ARRAY(pool, type) POOL_OWN(pool, ZEROED_ARRAY(type), g_array_unref)
#define POOL_POINTERS(pool, free_item)                                                             \
    POOL_OWN(pool, g_ptr_array_new_with_free_func(free_item), g_ptr_array_unref)
#define POOL_TABLE(pool, free_value)                                                               \
    POOL_OWN(pool, g_hash_table_new_full(NULL, NULL, NULL, free_value), g_hash_table_unref)

#endif
