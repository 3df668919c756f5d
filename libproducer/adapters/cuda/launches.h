/* When the latest launches were made. The program's threads write, and the recorder reads. */
#ifndef ADAPTERS_CUDA_LAUNCHES_H
#define ADAPTERS_CUDA_LAUNCHES_H

#include "libproducer/adapters/common/adapter.h"

#define LAUNCHES_KEPT (1u << 18)

/* The time is stored before the driver sees the launch, so long before its record is read. */
extern struct launch {
    _Atomic uint32_t id;
    _Atomic cr_time at;
} launches[LAUNCHES_KEPT];

static inline void launches_add(uint32_t id, cr_time at)
{
    struct launch *launch = &launches[id % LAUNCHES_KEPT];

    atomic_store_explicit(&launch->id, id, memory_order_relaxed);
    /* [launch] Pairs with launches_time(): a later launch's time comes with that launch's id. */
    atomic_store_explicit(&launch->at, at, memory_order_release);
}

/* 0 if it is not known. */
static inline cr_time launches_time(uint32_t id)
{
    struct launch *launch = &launches[id % LAUNCHES_KEPT];
    /* [launch] Pairs with launches_add(). */
    const cr_time at = atomic_load_explicit(&launch->at, memory_order_acquire);

    return atomic_load_explicit(&launch->id, memory_order_relaxed) == id ? at : 0;
}

#endif
