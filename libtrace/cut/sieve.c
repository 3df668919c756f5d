#include "libtrace/cut/sieve.h"

#include <string.h>

#include "libtrace/cut/gaps.h"
#include "libtrace/include/arrays.h"

struct sieve *sieve_new(const struct plan *plan, struct load *load, struct outlet *outlet)
{
    struct sieve *sieve = g_new0(struct sieve, 1);

    sieve->plan = plan;
    sieve->load = load;
    sieve->outlet = outlet;
    sieve->edges = *pointer_at(plan->edges, load->map.stream->index);
    sieve->selected = g_hash_table_new(NULL, NULL);
    sieve->ids = g_hash_table_new(NULL, NULL);
    return sieve;
}

void sieve_free(struct sieve *sieve)
{
    g_hash_table_unref(sieve->selected);
    g_hash_table_unref(sieve->ids);
    g_free(sieve);
}

/* ---- Who is selected ---- */

/* The thread that the replay knows, which may be the other stream's of this host. */
static const struct trace_thread *shown_thread(const struct sieve *sieve, uint32_t id)
{
    const struct catalog_thread *thread = catalog_look_up(&sieve->load->map, DEFINES_THREAD, id);

    return thread->joined_to ?: &thread->public;
}

static void *key_of(const struct sieve *sieve, uint32_t id)
{
    return GUINT_TO_POINTER(shown_thread(sieve, id)->index);
}

static void meet(struct sieve *sieve, uint32_t id)
{
    const void *thread = catalog_look_up(&sieve->load->map, DEFINES_THREAD, id);

    if (sieve->met[id] != thread && !sieve->plan->keeps_all_threads)
        g_hash_table_insert(sieve->ids, key_of(sieve, id), GUINT_TO_POINTER(id + 1));
    sieve->met[id] = thread;
}

static bool is_selected(const struct sieve *sieve, uint32_t id)
{
    return sieve->plan->keeps_all_threads ||
           g_hash_table_contains(sieve->selected, key_of(sieve, id));
}

static const struct plan_edge *edge_up_to(const struct sieve *sieve, guint index, int64_t trace_ns)
{
    const struct plan_edge *edge = sieve->edges && index < sieve->edges->len
                                       ? &g_array_index(sieve->edges, struct plan_edge, index)
                                       : NULL;

    return edge && edge->ns <= trace_ns ? edge : NULL;
}

static bool has_edge_at(const struct sieve *sieve, uint32_t id, int64_t trace_ns)
{
    const struct plan_edge *edge;

    for (guint i = sieve->next_edge; (edge = edge_up_to(sieve, i, trace_ns)); i++)
        if (edge->thread == shown_thread(sieve, id)->index)
            return true;
    return false;
}

static void note_edge(struct sieve *sieve, const struct plan_edge *edge)
{
    (edge->enters ? g_hash_table_add : (gboolean(*)(GHashTable *, void *))g_hash_table_remove)(
        sieve->selected, GUINT_TO_POINTER(edge->thread));
    sieve->next_edge++;
}

static int64_t own_ns(const struct sieve *sieve, int64_t trace_ns)
{
    const struct alignment *alignment = &sieve->outlet->source->clock.alignment;
    int64_t ns = align_to_stream(alignment, trace_ns);

    while (align_to_trace(alignment, ns) < trace_ns && ns < FORMAT_MAX_NS)
        ns++;
    return MAX(ns, 0);
}

/*
 * A thread that is selected only later appears in a gap, when it does in the source. Readers join
 * the collector's threads with the sampler's in that order. Returns whether it is ever selected.
 */
static bool announce(struct sieve *sieve, uint32_t id, int64_t ns)
{
    struct outlet *outlet = sieve->outlet;

    if (!sieve->plan->excerpt.has_gaps || id == 0 || sieve->load->stacks.threads[id].exited ||
        !*pointer_at(sieve->plan->periods, shown_thread(sieve, id)->index))
        return false;
    if (outlet_has_thread(outlet, id))
        return true;
    gaps_leave(outlet, id, ns);
    /* The kernel's first counts are taken to begin here. */
    if (outlet->source->public.is_sampler)
        outlet_make_up(outlet, TRACE_STATE, id, 0, NULL, ns);
    return true;
}

void sieve_move_to(struct sieve *sieve, int64_t trace_ns)
{
    const struct stacks *source = &sieve->load->stacks;

    for (const struct plan_edge *edge; (edge = edge_up_to(sieve, sieve->next_edge, trace_ns));) {
        void *key = GUINT_TO_POINTER(edge->thread);
        const uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(sieve->ids, key)) - 1;

        note_edge(sieve, edge);
        if (id == 0 || id >= source->thread_capacity || !source->threads[id].has_begun ||
            source->threads[id].exited || key_of(sieve, id) != key ||
            edge->enters == gaps_is_inside(sieve->outlet, id))
            continue;
        (edge->enters ? gaps_enter : gaps_leave)(sieve->outlet, id, own_ns(sieve, edge->ns));
    }
}

static bool is_kept_at_start(void *sieve, uint32_t id)
{
    meet(sieve, id);
    return id == 0 || is_selected(sieve, id);
}

void sieve_begin(struct sieve *sieve, int64_t trace_ns, int64_t ns)
{
    for (const struct plan_edge *edge; (edge = edge_up_to(sieve, sieve->next_edge, trace_ns));)
        note_edge(sieve, edge);
    outlet_begin(sieve->outlet, ns, is_kept_at_start, sieve);
    for (uint32_t id = 1; id < sieve->load->stacks.thread_capacity; id++)
        if (sieve->load->stacks.threads[id].has_begun)
            announce(sieve, id, ns);
}

/* ---- Events ---- */

static void keep(struct sieve *sieve, const struct sieved *sieved)
{
    outlet_admit(sieve->outlet, sieved->event.thread);
    outlet_add(sieve->outlet, &sieved->event, sieved->cpu);
}

static const struct trace_kind *kind_of(const struct sieve *sieve, const struct sieved *sieved)
{
    return catalog_look_up(&sieve->load->map, DEFINES_KIND, sieved->event.kind);
}

static bool happened_inside(const struct sieve *sieve, const struct sieved *sieved)
{
    const struct load *load = sieve->load;
    const struct trace_kind *kind = kind_of(sieve, sieved);
    const struct trace_time_fields fields = trace_supplied_fields(kind);
    union trace_arg args[TRACE_MAX_FIELDS];

    for (unsigned i = fields.first; i < fields.first + fields.count; i++) {
        const uint64_t word = sieved->event.args[i];

        args[i].i = !word ? TRACE_NO_TIME
                          : align_to_trace(&sieve->outlet->source->clock.alignment,
                                           status_time_field_ns(&load->status,
                                                                &load->shared->chunk.header, word));
    }
    return plan_holds_extent(sieve->plan, shown_thread(sieve, sieved->event.thread),
                             trace_event_extent(&(struct trace_event){
                                 .time_ns = sieved->trace_ns, .kind = kind, .args = args}));
}

void sieve_take_displaced(struct sieve *sieve, const struct sieved *sieved)
{
    if (trace_supplied_fields(kind_of(sieve, sieved)).count && happened_inside(sieve, sieved))
        keep(sieve, sieved);
}

static void take_supplied(struct sieve *sieve, const struct sieved *sieved, bool is_inside,
                          bool is_new)
{
    const struct stack_event *event = &sieved->event;

    if (happened_inside(sieve, sieved) && (is_inside || sieve->plan->excerpt.has_gaps)) {
        if (!is_inside)
            gaps_leave(sieve->outlet, event->thread, event->ns);
        keep(sieve, sieved);
    } else if (is_inside && is_new) {
        /* It still shows that the thread is there. */
        outlet_make_up(sieve->outlet, TRACE_RESUME, event->thread, 0, (uint64_t[]){TRACE_REACH_CUT},
                       event->ns);
    }
}

/* Its running totals must not take in what the thread lost outside the cut. */
static void take_losses(struct sieve *sieve, const struct sieved *sieved)
{
    const struct thread_stack *source = &sieve->load->stacks.threads[sieved->event.thread];
    struct sieved rebased = *sieved;
    uint64_t args[TRACE_MAX_FIELDS];

    outlet_admit(sieve->outlet, sieved->event.thread);

    const struct thread_stack *own = &sieve->outlet->stacks.threads[sieved->event.thread];
    memcpy(args, sieved->event.args, kind_of(sieve, sieved)->field_count * sizeof *args);
    args[0] = own->dropped + MAX(args[0], source->dropped) - source->dropped;
    args[1] = own->waits + MAX(args[1], source->waits) - source->waits;
    args[2] = own->wait_ns + MAX(args[2], source->wait_ns) - source->wait_ns;
    rebased.event.args = args;
    keep(sieve, &rebased);
}

static bool is_open_anywhere(const struct stacks *stacks, uint16_t name)
{
    for (size_t id = 0; id < stacks->thread_capacity; id++)
        for (uint32_t i = 1; i < stacks->threads[id].count; i++)
            if (stacks->threads[id].frames[i].name == name)
                return true;
    return false;
}

static bool is_pause_or_resume(const struct stack_event *event, enum trace_reach reach)
{
    return (event->type == TRACE_PAUSE || event->type == TRACE_RESUME) && event->args[0] == reach;
}

/* A notice of the tracer's does not say whom it concerns, but its text would show a path or pid. */
static bool may_concern_others(const struct sieve *sieve, const struct stack_event *notice)
{
    const char *text = (const char *)(uintptr_t)notice->args[0];

    return !sieve->plan->keeps_all_threads &&
           g_regex_match_simple("(^| )/(?!proc:|dev/shm)|(process|thread|pid) [0-9]", text, 0, 0);
}

/* What the collector or the sampler says by itself. */
static void take_tracers_own(struct sieve *sieve, const struct sieved *sieved)
{
    const struct stack_event *event = &sieved->event;
    const struct outlet *outlet = sieve->outlet;

    if (event->type == TRACE_PROCESS_EXIT
            ? outlet_has_process(outlet, MIN(event->args[0], UINT32_MAX))
        : event->type == TRACE_NAME_OFF ? is_open_anywhere(&outlet->stacks, event->name)
        : event->type == TRACE_NOTICE   ? !may_concern_others(sieve, event)
                                        : is_pause_or_resume(event, TRACE_REACH_SESSION) ||
                                            !sieve->plan->excerpt.has_gaps || is_selected(sieve, 0))
        (event->type == TRACE_GAP ? take_losses : keep)(sieve, sieved);
}

/* What a thread outside the cut does to its whole process goes to one that is inside. */
static void hand_over(struct sieve *sieve, const struct sieved *sieved)
{
    const struct stack_event *event = &sieved->event;
    const struct stacks *stacks = &sieve->outlet->stacks;
    const uint32_t process = sieve->load->stacks.threads[event->thread].process;
    struct sieved moved = {*event, sieved->trace_ns, -1};

    if ((event->type != TRACE_PHASE && event->type != TRACE_RELEASE &&
         !is_pause_or_resume(event, TRACE_REACH_PROCESS)) ||
        !outlet_has_process(sieve->outlet, process))
        return;
    for (uint32_t id = 1; id < stacks->thread_capacity; id++) {
        if (stacks->threads[id].process == process && gaps_is_inside(sieve->outlet, id)) {
            moved.event.thread = id;
            keep(sieve, &moved);
            return;
        }
    }
}

/* The kernel's counts cover the time since the last ones, so readers need those of the gaps too. */
static void take_outside(struct sieve *sieve, const struct sieved *sieved)
{
    if (announce(sieve, sieved->event.thread, sieved->event.ns) &&
        sieved->event.type == TRACE_CPU_USE)
        keep(sieve, sieved);
    else
        hand_over(sieve, sieved);
}

static bool take_programs_own(struct sieve *sieve, const struct sieved *sieved)
{
    const struct stack_event *event = &sieved->event;
    struct outlet *outlet = sieve->outlet;
    const bool is_new = !outlet_has_thread(outlet, event->thread);
    bool is_inside = gaps_is_inside(outlet, event->thread);

    if (!is_inside && !sieve->load->stacks.threads[event->thread].exited &&
        is_selected(sieve, event->thread)) {
        gaps_enter(outlet, event->thread, event->ns);
        is_inside = true;
    }
    if (trace_supplied_fields(kind_of(sieve, sieved)).count)
        take_supplied(sieve, sieved, is_inside, is_new);
    else if (is_inside && event->type == TRACE_GAP)
        take_losses(sieve, sieved);
    else if (is_inside && gaps_has_shown(outlet, event))
        return true;
    else if (is_inside || (event->type == TRACE_THREAD_EXIT && !is_new))
        keep(sieve, sieved);
    else
        take_outside(sieve, sieved);
    return is_inside;
}

static void apply(struct sieve *sieve, const struct stack_event *event)
{
    sieve->load->stacks.threads[event->thread].has_begun = true;
    if (stacks_follow(event->type))
        stacks_apply(&sieve->load->stacks, event);
}

/* An event that makes an edge. A new phase lies beyond it, and both marks of an interval inside. */
static bool take_at_edge(struct sieve *sieve, const struct sieved *sieved)
{
    const struct stack_event *event = &sieved->event;
    const struct selection *selection = sieve->plan->selection;
    const bool is_mark = event->type == TRACE_MEASURE_START || event->type == TRACE_MEASURE_STOP;

    if (!(event->type == TRACE_PHASE ? !!selection->phases
                                     : is_mark && sieve->plan->excerpt.has_gaps))
        return false;
    sieve_move_to(sieve, sieved->trace_ns - 1);
    if (!has_edge_at(sieve, event->thread, sieved->trace_ns))
        return false;
    if (is_mark && !gaps_is_inside(sieve->outlet, event->thread))
        gaps_leave(sieve->outlet, event->thread, event->ns);
    if (is_mark)
        keep(sieve, sieved);
    apply(sieve, event);
    return true;
}

/* In a cut of a cut, what makes a gap in the source is made anew from the edges. */
static bool take_of_gap(struct sieve *sieve, const struct sieved *sieved)
{
    const struct stack_event *event = &sieved->event;

    if (!is_pause_or_resume(event, TRACE_REACH_CUT) &&
        (!stacks_is_paused(&sieve->load->stacks, event->thread, TRACE_REACH_CUT) ||
         event->type == TRACE_THREAD_EXIT || event->type == TRACE_CPU_USE ||
         trace_supplied_fields(kind_of(sieve, sieved)).count))
        return false;
    sieve_move_to(sieve, sieved->trace_ns - 1);
    announce(sieve, event->thread, event->ns);
    apply(sieve, event);
    return true;
}

static void follow_release(struct sieve *sieve, const struct stack_event *release)
{
    const struct stacks *stacks = &sieve->outlet->stacks;
    const uint32_t process = sieve->load->stacks.threads[release->thread].process;

    for (uint32_t id = 1; id < stacks->thread_capacity; id++)
        if (stacks->threads[id].process == process && gaps_is_inside(sieve->outlet, id))
            gaps_release(sieve->outlet, id, release->ns);
}

void sieve_take(struct sieve *sieve, const struct sieved *sieved)
{
    const struct stack_event *event = &sieved->event;
    bool is_inside = false;

    meet(sieve, event->thread);
    if (take_at_edge(sieve, sieved) ||
        (!sieve->plan->keeps_all_threads && take_of_gap(sieve, sieved)))
        return;
    sieve_move_to(sieve, sieved->trace_ns);
    if (event->thread == 0)
        take_tracers_own(sieve, sieved);
    else
        is_inside = take_programs_own(sieve, sieved);
    apply(sieve, event);
    if (event->type == TRACE_RELEASE)
        follow_release(sieve, event);
    /* The track may have begun spans where the cut did not see it. */
    if (is_inside && (event->type == TRACE_TRACK_RESUME || event->type == TRACE_TRACK_RUN))
        gaps_catch_up(sieve->outlet, event->thread, event->ns);
}

void sieve_note_damage(struct sieve *sieve, int64_t ns)
{
    static const char text[] = "the trace that this was cut from lacks a part here";
    struct outlet *outlet = sieve->outlet;
    const struct stacks *source = &sieve->load->stacks;

    for (uint32_t id = 1; id < outlet->stacks.thread_capacity; id++)
        if (gaps_is_inside(outlet, id))
            gaps_leave(outlet, id, ns);
    if (source->thread_capacity && source->threads[0].frames) {
        outlet_admit(outlet, 0);
        outlet_make_up(outlet, TRACE_NOTICE, 0, 0, (uint64_t[]){(uintptr_t)text}, ns);
    }
    outlet_flush(outlet, ns);
}
