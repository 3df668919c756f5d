/*
 * Blame along chains that cross hosts. A host knows only that one of its threads waited for a
 * thread abroad, and charges those who wait behind it to CAUSE_ABROAD of that ender. Once the hosts
 * are merged, such charges are shared out like the waits that the ender itself has ended for other
 * hosts. Some of those lead abroad again, and may go in circles.
 */
#include "analysis/blame.h"
#include "analysis/shares.h"

enum { WHOLE = 1 << 30, SWEEPS = 8 };

/* A thread that has ended waits on other hosts. */
struct ender {
    GPtrArray *relays;     /* Largest first. */
    struct shares mixture; /* Of causes that do not lead abroad. */
    bool is_ordered;
};

static void free_ender(void *ender)
{
    g_ptr_array_unref(((struct ender *)ender)->relays);
    g_free(ender);
}

/* NULL for a cause that leads no further. */
static struct ender *ender_behind(GHashTable *enders, const struct ledger_entry *cause)
{
    return kind_of(cause) == CAUSE_ABROAD ? g_hash_table_lookup(enders, cause->key.thread) : NULL;
}

static struct ender *mostly_behind(GHashTable *enders, const struct ender *ender)
{
    for (guint i = 0; i < ender->relays->len; i++) {
        const struct ledger_entry *relay = ender->relays->pdata[i];
        struct ender *next = ender_behind(enders, relay->key.detail);

        if (next)
            return next;
    }
    return NULL;
}

/* Each comes after the one that it has waited for most, so one sweep follows a chain to its end. */
static GPtrArray *order_enders(GHashTable *enders, const GPtrArray *relays)
{
    GPtrArray *order = g_ptr_array_new();
    g_autoptr(GPtrArray) chain = g_ptr_array_new();

    for (guint i = 0; i < relays->len; i++) {
        const struct ledger_entry *relay = relays->pdata[i];

        for (struct ender *at = g_hash_table_lookup(enders, relay->key.thread);
             at && !at->is_ordered; at = mostly_behind(enders, at)) {
            at->is_ordered = true;
            g_ptr_array_add(chain, at);
        }
        while (chain->len > 0)
            g_ptr_array_add(order, g_ptr_array_remove_index(chain, chain->len - 1));
    }
    return order;
}

static void mix(GHashTable *enders, struct ender *ender)
{
    struct shares mixture = {.count = 0};
    trace_sum all_ns = 0;

    for (guint i = 0; i < ender->relays->len; i++)
        all_ns += ((const struct ledger_entry *)ender->relays->pdata[i])->total_ns;
    for (guint i = 0; i < ender->relays->len; i++) {
        const struct ledger_entry *relay = ender->relays->pdata[i];
        struct ledger_entry *cause = (struct ledger_entry *)relay->key.detail;
        const struct ender *next = ender_behind(enders, cause);
        const int64_t part = (int64_t)(WHOLE * ratio((double)relay->total_ns, (double)all_ns));

        if (kind_of(cause) != CAUSE_ABROAD)
            add_share(&mixture, cause, part);
        for (uint32_t at = 0; next && at < next->mixture.count; at++)
            add_share(&mixture, next->mixture.of[at].cause,
                      scaled(part, next->mixture.of[at].ns, next->mixture.ns));
    }
    ender->mixture = mixture;
}

static void share_out(struct blame *blame, struct ledger_entry *charge, const struct ender *ender)
{
    const struct ledger_entry *abroad = charge->key.detail;
    struct shares mixture = ender ? ender->mixture : (struct shares){.count = 0};
    struct ledger_key key = charge->key;

    drop_negligible(&mixture);
    if (mixture.ns == 0)
        add_share(&mixture,
                  ledger_get(&blame->causes, (struct ledger_key){.thread = abroad->key.thread,
                                                                 .number = CAUSE_COMMUNICATING}),
                  WHOLE);
    for (const struct share *share = mixture.of; share < mixture.of + mixture.count; share++) {
        key.detail = share->cause;
        if (share->ns > 0)
            ledger_merge(
                ledger_get(&blame->charges, key),
                &(struct ledger_entry){.count = charge->count,
                                       .total_ns = charge->total_ns * share->ns / mixture.ns,
                                       .worst_ns = scaled(charge->worst_ns, share->ns, mixture.ns),
                                       .worst_from_ns = charge->worst_from_ns});
    }
    charge->total_ns = charge->amount = 0;
}

void blame_follow_relays(struct blame *blame)
{
    g_autoptr(GPtrArray) relays = ledger_sorted(&blame->relays);
    g_autoptr(GPtrArray) charges = ledger_in_order(&blame->charges);
    g_autoptr(GHashTable) enders = g_hash_table_new_full(NULL, NULL, NULL, free_ender);

    for (guint i = 0; i < relays->len; i++) {
        const struct ledger_entry *relay = relays->pdata[i];
        struct ender *ender = g_hash_table_lookup(enders, relay->key.thread);

        if (!ender) {
            g_hash_table_insert(enders, (void *)relay->key.thread, ender = g_new0(struct ender, 1));
            ender->relays = g_ptr_array_new();
        }
        g_ptr_array_add(ender->relays, relays->pdata[i]);
    }

    g_autoptr(GPtrArray) order = order_enders(enders, relays);
    for (guint i = 0; i < SWEEPS * order->len; i++)
        mix(enders, order->pdata[i % order->len]);
    for (guint i = 0; i < charges->len; i++) {
        struct ledger_entry *charge = charges->pdata[i];

        if (kind_of(charge->key.detail) == CAUSE_ABROAD)
            share_out(blame, charge, ender_behind(enders, charge->key.detail));
    }
}
