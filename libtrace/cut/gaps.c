#include "libtrace/cut/gaps.h"

static void set_paused(struct outlet *outlet, uint32_t thread, enum trace_reach reach, bool pauses,
                       int64_t ns)
{
    if (stacks_is_paused(&outlet->stacks, thread, reach) != pauses)
        outlet_make_up(outlet, pauses ? TRACE_PAUSE : TRACE_RESUME, thread, 0, (uint64_t[]){reach},
                       ns);
}

bool gaps_is_inside(const struct outlet *outlet, uint32_t thread)
{
    return outlet_has_thread(outlet, thread) && !outlet->stacks.threads[thread].exited &&
           !stacks_is_paused(&outlet->stacks, thread, TRACE_REACH_CUT);
}

void gaps_leave(struct outlet *outlet, uint32_t thread, int64_t ns)
{
    outlet_admit(outlet, thread);
    set_paused(outlet, thread, TRACE_REACH_CUT, true, ns);

    const struct thread_stack *stack = &outlet->stacks.threads[thread];
    while (stack->count > 1 && !outlet->has_failed) {
        const struct frame top = stack->frames[stack->count - 1];

        if (top.flags & FRAME_TRACK)
            outlet_make_up(outlet, TRACE_TRACK_SUSPEND, thread, top.name, &top.arg, ns);
        else if (top.unrecorded)
            outlet_make_up(outlet, TRACE_GAP, thread, 0,
                           (uint64_t[]){0, 0, 0, 0, top.unrecorded, 0}, ns);
        else
            outlet_make_up(outlet, TRACE_END, thread, top.name, NULL, ns);
    }
}

/* Only a span's first field is still known, so one with more fields gets none. */
static void begin_again(struct outlet *outlet, uint32_t thread, const struct frame *frame,
                        int64_t ns)
{
    const struct catalog_kind *kind =
        catalog_look_up(&outlet->load->map, DEFINES_KIND, frame->kind);

    if (frame->flags & FRAME_TRACK)
        outlet_make_up(outlet, TRACE_TRACK_RESUME, thread, frame->name, &frame->arg, ns);
    else if (kind && kind->public.type == TRACE_BEGIN && kind->public.field_count == 1 &&
             !(kind->text_fields | kind->time_fields))
        outlet_add(outlet,
                   &(struct stack_event){TRACE_BEGIN, thread, frame->kind, frame->name, 1,
                                         &frame->arg, ns},
                   -1);
    else
        outlet_make_up(outlet, TRACE_BEGIN, thread, frame->name, NULL, ns);
}

/* A track that is resumed brings the spans with it that the cut has seen. */
static void begin_up_to(struct outlet *outlet, uint32_t thread, int64_t began_by_ns, int64_t ns)
{
    const struct thread_stack *source = &outlet->load->stacks.threads[thread];
    const struct thread_stack *own = &outlet->stacks.threads[thread];

    for (uint32_t i = own->count; i < source->count; i = MAX(i + 1, own->count)) {
        if (source->frames[i].begin_ns > began_by_ns || source->frames[i].flags & FRAME_RELEASED)
            return;
        begin_again(outlet, thread, &source->frames[i], ns);
    }
}

void gaps_catch_up(struct outlet *outlet, uint32_t thread, int64_t ns)
{
    begin_up_to(outlet, thread, INT64_MAX, ns);
}

static bool is_released(const struct thread_stack *stack, uint32_t position)
{
    return stack->frames[position].flags & FRAME_RELEASED;
}

void gaps_release(struct outlet *outlet, uint32_t thread, int64_t ns)
{
    const struct thread_stack *source = &outlet->load->stacks.threads[thread];
    const struct thread_stack *own = &outlet->stacks.threads[thread];
    uint32_t open = source->count;

    while (is_released(source, open - 1))
        open--;
    if (open == source->count || own->count <= open || is_released(own, open))
        return;
    for (uint32_t count = own->count; count > open && own->count == count; count--)
        outlet_make_up(outlet, TRACE_END, thread, own->frames[count - 1].name, NULL, ns);
    if (own->state.name != source->state.name)
        outlet_make_up(outlet, TRACE_STATE, thread, source->state.name, NULL, ns);
}

bool gaps_has_shown(const struct outlet *outlet, const struct stack_event *event)
{
    const struct thread_stack *source = &outlet->load->stacks.threads[event->thread];
    const struct thread_stack *own = &outlet->stacks.threads[event->thread];

    if (!is_released(source, source->count - 1) || is_released(own, own->count - 1))
        return false;
    return event->type == TRACE_END ? event->name == source->frames[source->count - 1].name
                                    : event->type == TRACE_STATE && event->name == own->state.name;
}

static struct since phase_of(const struct stacks *stacks, uint32_t process)
{
    return process < stacks->phase_capacity ? stacks->phases[process] : (struct since){0};
}

void gaps_enter(struct outlet *outlet, uint32_t thread, int64_t ns)
{
    const struct stacks *source = &outlet->load->stacks;
    const struct thread_stack *stack = &source->threads[thread];
    const struct since phase = phase_of(source, stack->process);

    outlet_admit(outlet, thread);

    const struct since own_phase = phase_of(&outlet->stacks, stack->process);
    const bool lacks_phase =
        phase.name != own_phase.name || (phase.name && phase.ns > own_phase.ns);
    const bool lacks_state = stack->state.name || outlet->stacks.threads[thread].state.name;
    /* A sampler's thread must not take out again what the collector's has just brought in. */
    if ((lacks_phase || lacks_state || stack->count > 1) && !outlet->source->public.is_sampler)
        set_paused(outlet, thread, TRACE_REACH_CUT, true, ns);
    if (lacks_phase)
        outlet_make_up(outlet, TRACE_PHASE, thread, phase.name, NULL, ns);
    /* Of a state and a span, the later says what the thread does. */
    begin_up_to(outlet, thread, stack->state.ns, ns);
    if (lacks_state)
        outlet_make_up(outlet, TRACE_STATE, thread, stack->state.name, NULL, ns);
    gaps_catch_up(outlet, thread, ns);
    for (enum trace_reach reach = TRACE_REACH_THREAD; reach <= TRACE_REACH_PROCESS; reach++)
        set_paused(outlet, thread, reach, stacks_is_paused(source, thread, reach), ns);
    set_paused(outlet, thread, TRACE_REACH_CUT, false, ns);
}
