/*
 * Where one window of time ends and the next begins, in every ring. Records differ in length, so
 * only whoever gathers a window learns where it ends. It tells the next window as it goes, and that
 * one follows a few rings behind.
 */
#ifndef COLLECTORD_DRAIN_CUT_H
#define COLLECTORD_DRAIN_CUT_H

#include <pthread.h>
#include <stdbool.h>

#include "shm-layout/layout.h"

#define CUT_FINAL UINT32_MAX

struct cut_news {
    /* 0 for nothing yet. Otherwise the positions stand for `first_ring`, and for the rings below
     * reach - 1. Until it is CUT_FINAL, all may be withdrawn. */
    uint32_t reach;
    uint32_t withdrawals;
    uint32_t first_ring;
    uint64_t ticks;    /* Everything before this is on the earlier side. */
    size_t own_events; /* How many are on the earlier side. Only in a final cut. */
};

struct cut {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct cut_news news;
    /* The lock orders them. They are atomic because a withdrawn one may still be read. */
    _Atomic uint64_t positions[];
};

struct cut *cut_new(uint32_t ring_count);
void cut_free(struct cut *cut);

/* Keeps the cut's own count of withdrawals. */
void cut_announce(struct cut *cut, struct cut_news news);
void cut_withdraw(struct cut *cut);

/* Waits until anything is announced. */
struct cut_news cut_await_news(struct cut *cut);

/* Brings `news` up to at least that reach. False if it has been withdrawn instead. */
bool cut_await(struct cut *cut, struct cut_news *news, uint32_t reach);

static inline uint64_t cut_position(struct cut *cut, uint32_t ring)
{
    return atomic_load_explicit(&cut->positions[ring], memory_order_relaxed);
}

static inline void cut_set_position(struct cut *cut, uint32_t ring, uint64_t position)
{
    atomic_store_explicit(&cut->positions[ring], position, memory_order_relaxed);
}

#endif
