/*
 * This process's kinds of event, which outlast every segment. Each has a number, which for a
 * built-in one is its id. Everything here is safe in a signal handler.
 */
#ifndef LIBPRODUCER_KINDS_H
#define LIBPRODUCER_KINDS_H

#include "libproducer/attachment.h"
#include "shm-layout/kinds.h"

#pragma GCC visibility push(hidden)

/* Returns NULL and sets the number, or says what is wrong. Its events act as `shape`. */
const char *kind_define(enum shm_kind shape, const char *text, unsigned *number);

/* The kind's id in the attachment's segment, or -1 if that has no room for it. */
int kind_enter(struct attachment *attachment, unsigned number);

/* The built-in kind that a defined one acts as; SHM_KIND_MARK if none. */
enum shm_kind kind_shape(unsigned number);

/* A bit for each field of type time. */
uint32_t kind_times(unsigned number);

#pragma GCC visibility pop

static inline __attribute__((always_inline)) uint32_t kind_builtin_times(unsigned kind)
{
    switch (kind) {
    case SHM_KIND_INTERVAL:
    case SHM_KIND_NOTE_OVER:
        return 1 << 1 | 1 << 2;
    case SHM_KIND_COUNTER_AT:
    case SHM_KIND_GAUGE_AT:
    case SHM_KIND_CLOCK:
        return 1 << 1;
    case SHM_KIND_CORRECTION:
        return 1 << 0;
    case SHM_KIND_DATA_READ:
        return 1 << 3;
    default:
        return 0;
    }
}

#endif
