/* Sums of time by a key of who and what, with the worst instance of each. */
#ifndef ANALYSIS_LEDGER_H
#define ANALYSIS_LEDGER_H

#include "libtrace/include/replay.h"
#include "libtrace/include/sum.h"

#define LEDGER_MAX_ENTRIES (1u << 16)
#define LEDGER_RECENT 32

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

struct ledger {
    GHashTable *entries;
    struct ledger_entry *recent[LEDGER_RECENT]; /* By hash. They spare most calls the table. */
    bool bounded;
    struct ledger_entry left_out; /* Takes what has no room. */
};

/* For keys that only grow with names and threads: it leaves nothing out. */
void ledger_init(struct ledger *ledger);
/* For keys without end, such as addresses or pairs: it takes the first LEDGER_MAX_ENTRIES. */
void ledger_init_bounded(struct ledger *ledger);
void ledger_clear(struct ledger *ledger);

/* Adds the entry if it is missing. */
struct ledger_entry *ledger_get(struct ledger *ledger, struct ledger_key key);
const struct ledger_entry *ledger_find(const struct ledger *ledger, struct ledger_key key);

/* Counts one instance that lasted `ns` from `from_ns`. */
struct ledger_entry *ledger_add(struct ledger *ledger, struct ledger_key key, int64_t from_ns,
                                int64_t ns);
void ledger_count(struct ledger_entry *entry, int64_t from_ns, int64_t ns);
void ledger_merge(struct ledger_entry *sum, const struct ledger_entry *part);

/* To g_ptr_array_unref(). */
GPtrArray *ledger_in_order(const struct ledger *ledger);

/* The entries by total time and then by amount, largest first. To g_ptr_array_unref(). */
GPtrArray *ledger_sorted(const struct ledger *ledger);

#endif
