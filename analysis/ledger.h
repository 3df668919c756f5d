/* Sums of time by a key of who and what, with the worst instance of each. */
#ifndef ANALYSIS_LEDGER_H
#define ANALYSIS_LEDGER_H

#include "libtrace/include/replay.h"
#include "libtrace/include/sum.h"

#define LEDGER_MAX_ENTRIES (1u << 16)

/* Leave out what does not matter. */
struct ledger_key {
    const struct trace_name *name;
    const void *detail;
    const struct replay_thread *thread;
    const struct replay_thread *other;
    uint64_t number;
};

struct ledger_entry {
    struct ledger_key key;
    uint64_t count;
    trace_sum total_ns;
    int64_t worst_ns;
    int64_t worst_from_ns;
    trace_sum amount; /* Whatever else its user sums, such as bytes. */
    uint32_t order;   /* Of appearance. */
};

/* Each wait takes several look-ups, so the table is our own, and they are inlined. */
struct ledger {
    struct ledger_entry **slots; /* At most half are taken. */
    uint32_t mask, count;
    bool bounded;
    struct ledger_entry left_out; /* Takes what has no room. */
};

/* For keys that only grow with names and threads: it leaves nothing out. */
void ledger_init(struct ledger *ledger);
/* For keys without end, such as addresses or pairs: it takes the first LEDGER_MAX_ENTRIES. */
void ledger_init_bounded(struct ledger *ledger);
void ledger_clear(struct ledger *ledger);

/* For ledger_get(). */
struct ledger_entry *ledger_open(struct ledger *ledger, const struct ledger_key *key);

/* The slot that has the key, or the empty one where it belongs. */
static inline __attribute__((always_inline)) struct ledger_entry **
ledger_probe(const struct ledger *ledger, struct ledger_key key)
{
    const uint64_t sum = (uintptr_t)key.name * 0xbf58476d1ce4e5b9 +
                         (uintptr_t)key.detail * 0x94d049bb133111eb +
                         (uintptr_t)key.thread * 0xff51afd7ed558ccd +
                         (uintptr_t)key.other * 0xc4ceb9fe1a85ec53 + key.number;

    for (uint64_t at = (sum ^ sum >> 32) * 0x9e3779b97f4a7c15 >> 32;; at++) {
        struct ledger_entry **slot = &ledger->slots[at & ledger->mask];
        const struct ledger_entry *it = *slot;

        if (!it || (it->key.name == key.name && it->key.detail == key.detail &&
                    it->key.thread == key.thread && it->key.other == key.other &&
                    it->key.number == key.number))
            return slot;
    }
}

static inline const struct ledger_entry *ledger_find(const struct ledger *ledger,
                                                     struct ledger_key key)
{
    return *ledger_probe(ledger, key);
}

/* Adds the entry if it is missing. */
static inline __attribute__((always_inline)) struct ledger_entry *ledger_get(struct ledger *ledger,
                                                                             struct ledger_key key)
{
    struct ledger_entry *entry = *ledger_probe(ledger, key);

    if (G_LIKELY(entry))
        return entry;

    /* Only this copy need be in memory. */
    const struct ledger_key copy = {key.name, key.detail, key.thread, key.other, key.number};
    return ledger_open(ledger, &copy);
}

static inline void ledger_merge(struct ledger_entry *sum, const struct ledger_entry *part)
{
    if (part->worst_ns > sum->worst_ns || sum->count == 0) {
        sum->worst_ns = part->worst_ns;
        sum->worst_from_ns = part->worst_from_ns;
    }
    sum->count += part->count;
    sum->total_ns += part->total_ns;
    sum->amount += part->amount;
}

/* These two count one instance that lasted `ns` from `from_ns`. */
static inline void ledger_count(struct ledger_entry *entry, int64_t from_ns, int64_t ns)
{
    ledger_merge(entry, &(struct ledger_entry){
                            .count = 1, .total_ns = ns, .worst_ns = ns, .worst_from_ns = from_ns});
}

static inline __attribute__((always_inline)) struct ledger_entry *
ledger_add(struct ledger *ledger, struct ledger_key key, int64_t from_ns, int64_t ns)
{
    struct ledger_entry *entry = ledger_get(ledger, key);

    ledger_count(entry, from_ns, ns);
    return entry;
}

/* To g_ptr_array_unref(). */
GPtrArray *ledger_in_order(const struct ledger *ledger);

/* The entries by total time and then by amount, largest first. To g_ptr_array_unref(). */
GPtrArray *ledger_sorted(const struct ledger *ledger);

#endif
