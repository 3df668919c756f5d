/* Total and self times simply add up. A span that crosses a seam is put together again from its
 * fragments, so that counts and percentiles are those of a single pass. */
#include "analysis/slices.h"

#include "analysis/profile.h"
#include "libtrace/include/name_owners.h"

enum {
    DEFAULT_MAX_JOBS = 8,
    SLICES_PER_JOB = 8,    /* Events are seldom spread evenly over time. */
    SLICE_BYTES = 8 << 20, /* Less is not worth a seek. */
    MAX_FRAGMENTS = 1 << 18,
    POLL_US = 100000,
};

struct sum {
    struct trace_name name;
    struct spread spread;
    trace_sum self_ns;
};

struct fragment {
    struct record record; /* Its ids say on which stack it lies, and how deep. */
    struct sum *sum;
    int64_t ns;
    bool has_begin, has_end; /* Recorded ones, within the slice. */
    bool cut;
};

struct slice {
    struct slices *all;
    struct selection selection;
    GArray *fragments;
    bool is_last;
};

struct slices {
    const char *directory;
    struct report *report;
    struct selection whole;
    struct name_owners *name_owners;
    GAsyncQueue *finished;
    GMutex lock; /* Guards all that follows, and the report. */
    GHashTable *sums;
    GHashTable *problems; /* Neighbours meet the same damage. */
    struct trace_summary *summary;
    char *error;
    bool failed;
};

static struct sum *sum_of(struct slices *all, const struct trace_name *name)
{
    struct sum *sum = g_hash_table_lookup(all->sums, name->text);

    if (!sum) {
        sum = g_new0(struct sum, 1);
        sum->name.text = g_strdup(name->text);
        g_hash_table_insert(all->sums, (void *)sum->name.text, sum);
    }
    sum->name.activity = name->activity ? name->activity : sum->name.activity;
    return sum;
}

static void free_sum(void *pointer)
{
    struct sum *sum = pointer;

    g_free((void *)sum->name.text);
    histogram_clear(&sum->spread.durations);
    g_free(sum);
}

static bool on_cut(void *context, const struct replay_thread *thread,
                   const struct replay_span *span, int64_t duration_ns)
{
    struct slice *slice = context;
    const struct trace_process *process = thread->thread->process;
    uint64_t depth = span->role == REPLAY_TASK ? 0 : span->depth + 1;
    uint64_t place = (uint64_t)process->stream->index << 32 | depth << 1 | (span->track != 0);
    struct fragment fragment = {
        /* Not their `id`, which is the sampler's in a slice where that saw them first. */
        .record.ids = {span->track ? span->track : (uint32_t)thread->thread->tid,
                       process->birth + place * 0x9e3779b97f4a7c15},
        .ns = duration_ns,
        .has_begin = !(span->begin_flags & TRACE_CLIPPED),
        .has_end = !(span->end_flags & TRACE_CLIPPED),
        .cut = span->flags & TRACE_TRUNCATED,
    };

    if (slice->fragments->len == MAX_FRAGMENTS)
        return false;
    g_mutex_lock(&slice->all->lock);
    fragment.sum = sum_of(slice->all, span->name);
    g_mutex_unlock(&slice->all->lock);
    g_array_append_val(slice->fragments, fragment);
    return true;
}

static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    struct slices *all = context;
    const struct replay_options *options = &all->report->options->replay;

    g_mutex_lock(&all->lock);
    if (g_hash_table_add(all->problems, g_strdup(message))) {
        all->summary->damaged_places += problem == TRACE_DAMAGE;
        if (options->on_problem)
            options->on_problem(options->context, problem, message);
    }
    g_mutex_unlock(&all->lock);
}

/* A slice opens the trace late, and keep_size may have taken its start by then. */
static bool starts_too_late(const struct slices *all, const struct slice *slice,
                            const struct trace_summary *own)
{
    return own->whole_ns > MAX(slice->selection.from_ns, all->summary->whole_ns);
}

static void add_slice(struct slices *all, const struct slice *slice, struct report *own,
                      const GArray *spreads)
{
    struct replay_totals *totals = &all->report->totals;
    struct trace_summary summary;

    for (const struct cell *cell = NULL; (cell = cells_next(&own->spans, cell));) {
        const struct spread *spread = &g_array_index(spreads, struct spread, cell_name_index(cell));
        struct sum *sum = sum_of(all, name_of_cell(own, cell));

        sum->self_ns += cell->self;
        sum->spread.total_ns += spread->total_ns;
        sum->spread.cut += spread->cut;
        histogram_merge(&sum->spread.durations, &spread->durations);
    }
    replay_count(own->replay, &own->totals);
    if (own->totals.selected_ns > 0) {
        totals->first_ns = totals->selected_ns ? MIN(totals->first_ns, own->totals.first_ns)
                                               : own->totals.first_ns;
        totals->last_ns = MAX(totals->last_ns, own->totals.last_ns);
    }
    totals->selected_ns += own->totals.selected_ns;
    totals->events += own->totals.events;
    totals->samples += own->totals.samples;
    totals->dropped += own->totals.dropped;
    trace_summarize(replay_reader(own->replay), &summary);
    all->summary->events += summary.events;
    all->summary->missed_places += summary.missed_places + starts_too_late(all, slice, &summary);
    if (all->summary->start_realtime_ns &&
        summary.start_realtime_ns != all->summary->start_realtime_ns) {
        trace_fail(all->error, "%s was replaced, or its hosts aligned anew, while it was read",
                   all->directory);
        all->failed = true;
    }
    all->summary->truncated_spans += summary.truncated_spans;
}

static void replay_slice(void *task, void *context)
{
    struct slice *slice = task;
    struct slices *all = context;
    struct report_options options = {.replay = {.selection = &slice->selection,
                                                .cancel = all->report->options->replay.cancel,
                                                .on_problem = on_problem,
                                                .context = all,
                                                .without_matching = true,
                                                .whole = &all->whole,
                                                .name_owners = all->name_owners,
                                                .continued = !slice->is_last}};
    char error[TRACE_ERROR_SIZE] = "cancelled";
    struct report own;
    void *profile =
        report_open(&own, all->directory, &options, error) ? profile_analysis.start(&own) : NULL;

    if (profile && slice->fragments)
        profile_on_cut(profile, on_cut, slice);

    bool done = profile && replay_run(own.replay) == REPLAY_DONE;
    g_mutex_lock(&all->lock);
    if (done)
        add_slice(all, slice, &own, profile_sum(profile, &own));
    else
        trace_fail(all->error, "%s", error);
    all->failed |= !done;
    g_mutex_unlock(&all->lock);

    report_close(&own);
    g_async_queue_push(all->finished, slice);
}

static void count_whole(void *pointer)
{
    struct fragment *whole = pointer;
    bool clipped = !whole->has_begin || !whole->has_end;

    if (whole->ns > 0 || !clipped) {
        whole->sum->spread.cut += whole->cut || clipped;
        histogram_add(&whole->sum->spread.durations, whole->ns);
    }
    g_free(whole);
}

static void join_fragments(const struct slice *slices, guint count)
{
    struct records open;

    records_init(&open, sizeof(struct fragment), count_whole);
    for (const struct slice *slice = slices; slice < slices + count; slice++) {
        for (guint i = 0; slice->fragments && i < slice->fragments->len; i++) {
            const struct fragment *next = &g_array_index(slice->fragments, struct fragment, i);
            const uint64_t *ids = next->record.ids;
            struct fragment *whole = records_get(&open, ids[0], ids[1]);

            if (whole->sum && (next->has_begin || whole->sum != next->sum)) {
                records_remove(&open, &whole->record);
                whole = records_get(&open, ids[0], ids[1]);
            }
            whole->sum = next->sum;
            whole->ns += next->ns;
            whole->has_begin |= next->has_begin;
            whole->has_end = next->has_end;
            whole->cut |= next->cut;
            if (whole->has_end)
                records_remove(&open, &whole->record);
        }
    }
    records_clear(&open);
}

static struct slice *cut_slices(struct slices *all, guint jobs, guint *count)
{
    const struct report_options *options = all->report->options;
    const struct trace_summary *summary = all->summary;
    struct selection whole =
        options->replay.selection ? *options->replay.selection : (struct selection){0};

    if (whole.last_ns)
        whole.from_ns = MAX(summary->end_ns - whole.last_ns, 0);
    whole.last_ns = 0;
    all->whole = whole;

    int64_t from_ns = MAX(whole.from_ns, summary->first_ns);
    int64_t ns = (whole.has_to ? MIN(whole.to_ns, summary->end_ns) : summary->end_ns) - from_ns;
    double bytes =
        (double)summary->bytes * ratio((double)ns, (double)(summary->end_ns - summary->first_ns));
    *count = (guint)CLAMP(bytes / SLICE_BYTES, MAX(options->jobs, 1), jobs * SLICES_PER_JOB);
    if (jobs == 1 || ns < *count || whole.measured || whole.phases)
        *count = 1;

    struct slice *slices = g_new0(struct slice, *count);
    for (guint i = 0; i < *count; i++) {
        slices[i] = (struct slice){all, whole, *count > 1 ? ZEROED_ARRAY(struct fragment) : NULL,
                                   i + 1 == *count};
        if (i > 0)
            slices[i].selection.from_ns = from_ns + ns / *count * i;
        if (!slices[i].is_last) {
            slices[i].selection.to_ns = from_ns + ns / *count * (i + 1) - 1;
            slices[i].selection.has_to = true;
        }
    }
    return slices;
}

static void replay_all(struct slices *all, struct slice *slices, guint count, guint jobs)
{
    GThreadPool *pool = g_thread_pool_new(replay_slice, all, (int)jobs, false, NULL);
    const struct replay_options *options = &all->report->options->replay;

    for (guint i = 0; i < count; i++)
        g_thread_pool_push(pool, &slices[i], NULL);
    for (guint finished = 0; finished < count;) {
        finished += g_async_queue_timeout_pop(all->finished, POLL_US) != NULL;
        if (options->on_progress)
            options->on_progress(options->context, (double)finished / count);
    }
    g_thread_pool_free(pool, false, true);
}

/* Returns the number of slices. */
static guint add_up(struct slices *all, guint jobs)
{
    guint count;
    struct slice *slices = cut_slices(all, jobs, &count);

    replay_all(all, slices, count, jobs);
    join_fragments(slices, count);
    for (guint i = 0; i < count; i++)
        g_clear_pointer(&slices[i].fragments, g_array_unref);
    g_free(slices);
    return count;
}

static void write_spans(const struct slices *all)
{
    json_t *list = report_list(all->report, "spans");
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(all->sums), (GCompareFunc)g_strcmp0);

    for (GList *link = names; link; link = link->next) {
        const struct sum *sum = g_hash_table_lookup(all->sums, link->data);

        if (sum->spread.durations.count > 0 || sum->spread.total_ns > 0)
            profile_add_row(list, &sum->name, &sum->spread, sum->self_ns);
    }
    report_sort(list, "self_ns");
}

bool slices_profile(const char *directory, struct report *report, struct trace_summary *summary,
                    char error[TRACE_ERROR_SIZE])
{
    guint jobs = report->options->jobs ? report->options->jobs
                                       : MIN(g_get_num_processors(), DEFAULT_MAX_JOBS);
    struct slices all = {
        .directory = directory,
        .report = report,
        .name_owners = name_owners_new(),
        .finished = g_async_queue_new(),
        .sums = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_sum),
        .problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .summary = summary,
        .error = error,
    };
    const struct trace_summary unread = *summary;

    summary->damaged_places = 0;
    g_mutex_init(&all.lock);
    /* Damage ends the spans that are open, yet a later slice would find them again in the key chunk
     * at which it starts. So a damaged trace is read once more, in one piece. */
    if (add_up(&all, jobs) > 1 && summary->damaged_places && !all.failed) {
        summary->events = unread.events;
        summary->truncated_spans = unread.truncated_spans;
        summary->missed_places = unread.missed_places;
        report->totals = (struct replay_totals){0};
        g_hash_table_remove_all(all.sums);
        add_up(&all, 1);
    }
    write_spans(&all);

    g_mutex_clear(&all.lock);
    name_owners_free(all.name_owners);
    g_hash_table_unref(all.problems);
    g_hash_table_unref(all.sums);
    g_async_queue_unref(all.finished);
    return !all.failed;
}
