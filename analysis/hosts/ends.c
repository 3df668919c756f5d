/*
 * Each end of a message is told to the host of the other, so both hosts pair them as one replay
 * would. An end that names its peer goes straight there. Those that have only an id meet on a third
 * host, their home, which is chosen by that id.
 */
#include "analysis/hosts/host.h"
#include "analysis/partners.h"
#include "libtrace/include/adoption.h"

enum { PEER, CHANNEL = 3, ID, ORDER, MOST_ARGS };
enum { MARK_ORDER = 4, MARK_NEW_ORDER };
enum { ANY_RANK = -1, MAX_HELD = 1 << 14, MAX_SENDERS = 32, MAX_SEARCHED = 1024 };
#define NEVER_ANNOUNCED UINT64_MAX /* A thread of another host, or an alias. */

/* A send, receive or flow, a mark that amends one, or the begin of a call that names a peer. Flows
 * and marks are sent with their name. */
struct end {
    int64_t time_ns;
    struct card card;
    uint32_t type;
    uint16_t arg_count, is_selected;
    union trace_arg args[MOST_ARGS];
};

struct named_end {
    struct end end;
    const struct trace_name *name; /* NULL once it needs no telling. */
};

/* By job and rank, or the worker's number where there is no rank. */
struct address {
    struct record record;
    uint32_t host;
};

/* One of this host's own, with the hosts that have sent to it of late. */
struct resident {
    struct record record;
    uint32_t senders[MAX_SENDERS], sender_count;
};

/* The ends with one id that await their partners. */
struct namesakes {
    struct record record;
    GQueue ends;
};

struct ends {
    struct records residents;
    GArray *announced; /* By thread: its job and number as one, plus 1. */
    GArray *held;      /* Their peer's host is not known yet. */
    GArray *wildcards; /* This window's calls that wait for any rank. */
    GArray *received;
    GPtrArray *by_id; /* This window's. Most find their partner here. */
    struct records own_namesakes, guest_namesakes;
};

static int32_t number_of(const struct card *card)
{
    return card->rank >= 0 ? card->rank : card->worker;
}

static bool is_flow(const struct end *end)
{
    return end->type == TRACE_FLOW_OUT || end->type == TRACE_FLOW_IN;
}

static bool is_receiving(const struct end *end)
{
    return end->type == TRACE_RECEIVE || end->type == TRACE_FLOW_IN;
}

static bool has_name(const struct end *end)
{
    return is_flow(end) || end->type == TRACE_MARK;
}

static void send_end(struct host *host, uint32_t to, enum letter_kind kind,
                     const struct named_end *named)
{
    MAIL_SEND(&host->post->mail, to, kind, &named->end,
              has_name(&named->end) ? named->name->text : NULL);
}

static struct named_end read_end(struct host *host, const struct end *end)
{
    struct trace_reader *reader = replay_reader(host->report.replay);

    return (struct named_end){*end, has_name(end)
                                        ? trace_adopt_name(reader, TEXT_AFTER(end), 0, NULL)
                                        : trace_name_at(reader, 0)};
}

/* ---- By peer ---- */

void ends_init_addresses(struct post *post)
{
    records_init(&post->addresses, sizeof(struct address), g_free);
}

void ends_announce(struct host *host)
{
    const struct replay *replay = host->report.replay;
    struct trace_summary summary;

    trace_summarize(replay_reader(replay), &summary);
    for (uint32_t i = 0; i < summary.thread_count; i++) {
        uint64_t *announced = ELEMENT(host->ends->announced, uint64_t, i);

        if (*announced == NEVER_ANNOUNCED)
            continue;

        const struct trace_thread *thread = trace_thread_at(replay_reader(replay), i);
        const struct replay_thread *replayed = replay_thread_at(replay, i);
        const struct card card = host_card_of(host, thread);
        const uint64_t key = ((uint64_t)card.job << 32 | (uint32_t)number_of(&card)) + 1;

        if (thread->is_alias || (replayed && replayed->is_foreign))
            *announced = NEVER_ANNOUNCED;
        if (number_of(&card) < 0 || *announced == key || *announced == NEVER_ANNOUNCED)
            continue;
        *announced = key;
        if (!records_find(&host->ends->residents, card.job, (uint64_t)number_of(&card)))
            MAIL_SEND(&host->post->mail, MAIL_EVERYONE, LETTER_ADDRESS, &card, NULL);
        records_get(&host->ends->residents, card.job, (uint64_t)number_of(&card));
    }
}

void ends_take_address(struct post *post, const void *body)
{
    const struct card *card = body;

    if (records_find(&post->addresses, card->job, (uint64_t)number_of(card)))
        return;
    ((struct address *)records_get(&post->addresses, card->job, (uint64_t)number_of(card)))->host =
        card->host;
    post->has_new_addresses = true;
}

/* Returns false if nobody has that rank so far. */
static bool send_to_peer(struct host *host, const struct named_end *named)
{
    const uint64_t job = named->end.card.job, peer = named->end.args[PEER].u;

    if (records_find(&host->ends->residents, job, peer))
        return true;

    const struct address *address = records_find(&host->post->addresses, job, peer);
    if (address)
        send_end(host, address->host, LETTER_END, named);
    return address != NULL;
}

void ends_retry(struct host *host)
{
    GArray *held = host->ends->held;
    guint kept = 0;

    for (guint i = 0; i < held->len; i++) {
        const struct named_end named = g_array_index(held, struct named_end, i);

        if (!send_to_peer(host, &named))
            g_array_index(held, struct named_end, kept++) = named;
    }
    g_array_set_size(held, kept);
}

static void note_sender(struct host *host, const struct end *send)
{
    struct resident *resident =
        records_find(&host->ends->residents, send->card.job, send->args[PEER].u);

    for (uint32_t i = 0; resident && i < MIN(resident->sender_count, MAX_SENDERS); i++) {
        if (resident->senders[i] == send->card.host)
            return;
    }
    if (resident)
        resident->senders[resident->sender_count++ % MAX_SENDERS] = send->card.host;
}

/* A sender may have waited for such a call. */
void ends_tell_wildcards(struct host *host)
{
    GArray *wildcards = host->ends->wildcards;

    for (guint i = 0; i < wildcards->len; i++) {
        const struct named_end *call = &g_array_index(wildcards, struct named_end, i);
        const struct resident *resident = records_find(&host->ends->residents, call->end.card.job,
                                                       (uint64_t)number_of(&call->end.card));

        for (uint32_t at = 0; resident && at < MIN(resident->sender_count, MAX_SENDERS); at++)
            send_end(host, resident->senders[at], LETTER_END, call);
    }
    g_array_set_size(wildcards, 0);
}

/* ---- By id ---- */

static uint64_t id_of(const struct end *end)
{
    return end->args[is_flow(end) ? 0 : ID].u;
}

static uint64_t channel_of(const struct end *end)
{
    return is_flow(end) ? 0x9e3779b97f4a7c15 : end->args[CHANNEL].u;
}

static bool are_partners(const struct end *one, const struct end *other)
{
    const struct end *send = is_receiving(one) ? other : one;
    const struct card *receiver = is_receiving(one) ? &one->card : &other->card;

    return is_receiving(one) != is_receiving(other) &&
           (send->type != TRACE_MULTICAST || send->args[PEER].i == receiver->worker ||
            send->args[PEER].i == receiver->rank);
}

/* Takes out the oldest partner, and prefers one of the same host. If there is none, `named` stays
 * to await one. */
static struct named_end *take_partner(struct records *all, struct named_end *named)
{
    struct namesakes *namesakes = records_get(all, id_of(&named->end), channel_of(&named->end));
    GList *best = NULL, *link = namesakes->ends.head;

    for (int searched = 0; link && searched < MAX_SEARCHED; link = link->next, searched++) {
        const struct end *other = &((struct named_end *)link->data)->end;
        const bool is_near = other->card.host == named->end.card.host;

        if (!are_partners(&named->end, other))
            continue;
        best = is_near || !best ? link : best;
        if (is_near)
            break;
    }
    if (!best) {
        g_queue_push_tail(&namesakes->ends, named);
        return NULL;
    }

    struct named_end *partner = best->data;
    g_queue_delete_link(&namesakes->ends, best);
    if (!namesakes->ends.length)
        records_remove(all, &namesakes->record);
    return partner;
}

static void keep_by_id(struct ends *ends, const struct named_end *named)
{
    struct named_end *kept = g_memdup2(named, sizeof(*named));
    struct named_end *partner = take_partner(&ends->own_namesakes, kept);

    if (partner)
        partner->name = kept->name = NULL;
    g_ptr_array_add(ends->by_id, kept);
}

void ends_flush(struct host *host)
{
    struct ends *ends = host->ends;

    if (!ends->by_id->len)
        return;
    for (guint i = 0; i < ends->by_id->len; i++) {
        const struct named_end *named = ends->by_id->pdata[i];

        if (named->name)
            send_end(host, home_of(host->post, id_of(&named->end), channel_of(&named->end)),
                     LETTER_END_BY_ID, named);
    }
    records_clear(&ends->own_namesakes);
    g_ptr_array_set_size(ends->by_id, 0);
}

void ends_pair(struct host *host, const void *body)
{
    struct records *guests = &host->ends->guest_namesakes;
    struct named_end *named = g_new(struct named_end, 1);

    *named = read_end(host, body);

    g_autofree struct named_end *partner = take_partner(guests, named);
    if (!partner) {
        struct namesakes *namesakes = records_find(guests, id_of(body), channel_of(body));

        if (namesakes->ends.length > MAX_HELD)
            g_free(g_queue_pop_head(&namesakes->ends));
        records_retire(guests, &namesakes->record);
        return;
    }
    if (partner->end.card.host != named->end.card.host) {
        send_end(host, partner->end.card.host, LETTER_END, named);
        send_end(host, named->end.card.host, LETTER_END, partner);
    }
    g_free(named);
}

/* ---- Both ---- */

static bool has_order(const struct trace_event *event)
{
    return event->arg_count > ORDER && event->kind->fields[ORDER].type == TRACE_INT &&
           g_str_equal(event->kind->fields[ORDER].name, "order");
}

void ends_tell(struct host *host, const struct trace_event *event)
{
    struct ends *ends = host->ends;
    const bool is_message = event->type >= TRACE_SEND && event->type <= TRACE_RECEIVE;
    const bool has_id = event->type == TRACE_FLOW_OUT || event->type == TRACE_FLOW_IN ||
                        (is_message && event->args[ID].u);

    if (!has_id && records_find(&ends->residents, event->thread->process->job, event->args[PEER].u))
        return;

    struct named_end named = {
        {event->time_ns, host_card_of(host, event->thread), event->type,
         is_message ? ORDER + has_order(event) : MIN(event->arg_count, MOST_ARGS),
         .is_selected = host_selects(host, event->thread)},
        event->name};

    memcpy(named.end.args, event->args, named.end.arg_count * sizeof(*event->args));
    if (has_id)
        keep_by_id(ends, &named);
    else if (event->type == TRACE_BEGIN && event->args[PEER].i == ANY_RANK)
        g_array_append_val(ends->wildcards, named);
    else if (event->args[PEER].i >= 0 && !send_to_peer(host, &named) && ends->held->len < MAX_HELD)
        g_array_append_val(ends->held, named);
}

void ends_receive(struct host *host, const void *body)
{
    const struct named_end named = read_end(host, body);

    if (named.end.type == TRACE_SEND)
        note_sender(host, &named.end);
    host_add_news(host, named.end.time_ns, LETTER_END, host->ends->received->len);
    g_array_append_val(host->ends->received, named);
}

/* They have only the fields that are looked up by name. */
static const struct trace_kind message_kind = {.fields[ORDER] = {"order", .type = TRACE_INT}};
static const struct trace_kind mark_kind = {
    .fields = {[MARK_ORDER] = {"order", .type = TRACE_INT},
               [MARK_NEW_ORDER] = {"new_order", .type = TRACE_INT}}};

void ends_replay(struct host *host, guint place)
{
    const struct named_end *named = &g_array_index(host->ends->received, struct named_end, place);
    const struct end *end = &named->end;
    struct replay_thread *thread = host_visitor(host, &end->card);
    const struct trace_event event = {.time_ns = end->time_ns,
                                      .kind = end->type == TRACE_MARK ? &mark_kind : &message_kind,
                                      .name = named->name,
                                      .type = end->type,
                                      .arg_count = end->arg_count,
                                      .thread = thread->thread,
                                      .cpu = -1,
                                      .args = end->args};

    thread->selected = end->is_selected;
    if (!is_flow(end) && end->type != TRACE_MULTICAST)
        partners_take_foreign(host->report.partners, thread, &event);
    if (end->type != TRACE_BEGIN)
        replay_match_foreign(host->report.replay, thread, &event);
}

void ends_forget(struct host *host)
{
    g_array_set_size(host->ends->received, 0);
}

static void free_own_namesakes(void *namesakes)
{
    g_queue_clear(&((struct namesakes *)namesakes)->ends);
    g_free(namesakes);
}

static void free_guest_namesakes(void *namesakes)
{
    g_queue_clear_full(&((struct namesakes *)namesakes)->ends, g_free);
    g_free(namesakes);
}

void ends_start(struct host *host)
{
    struct report *report = &host->report;
    struct ends *ends = host->ends = REPORT_NEW(report, struct ends);

    report_records(report, &ends->residents, sizeof(struct resident), g_free);
    report_records(report, &ends->own_namesakes, sizeof(struct namesakes), free_own_namesakes);
    report_records(report, &ends->guest_namesakes, sizeof(struct namesakes), free_guest_namesakes);
    ends->announced = REPORT_ARRAY(report, uint64_t, NULL);
    ends->held = REPORT_ARRAY(report, struct named_end, NULL);
    ends->wildcards = REPORT_ARRAY(report, struct named_end, NULL);
    ends->received = REPORT_ARRAY(report, struct named_end, NULL);
    ends->by_id = POOL_POINTERS(&report->owned, g_free);
}
