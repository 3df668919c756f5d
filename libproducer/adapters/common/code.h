/* Remembers the names of code addresses in this process. No locks. */
#ifndef ADAPTERS_COMMON_CODE_H
#define ADAPTERS_COMMON_CODE_H

#include "libproducer/adapters/common/adapter.h"
#include "libproducer/adapters/common/loaded.h"

/* An object's file as the program named it, or "" for none. */
const char *code_path(const struct link_map *object);

/* Goes up with every dlclose(). */
extern _Atomic unsigned code_generation;

#define CODE_NAME_BITS 17
#define CODE_MAX_PROBES 64

struct code_name {
    _Atomic uintptr_t key;
    _Atomic cr_name name;
};

extern __attribute__((visibility("hidden"))) struct code_name code_names[1u << CODE_NAME_BITS];

/* Functions that are near each other share a page of the table. */
static inline struct code_name *code_slot(uintptr_t key, unsigned probe)
{
    return &code_names[((key >> 4) + probe * 0x9e37u) % COUNT(code_names)];
}

/* Keys are addresses, never 0, and may carry a tag in their top byte. NULL if there is no name. */
static inline cr_name code_recall_within(uintptr_t key, unsigned probes)
{
    for (unsigned probe = 0; probe < probes; probe++) {
        struct code_name *slot = code_slot(key, probe);
        uintptr_t found = atomic_load_explicit(&slot->key, memory_order_relaxed);

        /* [code name] Pairs with the store in code_remember(): the name comes with its session. */
        if (__builtin_expect(found == key, 1))
            return atomic_load_explicit(&slot->name, memory_order_acquire);
        if (!found)
            break;
    }
    return NULL;
}

static inline cr_name code_recall(uintptr_t key)
{
    return code_recall_within(key, CODE_MAX_PROBES);
}

void code_remember(uintptr_t key, cr_name name);

#endif
