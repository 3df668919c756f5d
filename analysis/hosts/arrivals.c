/*
 * Each collective has a home, chosen by its channel and sequence number. Hosts tell the home how
 * many of their ranks arrived in a window, and which came last. The home answers with the latest of
 * all and the root, so the letters grow with the hosts and not with their square.
 */
#include "analysis/collectives.h"
#include "analysis/hosts/host.h"
#include "libtrace/include/compare.h"

enum { CHANNEL, SEQUENCE, MEMBERS, ROOT, SENT, COLLECTIVE_ARGS };
enum { LATEST = 2 }; /* Where clocks differ a little, the very last may seem to come too late. */

struct entrance {
    int64_t time_ns; /* TRACE_NO_TIME for none. */
    struct card card;
};

/* What a host or the home knows. */
struct tally {
    uint64_t channel, sequence, members, arrived;
    struct entrance latest[LATEST]; /* The last first. */
    struct entrance root;
    uint64_t is_selected;
};

struct gathering {
    struct record record;
    struct tally tally;
    GArray *hosts;      /* At home: those that have taken part, some more than once. */
    bool is_unanswered; /* It is in `changed`. */
};

struct visit {
    struct foreign_arrival arrival;
    struct card card;
    int64_t outdated_ns; /* When the next visit takes its place, or INT64_MAX. */
};

struct arrivals {
    struct records own, guests;
    GPtrArray *changed; /* Of the first until the flush, and then of the second. */
    GArray *received;   /* struct visit */
};

static struct gathering *gathering_of(struct arrivals *arrivals, struct records *all,
                                      uint64_t channel, uint64_t sequence, uint64_t members)
{
    struct gathering *gathering = records_get(all, channel, sequence);
    struct tally *tally = &gathering->tally;

    if (!tally->members) {
        *tally = (struct tally){channel, sequence, members, .root.time_ns = TRACE_NO_TIME};
        for (int i = 0; i < LATEST; i++)
            tally->latest[i].time_ns = TRACE_NO_TIME;
    }
    if (!gathering->is_unanswered) {
        records_revive(all, &gathering->record);
        g_ptr_array_add(arrivals->changed, gathering);
    }
    gathering->is_unanswered = true;
    return gathering;
}

void arrivals_tell(struct host *host, const struct trace_event *begin, bool is_finalize)
{
    struct arrivals *arrivals = host->arrivals;
    const union trace_arg *args = begin->args;
    const uint32_t job = begin->thread->process->job;

    if (!host->report.collectives ||
        (!is_finalize && (begin->arg_count < COLLECTIVE_ARGS || args[MEMBERS].u < 2)))
        return;

    struct gathering *gathering =
        is_finalize ? gathering_of(arrivals, &arrivals->own, job, FINALIZE_SEQUENCE, UINT64_MAX)
                    : gathering_of(arrivals, &arrivals->own, channel_in_job(args[CHANNEL].u, job),
                                   args[SEQUENCE].u, args[MEMBERS].u);
    struct tally *tally = &gathering->tally;
    tally->arrived++;
    tally->is_selected |= host_selects(host, begin->thread);
    tally->latest[0] = (struct entrance){begin->time_ns, host_card_of(host, begin->thread)};
    if (!is_finalize && args[ROOT].i >= 0 && args[SENT].u > 0)
        tally->root = tally->latest[0];
}

void arrivals_flush(struct host *host)
{
    struct arrivals *arrivals = host->arrivals;

    for (guint i = 0; i < arrivals->changed->len; i++) {
        struct gathering *gathering = arrivals->changed->pdata[i];
        const struct tally *tally = &gathering->tally;

        if (tally->arrived < tally->members)
            MAIL_SEND(&host->post->mail, home_of(host->post, tally->channel, tally->sequence),
                      LETTER_ARRIVAL, tally, NULL);
        records_remove(&arrivals->own, &gathering->record);
    }
    g_ptr_array_set_size(arrivals->changed, 0);
}

void arrivals_gather(struct host *host, const void *body)
{
    const struct tally *part = body;
    struct gathering *gathering = gathering_of(host->arrivals, &host->arrivals->guests,
                                               part->channel, part->sequence, part->members);
    struct tally *tally = &gathering->tally;
    struct entrance next = part->latest[0];

    tally->arrived += part->arrived;
    tally->is_selected |= part->is_selected;
    if (part->root.time_ns > tally->root.time_ns)
        tally->root = part->root;
    for (struct entrance *at = tally->latest; at < tally->latest + LATEST; at++) {
        const struct entrance pushed = *at;

        if (next.time_ns >= at->time_ns) {
            *at = next;
            next = pushed;
        }
    }
    if (!gathering->hosts)
        gathering->hosts = ZEROED_ARRAY(uint32_t);
    g_array_append_val(gathering->hosts, part->latest[0].card.host);
}

static int compare_hosts(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void arrivals_answer(struct host *host)
{
    struct arrivals *arrivals = host->arrivals;

    for (guint i = 0; i < arrivals->changed->len; i++) {
        struct gathering *gathering = arrivals->changed->pdata[i];
        uint32_t *hosts = (uint32_t *)(void *)gathering->hosts->data;
        guint kept = 0;

        g_array_sort(gathering->hosts, compare_hosts);
        for (guint at = 0; at < gathering->hosts->len; at++) {
            if (kept && hosts[kept - 1] == hosts[at])
                continue;
            hosts[kept++] = hosts[at];
            MAIL_SEND(&host->post->mail, hosts[at], LETTER_LATEST, &gathering->tally, NULL);
        }
        g_array_set_size(gathering->hosts, kept);
        gathering->is_unanswered = false;
        if (gathering->tally.arrived >= gathering->tally.members)
            records_remove(&arrivals->guests, &gathering->record);
        else
            records_retire(&arrivals->guests, &gathering->record);
    }
    g_ptr_array_set_size(arrivals->changed, 0);
}

static void receive_one(struct host *host, const struct tally *tally,
                        const struct entrance *entrance, const struct entrance *next)
{
    const struct visit visit = {
        {tally->channel, tally->sequence, entrance->time_ns, .is_root = entrance == &tally->root,
         .completes = entrance == tally->latest && tally->arrived >= tally->members,
         .is_selected = tally->is_selected},
        entrance->card,
        next && next->card.host != host->index ? next->time_ns : INT64_MAX};

    if (entrance->time_ns == TRACE_NO_TIME ||
        (entrance->card.host == host->index && !visit.arrival.completes))
        return;
    host_add_news(host, entrance->time_ns, LETTER_LATEST, host->arrivals->received->len);
    g_array_append_val(host->arrivals->received, visit);
}

void arrivals_receive(struct host *host, const void *body)
{
    const struct tally *tally = body;

    receive_one(host, tally, &tally->root, NULL);
    for (int i = LATEST; i-- > 0;)
        receive_one(host, tally, &tally->latest[i], i ? &tally->latest[i - 1] : NULL);
}

void arrivals_replay(struct host *host, guint place)
{
    const struct visit *visit = &g_array_index(host->arrivals->received, struct visit, place);
    const struct replay_ahead *ahead = host->ahead;

    /* No event would see it, and each visitor takes memory for good. */
    if (ahead->first < ahead->end && ahead_at(ahead, ahead->first)->time_ns > visit->outdated_ns)
        return;
    collectives_take_foreign(
        host->report.collectives,
        visit->card.host == host->index ? NULL : host_visitor(host, &visit->card), &visit->arrival);
}

void arrivals_forget(struct host *host)
{
    g_array_set_size(host->arrivals->received, 0);
}

static void free_gathering(void *pointer)
{
    struct gathering *gathering = pointer;

    g_clear_pointer(&gathering->hosts, g_array_unref);
    g_free(gathering);
}

void arrivals_start(struct host *host)
{
    struct report *report = &host->report;
    struct arrivals *arrivals = host->arrivals = REPORT_NEW(report, struct arrivals);

    report_records(report, &arrivals->own, sizeof(struct gathering), free_gathering);
    report_records(report, &arrivals->guests, sizeof(struct gathering), free_gathering);
    arrivals->changed = POOL_POINTERS(&report->owned, NULL);
    arrivals->received = REPORT_ARRAY(report, struct visit, NULL);
}
