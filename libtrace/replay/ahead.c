#include "libtrace/include/ahead.h"

#include <string.h>

#include "libtrace/replay/private.h"

enum { FIRST_BLOCK_WORDS = 256, MOST_BLOCK_WORDS = 1024 };

/* Arguments and texts, which must not move while their events wait. */
struct block {
    uint64_t last_event;
    size_t used, capacity;
    union trace_arg words[];
};

static __attribute__((noinline)) struct block *add_block(struct ahead *ahead, size_t words)
{
    const struct block *last = g_queue_peek_tail(&ahead->blocks);
    const size_t capacity =
        MAX(words, last ? MIN(2 * last->capacity, MOST_BLOCK_WORDS) : FIRST_BLOCK_WORDS);
    struct block *block = g_malloc(sizeof(*block) + capacity * sizeof(block->words[0]));

    *block = (struct block){.capacity = capacity};
    g_queue_push_tail(&ahead->blocks, block);
    return block;
}

static inline union trace_arg *reserve(struct ahead *ahead, size_t words)
{
    struct block *block = ahead->blocks.tail ? ahead->blocks.tail->data : NULL;

    if (G_UNLIKELY(!block || block->capacity - block->used < words))
        block = add_block(ahead, words);
    block->last_event = ahead->public.end;
    block->used += words;
    return block->words + block->used - words;
}

static inline const union trace_arg *keep_args(struct ahead *ahead, const struct trace_event *event)
{
    union trace_arg *args = reserve(ahead, event->arg_count);

    for (unsigned i = 0; i < event->arg_count; i++) {
        args[i] = event->args[i];
        if (G_UNLIKELY(event->kind->fields[i].type == TRACE_TEXT)) {
            const size_t size = strlen(args[i].text) + 1;

            args[i].text = memcpy(reserve(ahead, size / sizeof(*args) + 1), args[i].text, size);
        }
    }
    return args;
}

static __attribute__((noinline)) void widen(struct replay_ahead *ahead, uint64_t count)
{
    const struct replay_ahead old = *ahead;

    ahead->mask = (UINT64_C(1) << g_bit_storage(count - 1)) - 1;
    ahead->ring = g_new(struct trace_event, ahead->mask + 1);
    for (uint64_t number = old.first; old.ring && number < old.end; number++)
        ahead->ring[number & ahead->mask] = *ahead_at(&old, number);
    g_free(old.ring);
}

static inline void append(struct ahead *ahead, const struct trace_event *event)
{
    static const union trace_arg none[TRACE_MAX_FIELDS];
    struct replay_ahead *public = &ahead->public;
    const uint64_t end = public->end;

    if (G_UNLIKELY(end - public->first > public->mask))
        widen(public, end - public->first + 1);

    struct trace_event *kept = &public->ring[end & public->mask];
    __builtin_prefetch(ahead_at(public, end + AHEAD_PREFETCH), 1);
    *kept = *event;
    kept->args = event->arg_count ? keep_args(ahead, event) : none;
    public->end = end + 1;
}

void ahead_note_damage(struct replay *replay)
{
    const struct replay_ahead *public = &replay->ahead.public;
    const int64_t ns =
        public->end > public->first ? ahead_at(public, public->end - 1)->time_ns : replay->now_ns;

    if (!public->ring)
        widen(&replay->ahead.public, 2);
    append(&replay->ahead, &(struct trace_event){.time_ns = ns});
}

const struct replay_ahead *replay_read_ahead(struct replay *replay, uint64_t limit)
{
    struct ahead *ahead = &replay->ahead;
    struct replay_ahead *public = &ahead->public;

    if (!public->ring)
        widen(public, limit);
    while (ahead->blocks.length > 1 &&
           ((struct block *)ahead->blocks.head->data)->last_event < public->first)
        g_free(g_queue_pop_head(&ahead->blocks));
    while (!public->is_all && public->end - public->first < limit) {
        const struct trace_event *event = trace_next(replay->reader);

        if (G_LIKELY(event))
            append(ahead, event);
        else
        public->is_all = true;
    }
    return public;
}

void ahead_clear(struct ahead *ahead)
{
    g_queue_clear_full(&ahead->blocks, g_free);
    g_free(ahead->public.ring);
}

void replay_doubt_order(struct replay *replay)
{
    replay->matcher.incomplete = true;
}
