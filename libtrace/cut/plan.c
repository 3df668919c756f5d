#include "libtrace/cut/plan.h"

#include "libtrace/include/arrays.h"

static GArray *list_at(GPtrArray *lists, guint index, guint item_size)
{
    void **list = pointer_at(lists, index);

    return *list = *list ?: g_array_new(FALSE, FALSE, item_size);
}

static void on_edge(void *context, const struct replay_thread *thread, int64_t ns)
{
    struct plan *plan = context;
    const struct trace_thread *recorded = thread->thread;
    const struct plan_edge edge = {ns, recorded->index, thread->selected};
    GArray *periods = list_at(plan->periods, recorded->index, sizeof(struct trace_extent));

    g_array_append_val(list_at(plan->edges, recorded->process->stream->index, sizeof edge), edge);
    if (edge.enters)
        g_array_append_vals(periods, &(struct trace_extent){ns, INT64_MAX}, 1);
    else
        g_array_index(periods, struct trace_extent, periods->len - 1).end_ns = ns;
}

static void free_list(void *list)
{
    if (list)
        g_array_unref(list);
}

bool plan_make(struct plan *plan, const char *directory, const struct replay_options *options,
               char error[TRACE_ERROR_SIZE])
{
    const struct selection *selection = options->selection;
    struct trace_summary summary;

    *plan = (struct plan){.selection = selection,
                          .replay = replay_open(directory, options, error),
                          .edges = g_ptr_array_new_with_free_func(free_list),
                          .periods = g_ptr_array_new_with_free_func(free_list)};
    if (!plan->replay)
        return false;
    trace_summarize(replay_reader(plan->replay), &summary);

    struct trace_excerpt *excerpt = &plan->excerpt;
    *excerpt = summary.excerpt;
    excerpt->from_ns =
        MAX(excerpt->from_ns,
            selection->last_ns ? summary.end_ns - selection->last_ns : selection->from_ns);
    if (selection->has_to)
        excerpt->to_ns = MIN(excerpt->to_ns, selection->to_ns);
    excerpt->has_gaps |= selection->phases || selection->measured;
    excerpt->lacks_threads |= selection_parts_threads(selection);
    excerpt->lacks_start = trace_lacks_start(&summary);
    excerpt->start_realtime_ns = summary.start_realtime_ns;

    const struct trace_processes *jobs = &selection->processes;
    plan->first_ns = MAX(excerpt->from_ns, jobs->are_wanted ? jobs->first_ns : 0);
    plan->last_ns = MIN(excerpt->to_ns, jobs->are_wanted ? jobs->last_ns : INT64_MAX);
    plan->keeps_all_threads = !excerpt->has_gaps && !excerpt->lacks_threads && !jobs->are_wanted;
    return true;
}

bool plan_find_edges(struct plan *plan)
{
    if (plan->keeps_all_threads)
        return true;
    replay_watch_edges(plan->replay, on_edge, plan);
    return replay_run(plan->replay) == REPLAY_DONE;
}

void plan_free(struct plan *plan)
{
    replay_close(plan->replay);
    g_ptr_array_unref(plan->edges);
    g_ptr_array_unref(plan->periods);
}

static bool any_overlaps(const GArray *periods, struct trace_extent extent)
{
    const struct trace_extent *items = (void *)periods->data;
    guint low = 0;

    for (guint high = periods->len; low < high;) {
        const guint middle = low + (high - low) / 2;

        if (items[middle].end_ns < extent.start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < periods->len && items[low].start_ns <= extent.end_ns;
}

bool plan_holds_extent(const struct plan *plan, const struct trace_thread *thread,
                       struct trace_extent extent)
{
    const GArray *periods = *pointer_at(plan->periods, thread->index);

    if ((plan->excerpt.from_ns > 0 && extent.end_ns < plan->excerpt.from_ns) ||
        extent.start_ns > plan->excerpt.to_ns)
        return false;
    if (plan->excerpt.has_gaps)
        return periods && any_overlaps(periods, extent);
    /* A thread that lived only outside the window has no periods. */
    return plan->keeps_all_threads || periods ||
           (selection_holds_thread(plan->selection, thread) &&
            selection_holds_process(plan->selection, thread->process));
}
