#include "shm-layout/mirrors.h"

#include <sys/param.h>

enum { MAX_COPIES = 100 };

struct shm_entry *shm_mirrors_take(const struct shm_segment *segment, uint32_t count)
{
    uint32_t start = atomic_load(&segment->header->mirrors_used);

    do
        if ((uint64_t)start + count > segment->mirror_capacity)
            return NULL;
    while (!atomic_compare_exchange_weak(&segment->header->mirrors_used, &start, start + count));
    for (uint32_t i = start; i < start + count; i++) {
        segment->mirrors[i].tag = 0;
        atomic_store_explicit(&segment->mirrors[i].state, SHM_NAME_ON, memory_order_relaxed);
    }
    return &segment->mirrors[start];
}

void shm_mirror_point(struct shm_entry *mirror, const struct shm_entry *name)
{
    mirror->tag = name->tag;
    /* [mirror] Pairs with shm_mirrors_update(): either it sees the tag, or we see its state. */
    atomic_thread_fence(memory_order_seq_cst);
    for (int copies = 0; copies < MAX_COPIES && mirror->state != name->state; copies++)
        atomic_store(&mirror->state, atomic_load(&name->state));
}

void shm_mirrors_update(const struct shm_segment *segment)
{
    const uint32_t used = atomic_load(&segment->header->mirrors_used);

    /* [mirror] Pairs with shm_mirror_point(). */
    atomic_thread_fence(memory_order_seq_cst);
    for (uint32_t i = 0; i < MIN(used, segment->mirror_capacity); i++) {
        struct shm_entry *mirror = &segment->mirrors[i];
        const uint32_t id = SHM_TAG_NAME(SHM_ONCE(mirror->tag)) % segment->names.capacity;
        const uint8_t state = atomic_load(&segment->names.entries[id].state);

        if (atomic_load(&mirror->state) != state)
            atomic_store(&mirror->state, state);
    }
}
