/* A replay from opening to closing. private.h names its other parts. */
#include "libtrace/replay/private.h"

enum { EVENTS_BETWEEN_CHECKS = 1 << 16 };

void replay_settle_thread(struct replay *replay, struct replay_thread *thread)
{
    if (!thread->exited)
        advance((struct thread *)thread, replay->now_ns);
}

void replay_settle(struct replay *replay)
{
    const struct selection *selection = replay->options.selection;
    struct trace_summary summary;

    trace_summarize(replay->reader, &summary);

    int64_t reached_ns = MIN(summary.position_ns, summary.end_ns);
    if (selection->has_to)
        reached_ns =
            replay->options.continued ? selection->to_ns + 1 : MIN(reached_ns, selection->to_ns);
    replay->now_ns = MAX(replay->now_ns, reached_ns);
    if (!replay->in_window && replay->now_ns >= replay->from_ns)
        edges_open_window(replay);
    for (GList *link = replay->living.head; link; link = link->next)
        advance(link->data, replay->now_ns);
}

static void finish(struct replay *replay)
{
    replay_settle(replay);
    supplied_catch_up(replay, INT64_MAX);
    for (uint32_t i = 0; i < replay->thread_count; i++) {
        struct thread *thread = replay->threads[i];

        while (thread && thread->shown_tracks.head)
            tracks_hide(replay, thread->shown_tracks.head->data);
    }
    for (GList *link = replay->living.head; link; link = link->next) {
        if (((struct thread *)link->data)->public.selected)
            edges_stop(replay, link->data);
    }
}

double replay_fraction_at(const struct replay *replay, const struct trace_summary *summary,
                          int64_t ns)
{
    const struct selection *selection = replay->options.selection;
    int64_t first_ns = MAX(summary->first_ns, selection->measured ? 0 : replay->from_ns);
    int64_t last_ns = selection->has_to ? MIN(selection->to_ns, summary->end_ns) : summary->end_ns;

    return (double)(ns - first_ns) / (double)MAX(last_ns - first_ns, 1);
}

static void tell_progress(struct replay *replay)
{
    struct trace_summary summary;

    trace_summarize(replay->reader, &summary);
    replay->options.on_progress(replay->options.context,
                                replay_fraction_at(replay, &summary, replay->now_ns));
}

enum replay_status replay_step(struct replay *replay, uint64_t limit)
{
    while (limit > 0 && !replay->done) {
        /* Relaxed: the flag carries no data. */
        if (replay->options.cancel &&
            atomic_load_explicit(replay->options.cancel, memory_order_relaxed))
            return REPLAY_CANCELLED;
        if (replay->options.on_progress)
            tell_progress(replay);

        uint64_t batch = MIN(limit, EVENTS_BETWEEN_CHECKS);
        limit -= batch;
        if (events_take(replay, batch))
            continue;
        if (replay->options.follow && !trace_finished(replay->reader))
            return REPLAY_CAUGHT_UP;
        if (replay->has_left_open)
            replay_settle(replay);
        else
            finish(replay);
        replay->done = true;
    }
    return replay->done ? REPLAY_DONE : REPLAY_MORE;
}

enum replay_status replay_run(struct replay *replay)
{
    return replay_step(replay, UINT64_MAX);
}

static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    struct replay *replay = context;

    if (problem != TRACE_UNFINISHED && replay->options.subset.whole) {
        ahead_note_damage(replay);
    } else if (problem != TRACE_UNFINISHED) {
        replay->matcher.incomplete = true;
        replay->damaged_ns = replay->now_ns;
    }
    if (replay->options.on_problem)
        replay->options.on_problem(replay->options.context, problem, message);
}

/* A cut reads as its source did with the same window. */
static void keep_to_excerpt(struct replay *replay, const struct trace_excerpt *excerpt)
{
    const struct selection *selection = replay->options.selection;

    replay->excerpt = *excerpt;
    replay->from_ns = MAX(replay->from_ns, excerpt->from_ns);
    replay->gated |= excerpt->has_gaps || excerpt->lacks_threads;
    if (excerpt->to_ns == INT64_MAX || (selection->has_to && selection->to_ns < excerpt->to_ns))
        return;
    replay->narrowed = *selection;
    replay->narrowed.to_ns = excerpt->to_ns;
    replay->narrowed.has_to = true;
    replay->options.selection = &replay->narrowed;
    replay->options.continued = false;
}

struct replay *replay_open(const char *directory, const struct replay_options *options,
                           char error[TRACE_ERROR_SIZE])
{
    static const struct selection everything;
    struct replay *replay = g_new0(struct replay, 1);

    if (options)
        replay->options = *options;
    if (!replay->options.selection)
        replay->options.selection = &everything;
    replay->roles = g_array_new(false, true, sizeof(uint8_t));
    threads_init(replay);
    audiences_init(replay);
    replay->totals.first_ns = INT64_MAX;
    matcher_init(&replay->matcher);

    /* Measurement intervals are counted from the start, so they rule out seeking. */
    const struct selection *selection = replay->options.selection;
    struct trace_options reading = {
        .from_ns = selection->measured ? 0 : selection->from_ns,
        .last_ns = selection->measured ? 0 : selection->last_ns,
        .to_ns = selection->to_ns,
        .has_to = selection->has_to,
        .follow = replay->options.follow,
        .with_cpu = replay->options.with_cpu,
        .hosts = replay->options.hosts,
        .subset = replay->options.subset,
        .processes = selection->processes,
        .name_owners = replay->options.name_owners,
        .on_problem = on_problem,
        .context = replay,
    };
    supplied_plan(&replay->options, &reading);
    if (selection_is_resolved(selection))
        replay->reader = trace_open(directory, &reading, error);
    else
        trace_fail(error, "this reader cannot select by job or by the wall clock");
    if (!replay->reader) {
        replay_close(replay);
        return NULL;
    }

    struct trace_summary summary;
    trace_summarize(replay->reader, &summary);
    replay->from_ns = selection->last_ns ? summary.end_ns - selection->last_ns : selection->from_ns;
    replay->in_window = !selection->measured;
    replay->gated = selection->measured || selection->phases || selection->threads ||
                    selection->ranks.count > 0 || selection->tids.count > 0 ||
                    selection->pids.count > 0;
    replay->matcher.incomplete |= reading.from_ns || reading.last_ns || trace_lacks_start(&summary);
    keep_to_excerpt(replay, &summary.excerpt);
    supplied_start(replay);
    return replay;
}

void replay_close(struct replay *replay)
{
    if (!replay)
        return;
    threads_clear(replay);
    supplied_clear(replay);
    ahead_clear(&replay->ahead);
    g_clear_pointer(&replay->selected_periods, g_array_unref);
    if (replay->reader)
        trace_close(replay->reader);
    matcher_clear(&replay->matcher);
    idle_loops_clear(&replay->idle_loops);
    g_array_unref(replay->roles);
    g_free(replay);
}

void replay_watch_edges(struct replay *replay, replay_edge *on_edge, void *context)
{
    replay->on_edge = on_edge;
    replay->edge_context = context;
}

bool replay_lacks_threads(const struct replay *replay)
{
    return replay->excerpt.lacks_threads || selection_parts_threads(replay->options.selection);
}

uint64_t replay_serial(const struct replay *replay)
{
    return replay->matcher.serial;
}

GArray *replay_backlog(const struct replay *replay)
{
    return matcher_backlog(&replay->matcher, replay->now_ns);
}

void replay_seed_backlog(struct replay *replay, const struct replay_backlog *backlog, size_t count)
{
    for (size_t i = 0; i < count; i++)
        matcher_seed(&replay->matcher, &backlog[i], replay->from_ns);
}

struct trace_reader *replay_reader(const struct replay *replay)
{
    return replay->reader;
}

void replay_count(const struct replay *replay, struct replay_totals *totals)
{
    *totals = replay->totals;
    totals->unmatched_sends = replay->matcher.unmatched_sends;
    totals->unmatched_receives = replay->matcher.unmatched_receives;
    totals->unmatched_flows = replay->matcher.unmatched_flows;
    if (replay->selected_threads > 0) {
        totals->last_ns = replay->now_ns;
        totals->selected_ns += replay->now_ns - replay->selected_since_ns;
    }
    totals->first_ns = MIN(totals->first_ns, totals->last_ns);
}

const char *replay_activity_name(enum trace_activity activity)
{
    static const char *const names[TRACE_ACTIVITY_COUNT] = {
        [TRACE_UNCLASSIFIED] = "unrecorded",
        [TRACE_WORKING] = "working",
        [TRACE_IDLE] = "idle",
        [TRACE_WAITING] = "waiting",
        [TRACE_RUNTIME] = "runtime",
        [TRACE_COMMUNICATING] = "communicating",
        [TRACE_IO] = "io",
    };

    return names[activity];
}
