/* What the workers did in each phase, and what the runtime's overhead there consists of. */
#include "analysis/analysis.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/gpu.h"

struct phase {
    const struct trace_name *name; /* NULL before the first. */
    int64_t first_ns;
    trace_sum ns[ACCOUNT_PARTS];
};

struct phases {
    struct report *report;
    GArray *phases;    /* In order of appearance; 0 is the time before the first. */
    GArray *positions; /* In `phases`, by name. */
    GArray *charged;   /* By thread: the struct account that some phase has already. */
};

static struct phase *phase_of(struct phases *phases, const struct trace_name *name, int64_t now_ns)
{
    guint *position = name ? ELEMENT(phases->positions, guint, name->index) : NULL;

    if (position && !*position) {
        *position = phases->phases->len;
        *ELEMENT(phases->phases, struct phase, *position) =
            (struct phase){.name = name, .first_ns = now_ns};
    }
    return &g_array_index(phases->phases, struct phase, position ? *position : 0);
}

static void charge(struct phases *phases, struct replay_thread *thread)
{
    struct account now = account_as_seen(thread);
    struct account *charged = ELEMENT(phases->charged, struct account, thread->thread->index);
    struct phase *phase = phase_of(phases, thread->process->phase, thread->now_ns);

    if (gpu_is_recorder(thread->thread))
        return;
    /* Later counts of the kernel can take back a little of what an earlier phase was given. */
    for (int part = TRACE_WORKING; part < ACCOUNT_PARTS; part++) {
        phase->ns[part] += MAX(now.ns[part] - charged->ns[part], 0);
        charged->ns[part] = MAX(now.ns[part], charged->ns[part]);
    }
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct phases *phases = context;

    if (event->type == TRACE_THREAD_EXIT) {
        charge(phases, thread);
        return;
    }
    for (GList *link = thread->process->threads.head; link; link = link->next) {
        replay_settle_thread(phases->report->replay, link->data);
        charge(phases, link->data);
    }
    phase_of(phases, event->name, event->time_ns);
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct phases *phases = context;

    if (!is_only_touched(thread, span))
        ledger_add(&phases->report->scheduler,
                   (struct ledger_key){
                       .name = span->name, .detail = thread->process->phase, .number = TRACE_BEGIN},
                   span->entered_ns, span->self_ns);
}

static void *start(struct report *report)
{
    struct phases *phases = REPORT_NEW(report, struct phases);

    *phases = (struct phases){report, g_array_set_size(REPORT_ARRAY(report, struct phase, NULL), 1),
                              REPORT_ARRAY(report, guint, NULL),
                              REPORT_ARRAY(report, struct account, NULL)};
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = phases,
                                   .types = REPLAY_BIT(TRACE_PHASE) | REPLAY_BIT(TRACE_THREAD_EXIT),
                                   .event = on_event,
                                   .everywhere = true,
                               });
    replay_add(report->replay, &(struct replay_consumer){.context = phases,
                                                         .roles = REPLAY_ALL,
                                                         .activities = REPLAY_BIT(TRACE_RUNTIME),
                                                         .leave = on_leave});
    return phases;
}

static trace_sum total_of(const struct phase *phase)
{
    trace_sum sum = 0;

    for (int part = TRACE_WORKING; part < ACCOUNT_PARTS; part++)
        sum += phase->ns[part];
    return sum;
}

static void write_scheduler(struct phases *phases, struct report *report)
{
    g_autoptr(GPtrArray) ranking =
        report_ranking(report, &report->scheduler, REPORT_MAX_ROWS, "scheduler");
    json_t *list = report_list(report, "scheduler");

    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        const struct phase *phase = phase_of(phases, entry->key.detail, 0);
        json_t *row = report_row(list);

        put_name(row, "phase", phase->name);
        put_name(row, "name", entry->key.name);
        put_string(row, "kind", entry->key.number == TRACE_STATE ? "state" : "span");
        put_entry(row, "total_ns", entry);
        put_real(row, "share", ratio((double)entry->total_ns, (double)total_of(phase)));
    }
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct phase *)left)->first_ns, ((const struct phase *)right)->first_ns);
}

static void conclude(void *state, struct report *report)
{
    struct phases *phases = state;
    g_autoptr(GPtrArray) threads = report_threads(report);
    g_autoptr(GArray) by_start = ZEROED_ARRAY(struct phase);
    json_t *list = report_list(report, "phases");

    for (guint i = 0; i < threads->len; i++)
        charge(phases, threads->pdata[i]);
    g_array_append_vals(by_start, phases->phases->data, phases->phases->len);
    g_array_sort(by_start, compare_starts);
    for (guint i = 0; by_start->len > 1 && i < by_start->len; i++) {
        const struct phase *phase = &g_array_index(by_start, struct phase, i);

        if (total_of(phase) == 0)
            continue;

        json_t *row = report_row(list);
        put_name(row, "name", phase->name);
        put_int(row, "from_ns", MAX(phase->first_ns, report->totals.first_ns));
        put_activities(row, phase->ns);
        put_real(row, "overhead", ratio((double)phase->ns[TRACE_RUNTIME], (double)total_of(phase)));
    }
    write_scheduler(phases, report);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct phases *phases = state;

    partial_by_thread(partial, phases->charged);
    merge_ledger(partial, &report->scheduler);
    for (guint i = 0, count = partial_number(partial, phases->phases->len); i < count; i++) {
        struct phase part =
            g_array_index(phases->phases, struct phase, partial->is_merging ? 0 : i);

        PARTIAL_COPY(partial, part);
        if (!partial->is_merging)
            continue;

        struct phase *sum = phase_of(phases, partial_equal(partial, part.name), part.first_ns);
        sum->first_ns = MIN(sum->first_ns, part.first_ns);
        for (int at = 0; at < ACCOUNT_PARTS; at++)
            sum->ns[at] += part.ns[at];
    }
}

const struct analysis phases_analysis = {start, conclude, merge};
