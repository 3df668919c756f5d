#include "analysis/history.h"

#include <math.h>
#include <string.h>

#include "analysis/account.h"
#include "analysis/system_code.h"

enum { MAX_SLICES = 48 };
#define MOSTLY 0.75 /* A slice counts for a period that has this much of it. */

static const struct trace_function *caller_of(const struct trace_call *call)
{
    return call->caller ? call->caller->function : NULL;
}

static bool are_alike(const struct trace_call *a, const struct trace_call *b)
{
    return a->function == b->function && caller_of(a) == caller_of(b);
}

static void add_function(struct history_slice *slice, struct history_function added)
{
    struct history_function *least = slice->functions;

    for (struct history_function *at = least; at < slice->functions + HISTORY_FUNCTIONS; at++) {
        if (at->call && are_alike(at->call, added.call)) {
            at->ns += added.ns;
            return;
        }
        least = at->ns < least->ns ? at : least;
    }
    if (least->ns <= added.ns)
        *least = added;
}

const struct trace_call *history_add_sample(struct history *history, const struct trace_call *call,
                                            int64_t ns)
{
    const struct trace_call *own = call;

    while (own->caller && is_of_system(own->function))
        own = own->caller;
    if (!is_of_system(own->function) && own->kind <= TRACE_FRAME_INLINED)
        call = own;
    while (call->kind == TRACE_FRAME_INLINED && call->caller &&
           g_str_has_prefix(call->file, "/usr/"))
        call = call->caller;
    history->open.sums[HISTORY_SAMPLED] += (double)ns;
    add_function(&history->open, (struct history_function){call, (double)ns});
    return call;
}

static void read_totals(const struct replay_thread *thread, double totals[HISTORY_CALLS])
{
    struct account account = account_as_seen(thread);

    totals[HISTORY_WORK] = (double)account.ns[TRACE_WORKING];
    totals[HISTORY_ASLEEP] =
        (double)account.ns[TRACE_IO] + (double)account.unmarked_wait_ns - (double)account.waking_ns;
    totals[HISTORY_PREEMPTED] =
        thread->is_sampled ? (double)replay_cpu_use(thread).preempted_ns : 0;
}

static struct history_slice open_slice(const struct history *history,
                                       const struct replay_thread *thread)
{
    struct history_slice slice = history->open;

    read_totals(thread, slice.sums);
    for (int sum = 0; sum < HISTORY_CALLS; sum++)
        slice.sums[sum] -= history->totals[sum];
    slice.period.to_ns = thread->now_ns;
    slice.phase = thread->process->phase;
    return slice;
}

static void merge_two(GArray *closed)
{
    struct history_slice *all = (struct history_slice *)(void *)closed->data;
    double first_ns = (double)all[0].period.from_ns;
    double last_ns = (double)all[closed->len - 1].period.to_ns, least = INFINITY;
    guint best = 0;

    for (guint i = 0; i + 1 < closed->len; i++) {
        double from_ns = (double)all[i].period.from_ns, to_ns = (double)all[i + 1].period.to_ns;
        double cost =
            (to_ns - from_ns) / (MIN(from_ns - first_ns, last_ns - to_ns) + 8.0 * HISTORY_SLICE_NS);

        best = cost < least ? i : best;
        least = MIN(least, cost);
    }

    struct history_slice *slice = &all[best], *next = slice + 1;
    slice->period.to_ns = next->period.to_ns;
    slice->slept_ns += next->slept_ns;
    for (int sum = 0; sum < HISTORY_SUMS; sum++)
        slice->sums[sum] += next->sums[sum];
    for (int span = 0; span < HISTORY_SPANS; span++)
        slice->span_ns[span] += next->span_ns[span];
    for (int i = 0; i < HISTORY_FUNCTIONS && next->functions[i].call; i++)
        add_function(slice, next->functions[i]);
    g_array_remove_index(closed, best + 1);
}

void history_close_slice(struct history *history, const struct replay_thread *thread)
{
    struct history_slice slice = open_slice(history, thread);

    if (!history->closed)
        history->closed = g_array_new(false, false, sizeof(struct history_slice));
    if (history->closed->len == MAX_SLICES)
        merge_two(history->closed);
    g_array_append_val(history->closed, slice);
    for (int sum = 0; sum < HISTORY_CALLS; sum++)
        history->totals[sum] += slice.sums[sum];
    history->open = (struct history_slice){.period.from_ns = thread->now_ns};
}

void history_clear(struct history *history)
{
    g_clear_pointer(&history->closed, g_array_unref);
}

void history_carry(struct partial *partial, struct history *history)
{
    partial_array(partial, &history->closed, sizeof(struct history_slice));
    for (guint i = 0, count = history->closed ? history->closed->len : 0; i <= count; i++) {
        struct history_slice *slice =
            i < count ? &g_array_index(history->closed, struct history_slice, i) : &history->open;

        PARTIAL_MEND(partial, slice->phase);
        for (int at = 0; at < HISTORY_FUNCTIONS; at++)
            PARTIAL_MEND(partial, slice->functions[at].call);
    }
}

void history_forget_span(struct history *history, unsigned span)
{
    history->open.span_ns[span] = 0;
    for (guint i = 0; history->closed && i < history->closed->len; i++)
        g_array_index(history->closed, struct history_slice, i).span_ns[span] = 0;
}

static void add_slice(struct history_total *total, const struct history_slice *slice,
                      struct period period, const struct series *series)
{
    struct period own = slice->period;
    double ns = (double)(own.to_ns - own.from_ns);

    if (ns <= 0 ||
        (double)(MIN(own.to_ns, period.to_ns) - MAX(own.from_ns, period.from_ns)) < MOSTLY * ns)
        return;
    total->ns += ns;
    total->phase = slice->phase;
    total->sums[HISTORY_ASLEEP] += slice->slept_ns;
    if (series)
        total->steps +=
            (series_number_at(series, own.to_ns) - series_number_at(series, own.from_ns)) /
            series_cycle(series);
    for (int sum = 0; sum < HISTORY_SUMS; sum++)
        total->sums[sum] += slice->sums[sum];
    for (int span = 0; span < HISTORY_SPANS; span++)
        total->span_ns[span] += slice->span_ns[span];
    for (int i = 0; i < HISTORY_FUNCTIONS && slice->functions[i].call; i++)
        g_array_append_val(total->functions, slice->functions[i]);
}

struct history_total history_total(const struct history *history,
                                   const struct replay_thread *thread, struct period period,
                                   const struct series *series)
{
    struct history_total total = {.functions =
                                      g_array_new(false, false, sizeof(struct history_function))};
    struct history_slice newest = open_slice(history, thread);

    for (guint i = 0; history->closed && i < history->closed->len; i++)
        add_slice(&total, &g_array_index(history->closed, struct history_slice, i), period, series);
    add_slice(&total, &newest, period, series);
    return total;
}

double history_function_ns(const struct history_total *total, const struct trace_function *function,
                           const struct trace_call *call)
{
    double ns = 0;

    for (guint i = 0; i < total->functions->len; i++) {
        const struct history_function *entry =
            &g_array_index(total->functions, struct history_function, i);

        if (entry->call->function == function && (!call || are_alike(entry->call, call)))
            ns += entry->ns;
    }
    return ns;
}
