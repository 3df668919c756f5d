#include "analysis/hosts/host.h"

#include <string.h>

#include "libtrace/include/adoption.h"
#include "libtrace/include/compare.h"

struct visitor {
    struct record record;
    struct replay_thread *thread;
};

void host_start(struct host *host)
{
    struct report *report = &host->report;

    host->in_phase = REPORT_ARRAY(report, int8_t, NULL);
    host->cards = REPORT_ARRAY(report, struct card, NULL);
    host->news = REPORT_ARRAY(report, struct news, NULL);
    host->letters = POOL_POINTERS(&report->owned, NULL);
    report_records(report, &host->visitors, sizeof(struct visitor), g_free);
    ends_start(host);
    arrivals_start(host);
    if (report->blame) /* Not every report has all analyses. */
        claims_start(host);
}

bool host_selects(struct host *host, const struct trace_thread *own)
{
    const struct selection *selection = host->options.replay.selection;

    if (!selection)
        return true;
    if (selection->phases) {
        const int8_t in_phase = *ELEMENT(host->in_phase, int8_t, own->process->index);

        if (in_phase ? in_phase < 0 : !selection_holds_phase(selection, NULL))
            return false;
    }
    return selection_holds_thread(selection, own);
}

struct replay_thread *host_visitor(struct host *host, const struct card *card)
{
    struct visitor *visitor = records_get(&host->visitors, card->host, card->index);

    if (visitor->thread &&
        memcmp(card, &g_array_index(host->cards, struct card, visitor->thread->thread->index),
               sizeof(*card)) == 0)
        return visitor->thread;

    const struct trace_process process = {.id = card->process_id,
                                          .stream =
                                              trace_stream_at(host->post->whole, card->stream),
                                          .rank = card->rank,
                                          .job = card->job,
                                          .command = ""};
    const struct trace_thread *thread = trace_adopt_thread(
        replay_reader(host->report.replay),
        &(struct trace_thread){.id = card->thread_id, .process = &process, .worker = card->worker},
        true);

    *ELEMENT(host->cards, struct card, thread->index) = *card;
    return visitor->thread = replay_foreign_thread(host->report.replay, thread);
}

void host_add_news(struct host *host, int64_t time_ns, enum letter_kind kind, guint place)
{
    g_array_append_vals(host->news, &(struct news){time_ns, kind, place}, 1);
}

static void tell_loss(struct host *host, const struct trace_event *event)
{
    if (!host->has_told_loss)
        MAIL_SEND(&host->post->mail, MAIL_EVERYONE, LETTER_LOSS, &event->time_ns, NULL);
    host->has_told_loss = true;
}

static void tell_begin(struct host *host, const struct trace_event *event)
{
    if (event->flags & TRACE_PARKED)
        return;
    if (event->name->activity == TRACE_RUNTIME && is_mpi_finalize(event->name))
        arrivals_tell(host, event, true);
    if (!event->arg_count || event->flags & TRACE_CLIPPED)
        return;

    const enum replay_role role = replay_role_of(host->report.replay, event->kind);
    if (role == REPLAY_PEER)
        ends_tell(host, event);
    else if (role == REPLAY_COLLECTIVE)
        arrivals_tell(host, event, false);
}

static void tell_other(struct host *host, const struct trace_event *event)
{
    const struct selection *selection = host->options.replay.selection;
    const enum trace_type type = event->type;

    if (!event->thread || type == TRACE_DROPPED || type == TRACE_PAUSE || type == TRACE_RESUME)
        tell_loss(host, event);
    else if (type == TRACE_PHASE && selection)
        *ELEMENT(host->in_phase, int8_t, event->thread->process->index) =
            selection_holds_phase(selection, event->name) ? 1 : -1;
    else if ((type >= TRACE_FLOW_OUT && type <= TRACE_RECEIVE) ||
             (type == TRACE_MARK && replay_is_amendment(event)))
        ends_tell(host, event);
}

void host_tell(struct host *host, int64_t until_ns)
{
    const struct replay_ahead *ahead = host->ahead;
    uint64_t number = ahead->first;

    if (ahead->end > number && ahead_at(ahead, ahead->end - 1)->time_ns <= until_ns)
        until_ns = INT64_MAX; /* Times outside a selection need not be in order. */
    if (host->post->has_new_addresses)
        ends_retry(host);
    for (; number < ahead->end && ahead_at(ahead, number)->time_ns <= until_ns; number++) {
        const struct trace_event *event = ahead_at(ahead, number);

        __builtin_prefetch(ahead_at(ahead, number + 2 * AHEAD_PREFETCH));
        if (event->type == TRACE_BEGIN)
            tell_begin(host, event);
        else if (event->type != TRACE_END && !(event->flags & TRACE_DISPLACED))
            tell_other(host, event);
    }
    host->window_end = number;
    ends_flush(host);
    arrivals_flush(host);
}

void host_answer(struct host *host)
{
    for (guint i = 0; i < host->letters->len; i++) {
        const struct letter *letter = host->letters->pdata[i];

        (letter->kind == LETTER_ARRIVAL ? arrivals_gather : ends_pair)(host, letter_body(letter));
    }
    g_ptr_array_set_size(host->letters, 0);
    arrivals_answer(host);
    ends_tell_wildcards(host);
}

static int compare_news(const void *left, const void *right)
{
    const struct news *a = left, *b = right;

    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->place, b->place);
}

void host_replay(struct host *host, int64_t loss_ns)
{
    struct replay *replay = host->report.replay;

    if (loss_ns < INT64_MAX)
        host_add_news(host, loss_ns, LETTER_LOSS, 0);
    g_array_sort(host->news, compare_news);
    for (guint i = 0; i < host->news->len; i++) {
        const struct news *news = &g_array_index(host->news, struct news, i);

        replay_catch_up(replay, host->window_end, news->time_ns);
        if (news->kind == LETTER_LOSS)
            replay_doubt_order(replay);
        else
            (news->kind == LETTER_END ? ends_replay : arrivals_replay)(host, news->place);
    }
    g_array_set_size(host->news, 0);
    ends_forget(host);
    arrivals_forget(host);
    replay_catch_up(replay, host->window_end, INT64_MAX);
}
