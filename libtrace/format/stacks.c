#include "libtrace/format/stacks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { FIRST_CAPACITY = 8 };
enum gap_field { GAP_DROPPED, GAP_WAITS, GAP_WAIT_NS, GAP_LEAVES, GAP_ENDS, GAP_BEGINS };

bool stacks_follow(enum trace_type type)
{
    return type == TRACE_BEGIN || type == TRACE_END || type == TRACE_STATE || type == TRACE_PHASE ||
           (type >= TRACE_TRACK_RUN && type <= TRACE_TRACK_DESTROY) || !trace_type_is_event(type);
}

static void tell(struct stacks *stacks, const struct thread_stack *thread,
                 struct stack_change change)
{
    if (!stacks->on_change)
        return;
    change.thread = thread ? (uint32_t)(thread - stacks->threads) : STACKS_NO_THREAD;
    if (thread) {
        change.process = thread->process;
        change.track = change.track ? change.track : thread->track;
    }
    stacks->on_change(stacks->context, &change);
}

static struct stack_change made_up(enum trace_type type, uint16_t flags, const struct frame *frame)
{
    return (struct stack_change){.made_up = true, .type = type, .flags = flags, .frame = frame};
}

/* Reports the event itself. */
static void pass(struct stacks *stacks, const struct thread_stack *thread, enum trace_type type,
                 const struct frame *frame)
{
    tell(stacks, thread, (struct stack_change){.type = type, .frame = frame});
}

/* ---- A thread's stack ---- */

static struct frame *top(const struct thread_stack *thread)
{
    return &thread->frames[thread->count - 1];
}

/* The position of the innermost run at or below `position`. */
static uint32_t run_at_or_below(const struct thread_stack *thread, uint32_t position)
{
    while (!(thread->frames[position].flags & FRAME_TRACK))
        position--;
    return position;
}

static void pop(struct thread_stack *thread)
{
    if (thread->frames[--thread->count].flags & FRAME_TRACK)
        thread->track = thread->frames[run_at_or_below(thread, thread->count - 1)].arg;
}

static void unwind(struct stacks *stacks, struct thread_stack *thread, uint32_t keep,
                   uint16_t flags)
{
    for (; thread->count > keep; pop(thread)) {
        enum trace_type type = top(thread)->flags & FRAME_TRACK ? TRACE_TRACK_SUSPEND : TRACE_END;

        if (!(top(thread)->flags & FRAME_RELEASED))
            tell(stacks, thread, made_up(type, flags, top(thread)));
    }
}

static void unwind_fully(struct stacks *stacks, struct thread_stack *thread, uint16_t flags)
{
    unwind(stacks, thread, 1, flags);
    top(thread)->unrecorded = 0;
}

static void end_doomed(struct stacks *stacks, struct thread_stack *thread)
{
    while (top(thread)->flags & FRAME_DOOMED)
        unwind(stacks, thread, thread->count - 1, TRACE_TRUNCATED);
}

#define EACH_THREAD(thread, stacks)                                                                \
    for (size_t slot_ = 0; slot_ < (stacks)->thread_capacity; slot_++)                             \
        for (struct thread_stack * (thread) = &(stacks)->threads[slot_];                           \
             (thread) && (thread)->frames; (thread) = NULL)

/* The same however the frames came, so a snapshot never takes more room than its writer had. */
static uint32_t capacity_for(uint32_t count)
{
    uint32_t capacity = FIRST_CAPACITY;

    while (capacity < count)
        capacity = 2 * (capacity + 1);
    return MIN(capacity, STACKS_MAX_DEPTH + 1);
}

static void set_capacity(struct stacks *stacks, struct thread_stack *thread, uint32_t capacity)
{
    stacks->frame_count += capacity - thread->capacity;
    thread->frames = must_resize(thread->frames, capacity * sizeof *thread->frames);
    thread->capacity = capacity;
}

/* Takes back the room of threads that once were deeper, if need be. That moves their frames. */
static void make_room_in_all(struct stacks *stacks, uint32_t more)
{
    if (stacks->frame_count + more <= STACKS_MAX_FRAMES)
        return;
    EACH_THREAD (thread, stacks)
        if (capacity_for(thread->count) < thread->capacity)
            set_capacity(stacks, thread, capacity_for(thread->count));
}

bool stacks_make_room(struct stacks *stacks, struct thread_stack *thread, uint32_t more)
{
    if (thread->count + more <= thread->capacity)
        return true;
    uint32_t capacity = capacity_for(thread->count + more);
    if (thread->count + more > capacity)
        return false;
    make_room_in_all(stacks, capacity - thread->capacity);
    if (stacks->frame_count + capacity - thread->capacity > STACKS_MAX_FRAMES)
        return false;
    set_capacity(stacks, thread, capacity);
    return true;
}

/* Starting afresh at the limit also heals a stack that has filled with spans left by longjmp. */
static void insist_on_room(struct stacks *stacks, struct thread_stack *thread)
{
    if (!stacks_make_room(stacks, thread, 1))
        unwind_fully(stacks, thread, TRACE_TRUNCATED);
}

void stacks_forget(struct stacks *stacks, uint32_t slot)
{
    if (slot >= stacks->thread_capacity || !stacks->threads[slot].frames)
        return;
    struct thread_stack *thread = &stacks->threads[slot];
    unwind_fully(stacks, thread, TRACE_TRUNCATED);
    stacks->frame_count -= thread->capacity - FIRST_CAPACITY;
    free(thread->frames);
    *thread = (struct thread_stack){0};
}

void stacks_introduce(struct stacks *stacks, uint32_t slot, uint32_t process, uint64_t identity)
{
    ARRAY_REACH(stacks->threads, stacks->thread_capacity, slot);
    struct thread_stack *thread = &stacks->threads[slot];
    if (thread->frames && thread->identity == identity && thread->process == process)
        return;
    stacks_forget(stacks, slot);
    *thread = (struct thread_stack){.frames = must_allocate(FIRST_CAPACITY * sizeof(struct frame)),
                                    .count = 1,
                                    .capacity = FIRST_CAPACITY,
                                    .identity = identity,
                                    .process = process};
    thread->frames[0].flags = FRAME_TRACK;
}

void stacks_copy_thread(struct stacks *stacks, const struct stacks *source, uint32_t slot)
{
    const struct thread_stack *model = &source->threads[slot];

    stacks_introduce(stacks, slot, model->process, model->identity);

    struct thread_stack *thread = &stacks->threads[slot], copy = *model;
    if (!stacks_make_room(stacks, thread, model->count - 1))
        return;
    copy.frames = memcpy(thread->frames, model->frames, model->count * sizeof *model->frames);
    copy.capacity = thread->capacity;
    *thread = copy;
    if (model->process < source->phase_capacity) {
        ARRAY_REACH(stacks->phases, stacks->phase_capacity, model->process);
        stacks->phases[model->process] = source->phases[model->process];
    }
    stacks_set_paused(stacks, model->process, TRACE_REACH_PROCESS,
                      stacks_is_paused(source, slot, TRACE_REACH_PROCESS));
}

/* ---- Pauses ---- */

bool stacks_is_paused(const struct stacks *stacks, uint32_t id, enum trace_reach reach)
{
    if (reach == TRACE_REACH_SESSION)
        return stacks->is_paused;
    const struct thread_stack *thread = &stacks->threads[id];
    if (reach == TRACE_REACH_PROCESS)
        return thread->process < stacks->paused_capacity &&
               stacks->paused_processes[thread->process];
    return thread->pauses >> reach & 1;
}

void stacks_set_paused(struct stacks *stacks, uint32_t id, uint64_t reach, bool is_paused)
{
    if (reach == TRACE_REACH_SESSION) {
        stacks->is_paused = is_paused;
    } else if (reach == TRACE_REACH_PROCESS && (is_paused || id < stacks->paused_capacity)) {
        ARRAY_REACH(stacks->paused_processes, stacks->paused_capacity, id);
        stacks->paused_processes[id] = is_paused;
    } else if (reach == TRACE_REACH_THREAD || reach == TRACE_REACH_CUT) {
        stacks->threads[id].pauses = (stacks->threads[id].pauses & ~(1 << reach)) | is_paused
                                                                                        << reach;
    }
}

static void restate_pause(struct stacks *stacks, const struct thread_stack *thread,
                          enum trace_reach reach, uint16_t flags)
{
    struct stack_change change = made_up(TRACE_PAUSE, flags, NULL);

    change.values[0] = reach;
    tell(stacks, thread, change);
}

/* That of a process goes to its first thread, and that of the session to the collector's. */
static void restate_pauses(struct stacks *stacks, uint16_t flags)
{
    bool *is_told = must_allocate(stacks->paused_capacity + 1);

    EACH_THREAD (thread, stacks) {
        const uint32_t id = thread - stacks->threads;

        if (!thread->has_begun || thread->exited)
            continue;
        thread->track = 0;
        if (stacks_is_paused(stacks, id, TRACE_REACH_CUT))
            restate_pause(stacks, thread, TRACE_REACH_CUT, flags);
        if (id == 0 && stacks->is_paused)
            restate_pause(stacks, thread, TRACE_REACH_SESSION, flags);
        if (stacks_is_paused(stacks, id, TRACE_REACH_PROCESS) && !is_told[thread->process]) {
            is_told[thread->process] = true;
            restate_pause(stacks, thread, TRACE_REACH_PROCESS, flags);
        }
        if (stacks_is_paused(stacks, id, TRACE_REACH_THREAD))
            restate_pause(stacks, thread, TRACE_REACH_THREAD, flags);
    }
    free(is_told);
}

/* ---- Suspended tracks ---- */

static void tell_parked(struct stacks *stacks, const struct parked_track *parked,
                        enum trace_type type, uint16_t flags)
{
    for (uint32_t i = 0; i < parked->count; i++) {
        struct stack_change change =
            made_up(type, flags | TRACE_PARKED,
                    &parked->frames[type == TRACE_BEGIN ? i : parked->count - 1 - i]);

        change.process = parked->process;
        change.track = parked->track;
        tell(stacks, NULL, change);
    }
}

static void close_parked(struct stacks *stacks, struct parked_track *parked, uint16_t flags)
{
    if (parked)
        tell_parked(stacks, parked, TRACE_END, flags);
    free(parked);
}

static void list_parked(void *context, struct parked_track *parked)
{
    bytes_put(context, &parked, sizeof parked);
}

/* Of one process, or of all if that is UINT64_MAX. */
static void close_all_parked(struct stacks *stacks, uint64_t process, uint16_t flags)
{
    struct bytes list = {0};

    stacks_each_parked(stacks, list_parked, &list);
    for (size_t at = 0; at < list.size; at += sizeof(struct parked_track *)) {
        const struct parked_track *parked = *(struct parked_track **)(void *)(list.data + at);

        if (process == UINT64_MAX || parked->process == process)
            close_parked(stacks, stacks_unpark(stacks, parked->process, parked->track), flags);
    }
    bytes_free(&list);
}

/* ---- Events ---- */

static bool end_span(struct stacks *stacks, struct thread_stack *thread, uint16_t name)
{
    uint32_t position = thread->count - 1;

    if (top(thread)->unrecorded) {
        top(thread)->unrecorded--;
        return false;
    }
    while (!(thread->frames[position].flags & FRAME_TRACK) && thread->frames[position].name != name)
        position--;
    if (thread->frames[position].flags & FRAME_TRACK)
        return false;
    unwind(stacks, thread, position + 1, TRACE_TRUNCATED);
    if (!(top(thread)->flags & FRAME_RELEASED))
        pass(stacks, thread, TRACE_END, top(thread));
    pop(thread);
    end_doomed(stacks, thread);
    return true;
}

static void enter_track(struct stacks *stacks, struct thread_stack *thread,
                        const struct stack_event *event)
{
    struct parked_track *parked = stacks_unpark(stacks, thread->process, event->args[0]);

    if (parked && !stacks_make_room(stacks, thread, parked->count + 1)) {
        close_parked(stacks, parked, TRACE_TRUNCATED);
        parked = NULL;
    }
    insist_on_room(stacks, thread);
    thread->track = event->args[0];
    thread->frames[thread->count++] =
        (struct frame){event->ns, thread->track, event->name, event->kind, 0, FRAME_TRACK, 0};
    pass(stacks, thread, event->type, top(thread));
    if (parked) {
        memcpy(top(thread) + 1, parked->frames, parked->count * sizeof *parked->frames);
        thread->count += parked->count;
        /* The quick paths rely on the innermost frame never being a doomed one. */
        end_doomed(stacks, thread);
    }
    free(parked);
}

static void leave_track(struct stacks *stacks, struct thread_stack *thread,
                        const struct stack_event *event)
{
    uint64_t track = event->args[0];
    uint32_t run = event->type == TRACE_TRACK_DESTROY ? 0 : thread->count - 1,
             inner = thread->count;

    for (; run > 0; run--) {
        if (!(thread->frames[run].flags & FRAME_TRACK))
            continue;
        if (thread->frames[run].arg == track)
            break;
        inner = run;
    }
    if (event->type != TRACE_TRACK_SUSPEND)
        close_parked(stacks, stacks_unpark(stacks, thread->process, track), TRACE_TRUNCATED);
    if (run == 0) {
        tell(stacks, thread,
             (struct stack_change){.type = event->type,
                                   .flags = event->type == TRACE_TRACK_DESTROY ? 0 : TRACE_PARKED});
        return;
    }
    unwind(stacks, thread, inner, TRACE_TRUNCATED);
    if (event->type == TRACE_TRACK_SUSPEND && inner > run + 1) {
        make_room_in_all(stacks, inner - run - 1);
        if (stacks_park(stacks, thread->process, track, &thread->frames[run + 1], inner - run - 1))
            thread->count = run + 1;
    }
    unwind(stacks, thread, run + 1, TRACE_TRUNCATED);
    pass(stacks, thread, event->type, top(thread));
    pop(thread);
    end_doomed(stacks, thread);
}

/* Takes a running total to `now`, and returns the step. */
static uint64_t advance(uint64_t *total, uint64_t now)
{
    uint64_t step = now > *total ? now - *total : 0;

    *total += step;
    return step;
}

static void bridge_gap(struct stacks *stacks, struct thread_stack *thread, const uint64_t *gap)
{
    struct stack_change wait = made_up(TRACE_WAIT, 0, NULL), drop = made_up(TRACE_DROPPED, 0, NULL);

    wait.values[0] = advance(&thread->wait_ns, gap[GAP_WAIT_NS]);
    wait.values[1] = advance(&thread->waits, gap[GAP_WAITS]);
    drop.values[0] = advance(&thread->dropped, gap[GAP_DROPPED]);
    if (wait.values[0] || wait.values[1])
        tell(stacks, thread, wait);
    if (drop.values[0])
        tell(stacks, thread, drop);

    for (uint64_t left = gap[GAP_LEAVES]; left && thread->track; left--)
        unwind(stacks, thread, run_at_or_below(thread, thread->count - 1), TRACE_TRUNCATED);
    for (uint64_t left = gap[GAP_ENDS]; left;) {
        uint32_t spared = left < top(thread)->unrecorded ? left : top(thread)->unrecorded;

        top(thread)->unrecorded -= spared;
        left -= spared;
        if (!left || top(thread)->flags & FRAME_TRACK)
            break;
        unwind(stacks, thread, thread->count - 1, TRACE_TRUNCATED);
        left--;
    }
    end_doomed(stacks, thread);
    top(thread)->unrecorded += (uint32_t)gap[GAP_BEGINS];
}

static void doom(struct stacks *stacks, struct thread_stack *thread, uint16_t name)
{
    uint16_t over = 0;

    for (uint32_t i = 1; i < thread->count; i++) {
        thread->frames[i].flags |= over;
        if (thread->frames[i].name == name) {
            thread->frames[i].flags |= FRAME_DOOMED;
            over = FRAME_OVER_DOOMED;
        }
    }
    end_doomed(stacks, thread);
}

/* A share of a region, and the barrier that closes it. */
static void hold(struct thread_stack *thread, uint64_t region)
{
    for (struct frame *frame = top(thread);
         frame + 2 > top(thread) && !(frame->flags & FRAME_TRACK) && frame->arg == region; frame--)
        frame->flags |= FRAME_HELD;
}

/* Returns the name of the innermost span that it ended, or 0. */
static uint16_t end_held(struct stacks *stacks, struct thread_stack *thread)
{
    uint16_t name = 0;

    for (struct frame *frame = top(thread); frame->flags & FRAME_HELD; frame--) {
        tell(stacks, thread, made_up(TRACE_END, 0, frame));
        frame->flags = (frame->flags & ~FRAME_HELD) | FRAME_RELEASED;
        for (struct frame *above = frame; above <= top(thread); above++)
            above->inner_depth--;
        name = name ? name : frame->name;
    }
    return name;
}

static void release(struct stacks *stacks, uint32_t process, const struct stack_event *event)
{
    const struct frame state = {.begin_ns = event->ns, .name = event->name};

    EACH_THREAD (thread, stacks) {
        if (thread->process != process || !(top(thread)->flags & FRAME_HELD) ||
            top(thread)->arg != event->args[0] || end_held(stacks, thread) == event->name)
            continue;
        thread->state = (struct since){event->ns, event->name};
        tell(stacks, thread, made_up(TRACE_STATE, 0, &state));
    }
}

bool stacks_apply(struct stacks *stacks, const struct stack_event *event)
{
    struct thread_stack *thread = &stacks->threads[event->thread];

    if (stacks->on_remark && !trace_type_is_event(event->type))
        stacks->on_remark(stacks->context, thread->process, event);
    switch (event->type) {
    case TRACE_BEGIN:
        insist_on_room(stacks, thread);
        pass(stacks, thread, TRACE_BEGIN,
             stacks_try_begin(thread, event->kind, event->name,
                              event->arg_count ? event->args[0] : 0, event->ns));
        return true;
    case TRACE_END:
        return end_span(stacks, thread, event->name);
    case TRACE_TRACK_RUN:
    case TRACE_TRACK_RESUME:
        if (event->args[0])
            enter_track(stacks, thread, event);
        return true;
    case TRACE_TRACK_SUSPEND:
    case TRACE_TRACK_FINISH:
    case TRACE_TRACK_DESTROY:
        leave_track(stacks, thread, event);
        return true;
    case TRACE_GAP:
        bridge_gap(stacks, thread, event->args);
        return true;
    case TRACE_HOLD:
        hold(thread, event->args[0]);
        return true;
    case TRACE_RELEASE:
        release(stacks, thread->process, event);
        return true;
    case TRACE_NAME_OFF:
        EACH_THREAD (each, stacks)
            doom(stacks, each, event->name);
        return true;
    case TRACE_PROCESS_EXIT:
        close_all_parked(stacks, event->args[0], TRACE_TRUNCATED);
        if (event->args[0] < stacks->phase_capacity)
            stacks->phases[event->args[0]] = (struct since){0};
        if (event->args[0] < stacks->paused_capacity)
            stacks->paused_processes[event->args[0]] = false;
        return true;
    case TRACE_THREAD_EXIT:
        if (thread->exited)
            return true;
        /* The workers of a nested region exit as soon as they have passed its barrier. */
        if (event->args[0])
            end_held(stacks, thread);
        unwind_fully(stacks, thread, TRACE_TRUNCATED);
        thread->state = (struct since){0};
        thread->exited = true;
        break;
    case TRACE_STATE:
        if (top(thread)->flags & FRAME_RELEASED && thread->state.name == event->name)
            return true;
        thread->state = (struct since){event->ns, event->name};
        break;
    case TRACE_PHASE:
        ARRAY_REACH(stacks->phases, stacks->phase_capacity, thread->process);
        stacks->phases[thread->process] = (struct since){event->ns, event->name};
        break;
    case TRACE_PAUSE:
    case TRACE_RESUME:
        if (event->type == TRACE_PAUSE && event->args[0] == TRACE_REACH_SESSION)
            stacks_close_all(stacks, TRACE_TRUNCATED);
        stacks_set_paused(stacks,
                          event->args[0] == TRACE_REACH_PROCESS ? thread->process : event->thread,
                          event->args[0], event->type == TRACE_PAUSE);
        break;
    default:
        break;
    }
    pass(stacks, thread, event->type, NULL);
    return true;
}

/* ---- All at once ---- */

static void restate_since(struct stacks *stacks, const struct thread_stack *thread,
                          uint32_t process, struct since since, uint16_t flags)
{
    const struct frame frame = {.begin_ns = since.ns, .name = since.name};
    struct stack_change change = made_up(thread ? TRACE_STATE : TRACE_PHASE, flags, &frame);

    change.process = process;
    if (since.name)
        tell(stacks, thread, change);
}

struct restatement {
    struct stacks *stacks;
    uint16_t flags;
};

static void restate_parked(void *context, struct parked_track *parked)
{
    const struct restatement *restatement = context;

    tell_parked(restatement->stacks, parked, TRACE_BEGIN, restatement->flags);
}

void stacks_restate(struct stacks *stacks, uint16_t flags)
{
    restate_pauses(stacks, flags);
    for (size_t process = 0; process < stacks->phase_capacity; process++)
        restate_since(stacks, NULL, process, stacks->phases[process], flags);
    stacks_each_parked(stacks, restate_parked, &(struct restatement){stacks, flags});
    EACH_THREAD (thread, stacks) {
        thread->track = 0;
        restate_since(stacks, thread, thread->process, thread->state, flags);
        /* A thread that is in no span and stays silent would otherwise seem not to exist. */
        if (flags & TRACE_WINDOW && !thread->state.name && thread->count == 1 &&
            thread->has_begun && !thread->exited)
            tell(stacks, thread, made_up(TRACE_STATE, flags, NULL));
        for (const struct frame *frame = thread->frames + 1; frame <= top(thread); frame++) {
            bool is_run = frame->flags & FRAME_TRACK;

            if (is_run)
                thread->track = frame->arg;
            if (!(frame->flags & FRAME_RELEASED))
                tell(stacks, thread,
                     made_up(is_run ? TRACE_TRACK_RESUME : TRACE_BEGIN, flags, frame));
        }
    }
}

void stacks_close_all(struct stacks *stacks, uint16_t flags)
{
    EACH_THREAD (thread, stacks)
        unwind_fully(stacks, thread, flags);
    close_all_parked(stacks, UINT64_MAX, flags);
}

void stacks_clear(struct stacks *stacks)
{
    for (size_t slot = 0; slot < stacks->thread_capacity; slot++)
        free(stacks->threads[slot].frames);
    free(stacks->threads);
    free(stacks->phases);
    free(stacks->paused_processes);
    stacks_drop_parked(stacks);
    *stacks = (struct stacks){
        .on_change = stacks->on_change, .on_remark = stacks->on_remark, .context = stacks->context};
}
