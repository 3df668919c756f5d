/*
 * Events with supplied times belong to the time at which they happened, which is seldom that of
 * their recording. So the replay remembers when the selection held, and shows the parts that lie
 * there.
 */
#include "libtrace/replay/private.h"

struct deferred {
    struct trace_event event;
    union trace_arg args[TRACE_MAX_FIELDS];
    GStringChunk *texts;
};

void supplied_note_period(GArray **periods, bool starts, int64_t now_ns)
{
    if (!*periods)
        *periods = g_array_new(FALSE, FALSE, sizeof(struct trace_extent));

    struct trace_extent *last =
        (*periods)->len ? &g_array_index(*periods, struct trace_extent, (*periods)->len - 1) : NULL;
    bool is_open = last && last->end_ns == INT64_MAX;
    if (starts && !is_open)
        g_array_append_vals(*periods, &(struct trace_extent){now_ns, INT64_MAX}, 1);
    else if (!starts && is_open)
        last->end_ns = now_ns;
}

/* The position of the first period that does not end before `ns`. */
static guint first_reaching(const GArray *periods, int64_t ns)
{
    guint low = 0, high = periods->len;

    while (low < high) {
        guint middle = low + (high - low) / 2;

        if (g_array_index(periods, struct trace_extent, middle).end_ns < ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct trace_extent overlap(struct trace_extent a, struct trace_extent b)
{
    return (struct trace_extent){MAX(a.start_ns, b.start_ns), MIN(a.end_ns, b.end_ns)};
}

static void tell(struct replay *replay, struct trace_event *event, struct trace_extent part)
{
    uint32_t index = event->thread->index;
    struct thread *thread = index < replay->thread_count ? replay->threads[index] : NULL;

    if (thread && thread->public.selected && event->time_ns == thread->public.now_ns &&
        !(event->flags & TRACE_DISPLACED)) {
        tell_event(&replay->of_selected, thread, event);
        return;
    }

    /* Its thread is out of the selection by now, or not yet in it, and must stay so. */
    const struct trace_extent window = replay->supplied.window;
    int64_t seen_ns = CLAMP(MAX(event->time_ns, replay->now_ns), window.start_ns, window.end_ns);
    struct replay_span outside = {0};
    struct thread absent = {.public = {.stack = &outside,
                                       .now_ns = MAX(MIN(part.start_ns, seen_ns), 0),
                                       .thread = event->thread,
                                       .exited = true}};

    if (!replay->options.as_recorded)
        event->time_ns = MAX(MIN(part.end_ns, seen_ns), 0);
    tell_event(&replay->of_selected, &absent, event);
}

/* Returns whether anything is left of it. An interval that only touches an edge is not shown. */
static bool show_part(struct replay *replay, const struct trace_event *whole,
                      struct trace_extent part)
{
    const struct trace_extent extent = trace_event_extent(whole);
    union trace_arg args[TRACE_MAX_FIELDS];
    struct trace_event event = *whole;

    if (part.start_ns + (extent.start_ns < extent.end_ns) > part.end_ns)
        return false;
    if (part.start_ns != extent.start_ns || part.end_ns != extent.end_ns) {
        unsigned first = trace_supplied_fields(whole->kind).first;

        event.args = memcpy(args, whole->args, whole->arg_count * sizeof *args);
        event.flags |= TRACE_CLIPPED | TRACE_WINDOW;
        args[first].i = part.start_ns;
        if (args[first + 1].i != TRACE_NO_TIME || part.end_ns != extent.end_ns)
            args[first + 1].i = part.end_ns;
    }
    tell(replay, &event, part);
    return true;
}

/* Shows what lies in one period of each of the `count` lists. */
static bool show_within(struct replay *replay, const struct trace_event *event,
                        struct trace_extent part, GArray *const *lists, size_t count)
{
    bool shown = false;

    if (count == 0)
        return show_part(replay, event, part);
    for (guint i = *lists ? first_reaching(*lists, part.start_ns) : 0; *lists && i < (*lists)->len;
         i++) {
        struct trace_extent period = g_array_index(*lists, struct trace_extent, i);

        if (period.start_ns > part.end_ns)
            break;
        shown |= show_within(replay, event, overlap(part, period), lists + 1, count - 1);
    }
    return shown;
}

static void show(struct replay *replay, const struct trace_event *event)
{
    const struct selection *selection = replay->options.selection;
    uint32_t index = event->thread->process->index;
    const struct process *process =
        index < replay->processes->len ? replay->processes->pdata[index] : NULL;
    const struct thread *thread = (void *)replay_thread_at(replay, event->thread->index);
    GArray *lists[3];
    size_t count = 0;

    if (replay->excerpt.has_gaps && thread && thread->kept_periods)
        lists[count++] = thread->kept_periods;
    if (selection->phases)
        lists[count++] = process ? process->selected_phases : NULL;
    if (selection->measured)
        lists[count++] = replay->supplied.measured;
    if (selection_holds_thread(selection, event->thread))
        replay->totals.events +=
            show_within(replay, event, overlap(trace_event_extent(event), replay->supplied.window),
                        lists, count);
}

static void defer(struct replay *replay, const struct trace_event *event)
{
    struct deferred *deferred = g_new0(struct deferred, 1);

    deferred->event = *event;
    deferred->event.args = deferred->args;
    deferred->event.flags |= TRACE_DISPLACED;
    for (unsigned i = 0; i < event->arg_count; i++) {
        deferred->args[i] = event->args[i];
        if (event->kind->fields[i].type != TRACE_TEXT)
            continue;
        deferred->texts = deferred->texts ?: g_string_chunk_new(0);
        deferred->args[i].text = g_string_chunk_insert(deferred->texts, event->args[i].text);
    }
    g_queue_push_tail(&replay->supplied.deferred, deferred);
}

static void free_deferred(void *pointer)
{
    struct deferred *deferred = pointer;

    g_clear_pointer(&deferred->texts, g_string_chunk_free);
    g_free(deferred);
}

void supplied_catch_up(struct replay *replay, int64_t until_ns)
{
    GQueue *queue = &replay->supplied.deferred;

    for (struct deferred *next; (next = g_queue_peek_head(queue)) &&
                                trace_event_extent(&next->event).end_ns <= until_ns;) {
        show(replay, &next->event);
        free_deferred(g_queue_pop_head(queue));
    }
}

void supplied_take(struct replay *replay, const struct trace_event *event)
{
    const struct selection *selection = replay->options.selection;
    struct trace_extent extent = trace_event_extent(event);

    if (replay->options.as_recorded) {
        struct trace_event uncut = *event;

        tell(replay, &uncut, extent);
        return;
    }
    supplied_catch_up(replay, replay->now_ns);
    /* It is not known yet which phases and measurement intervals lie ahead. */
    if ((selection->phases || selection->measured || replay->excerpt.has_gaps) &&
        MIN(extent.end_ns, replay->supplied.window.end_ns) > replay->now_ns &&
        event->time_ns <= replay->supplied.window.end_ns)
        defer(replay, event);
    else
        show(replay, event);
}

void supplied_plan(const struct replay_options *options, struct trace_options *reading)
{
    const struct selection *selection = options->selection;
    bool is_first = !options->whole || options->whole->from_ns == selection->from_ns;

    if (options->as_recorded || options->follow) {
        reading->later_ns = options->later_ns;
        return;
    }
    reading->earlier_ns = is_first ? INT64_MAX : 0;
    reading->later_ns = options->continued ? 0 : INT64_MAX;
}

void supplied_start(struct replay *replay)
{
    const struct selection *whole = replay->options.whole ?: replay->options.selection;
    int64_t from_ns =
        MAX(replay->options.whole ? whole->from_ns : replay->from_ns, replay->excerpt.from_ns);
    int64_t to_ns = MIN(whole->has_to ? whole->to_ns : INT64_MAX, replay->excerpt.to_ns);

    replay->supplied.window = (struct trace_extent){from_ns > 0 ? from_ns : INT64_MIN, to_ns};
    replay->supplied.is_placed = !replay->options.as_recorded && !replay->options.follow &&
                                 (replay->gated || from_ns > 0 || to_ns < INT64_MAX);
}

void supplied_clear(struct replay *replay)
{
    g_queue_clear_full(&replay->supplied.deferred, free_deferred);
    g_clear_pointer(&replay->supplied.measured, g_array_unref);
}
