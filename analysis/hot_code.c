#include "analysis/hot_code.h"

#include <string.h>

#define NOISE_SIGMAS 2
#define SMALLEST_EXCESS 0.01 /* Of the workers' time: a smaller finding is not shown. */

/* report->work has an entry for each thread, region (the name), function as it was compiled (the
 * number) and innermost inlined function (the detail). */

static const struct trace_call *compiled_frame(const struct trace_call *call)
{
    while (call->kind == TRACE_FRAME_INLINED && call->caller)
        call = call->caller;
    return call;
}

bool is_without_symbol(const char *function)
{
    const char *offset = g_strrstr(function, "+0x");

    return offset && offset[3] && !offset[3 + strspn(offset + 3, "0123456789abcdef")];
}

static const struct trace_name *innermost_region(const struct replay_thread *thread)
{
    for (uint32_t depth = thread->depth; depth > 0; depth--) {
        if (thread->stack[depth].role == REPLAY_REGION)
            return thread->stack[depth].name;
    }
    return NULL;
}

static void on_sample(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct report *report = context;
    const struct trace_call *call = trace_call_at(replay_reader(report->replay), event->args[0].u);
    int64_t ns = replay_sample_ns(event->args);

    if (thread->activity != TRACE_WORKING || call->kind == TRACE_FRAME_UNKNOWN)
        return;
    ledger_add(&report->work,
               (struct ledger_key){.name = innermost_region(thread),
                                   .detail = call->function,
                                   .thread = thread,
                                   .number = (uintptr_t)compiled_frame(call)->function},
               event->time_ns, ns);
    *ELEMENT(report->work_by_call, trace_sum, call->index) += ns;
}

static void *start(struct report *report)
{
    replay_add(report->replay, &(struct replay_consumer){.context = report,
                                                         .types = REPLAY_BIT(TRACE_SAMPLE),
                                                         .event = on_sample});
    return NULL;
}

/* One thread against the mean of some others. With no thread, all count together. */
struct contest {
    const struct replay_thread *thread;
    const struct trace_name *region;
    double others;
};

struct score {
    const struct trace_function *function;
    double own_ns, others_ns, variance;
    uint64_t samples;
};

static double lead_of(const struct score *score)
{
    return score->own_ns - score->others_ns;
}

/* Among the compiled functions, or among those that were inlined into `within`. */
static struct score find_winner(struct report *report, const struct contest *contest,
                                const struct trace_function *within)
{
    g_autoptr(GArray) scores = ZEROED_ARRAY(struct score);
    struct score best = {0};
    GHashTableIter entries;
    void *pointer;

    for (g_hash_table_iter_init(&entries, report->work.entries);
         g_hash_table_iter_next(&entries, &pointer, NULL);) {
        const struct ledger_entry *entry = pointer;
        const struct trace_function *compiled = (const void *)(uintptr_t)entry->key.number;
        const struct trace_function *function = within ? entry->key.detail : compiled;
        bool is_own = !contest->thread || entry->key.thread == contest->thread;

        if ((within && compiled != within) ||
            (contest->region && entry->key.name != contest->region))
            continue;

        struct score *score = ELEMENT(scores, struct score, function->index);
        double ns = (double)entry->total_ns / (is_own ? 1 : contest->others);
        score->function = function;
        *(is_own ? &score->own_ns : &score->others_ns) += ns;
        score->variance += ns * ns / (double)entry->count;
        score->samples += is_own ? entry->count : 0;
    }
    for (guint i = 0; i < scores->len; i++) {
        if (lead_of(&g_array_index(scores, struct score, i)) > lead_of(&best))
            best = g_array_index(scores, struct score, i);
    }
    return best;
}

/* Its functions start every program and thread, so as callers they say nothing. */
static bool is_in_libc(const struct trace_function *function)
{
    return strstr(function->object, "/libc.so") != NULL;
}

/* For code without a symbol: the nearest caller that has one, on most of its stacks. */
static void put_named_caller(struct report *report, json_t *figures, const struct score *score)
{
    g_autoptr(GArray) callers = ZEROED_ARRAY(trace_sum);
    const struct trace_function *best = NULL;
    trace_sum best_ns = 0, all_ns = 0;

    for (guint i = 0; i < report->work_by_call->len; i++) {
        const struct trace_call *call = trace_call_at(replay_reader(report->replay), i);
        trace_sum ns = g_array_index(report->work_by_call, trace_sum, i);

        if (!ns || call->function != score->function)
            continue;
        all_ns += ns;
        while (call && is_without_symbol(call->function->name->text))
            call = call->caller;
        if (!call || call->kind > TRACE_FRAME_INLINED ||
            (is_in_libc(call->function) && !is_in_libc(score->function)))
            continue;
        ns = *ELEMENT(callers, trace_sum, call->function->index) += ns;
        if (ns > best_ns) {
            best = call->function;
            best_ns = ns;
        }
    }
    if (best && 2 * best_ns > all_ns)
        put_name(figures, "named_caller", best->name);
}

/* An inlined function is named if it makes up most of the function that it went into. */
static void put_function(struct report *report, json_t *figures, const struct contest *contest,
                         struct score score)
{
    struct score inner = find_winner(report, contest, score.function);

    if (inner.function && inner.function != score.function &&
        2 * lead_of(&inner) > lead_of(&score)) {
        put_name(figures, "inlined_into", score.function->name);
        score = inner;
    }
    put_name(figures, "function", score.function->name);
    put_string(figures, "object", score.function->object);
    put_int(figures, "function_ns", (trace_sum)score.own_ns);
    put_int(figures, "others_function_ns", (trace_sum)score.others_ns);
    put_int(figures, "samples", score.samples);
    if (is_without_symbol(score.function->name->text))
        put_named_caller(report, figures, &score);
}

void hot_code_put_excess(struct report *report, json_t *figures, const struct replay_thread *thread,
                         const struct trace_name *region, double others)
{
    const struct contest contest = {thread, region, others};

    /* This also bounds the number of searches. */
    if (others <= 0 || number_at(figures, "share") < SMALLEST_EXCESS)
        return;

    struct score score = find_winner(report, &contest, NULL);
    if (score.function && lead_of(&score) > NOISE_SIGMAS * sqrt(score.variance))
        put_function(report, figures, &contest, score);
}

static void conclude(void *state, struct report *report)
{
    const struct contest all = {0};
    struct score hottest = find_winner(report, &all, NULL);
    trace_sum work_ns = 0;

    (void)state;
    if (!hottest.function)
        return;
    for (guint i = 0; i < report->work_by_call->len; i++)
        work_ns += g_array_index(report->work_by_call, trace_sum, i);

    json_t *figures = report_finding(report, &(struct finding){.kind = "hot_spot"});
    put_function(report, figures, &all, hottest);
    json_object_set(figures, "name", json_object_get(figures, "function"));
    put_real(figures, "work_share", ratio(number_at(figures, "function_ns"), (double)work_ns));
    report->has_hot_function = true;
}

const struct analysis hot_code_analysis = {start, conclude};
