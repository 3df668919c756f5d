#include "libproducer/adapters/common/code.h"

#include <errno.h>

#include "libproducer/adapters/common/ranges.h"

struct code_name code_names[1u << CODE_NAME_BITS];
_Atomic unsigned code_generation;

/* Most of the table is never touched, and reading all of it would fault its pages in. */
enum { NAMES_PER_PART = 256 };
static _Atomic bool part_is_used[COUNT(code_names) / NAMES_PER_PART];

const char *code_path(const struct link_map *object)
{
    return !object ? "" : *object->l_name ? object->l_name : program_invocation_name;
}

void code_remember(uintptr_t key, cr_name name)
{
    for (unsigned probe = 0; probe < CODE_MAX_PROBES; probe++) {
        struct code_name *slot = code_slot(key, probe);
        uintptr_t found = 0;

        if (atomic_compare_exchange_strong(&slot->key, &found, key) || found == key) {
            atomic_store(&part_is_used[(slot - code_names) / NAMES_PER_PART], true);
            /* [code name] Pairs with the load in code_recall_within(). */
            atomic_store_explicit(&slot->name, name, memory_order_release);
            return;
        }
    }
}

/* All of them, since another thread may have loaded the next library already. */
static void forget_names(void)
{
    for (size_t part = 0; part < COUNT(part_is_used); part++) {
        if (!atomic_load(&part_is_used[part]))
            continue;
        for (size_t i = 0; i < NAMES_PER_PART; i++)
            atomic_store_explicit(&code_names[part * NAMES_PER_PART + i].name, NULL,
                                  memory_order_relaxed);
    }
}

static int count_unloads(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = object->dlpi_subs;
    return 1;
}

/* The next library may be loaded at the same addresses. */
WRAPPER(int, dlclose, (void *library))
{
    unsigned long long before, after;

    dl_iterate_phdr(count_unloads, &before);
    int result = NEXT(dlclose)(library);
    dl_iterate_phdr(count_unloads, &after);
    if (after != before) {
        ranges_forget();
        forget_names();
    }
    code_generation++;
    return result;
}
