#include "libproducer/adapters/functions/frames.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/common/jumps.h"

/* makecontext() leaves the stack pointer this close to the top. */
#define FRESH_BYTES 512

static struct frame no_frame;
static struct stack unstarted = {.frames = &no_frame}, changing = {.frames = &no_frame};

THREAD_LOCAL struct stack *volatile frames_quick = &unstarted;
static THREAD_LOCAL struct stack *own, *current;

/* A signal handler that interrupts a change records its calls, but keeps no frames. */
static bool begin_change(int *error)
{
    frames_quick = &changing;
    atomic_signal_fence(memory_order_seq_cst);
    *error = errno;
    if (!own || !current)
        current = own = stack_of_thread();
    if (current)
        return true;
    errno = *error;
    return false;
}

static void end_change(int error)
{
    errno = error;
    atomic_signal_fence(memory_order_seq_cst);
    frames_quick = current;
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): during a change, `own` and `current` are set.
 */

static void step(const struct stack *stack, enum cr_step which)
{
    if (stack->kind == STACK_OF_FIBER)
        cr_track_step(FIBER_NAME, stack_track(stack), which);
}

static void leave_signal_stack(void)
{
    if (current->kind == STACK_FOR_SIGNALS && current->next)
        current = current->next;
}

static void drop_to(size_t depth)
{
    current->depth = depth;
    if (depth > 0)
        return;
    step(current, CR_FINISH);
    step(current, CR_DESTROY);
    leave_signal_stack();
}

static void end_top(void)
{
    cr_end(stack_top(current)->name);
    drop_to(current->depth - 1);
}

/* For a call that was left in a way that we do not see, at some time since the last event. */
static void end_top_late(void)
{
    EMIT(END, stack_top(current)->name, "left_earlier:uint", {.u = 1});
    drop_to(current->depth - 1);
}

/* A handler's calls nest in those that it interrupted, and do not outlive a jump. */
static void move_to(struct stack *stack)
{
    while (current != stack && current->kind == STACK_FOR_SIGNALS) {
        if (current->depth)
            end_top();
        else
            leave_signal_stack();
    }
    if (current == stack)
        return;
    if (current->depth)
        step(current, CR_SUSPEND);
    if (current != own)
        stack_put_down(own, current);
    current = stack;
    if (current->depth)
        step(current, CR_RESUME);
}

/* For a switch that shows only by where the next call or return is. */
static void move_late_to(struct stack *stack)
{
    if (stack != current && current->kind != STACK_FOR_SIGNALS && current->depth && stack->depth)
        NOTICE_ONCE(
            "the program switches stacks by itself: from each switch to the next traced call "
            "or return, the time is charged to the function that ran before");
    move_to(stack);
}

static bool has_frame_at(const struct stack *stack, uintptr_t sp)
{
    size_t depth = stack->depth;

    while (depth && stack->frames[depth].sp < sp)
        depth--;
    return stack->frames[depth].sp == sp;
}

/* The stack that holds `sp`, or NULL. A fiber that it returns has been taken: move to it. */
static struct stack *find(uintptr_t sp)
{
    if (current != own && stack_holds(current, sp))
        return current;
    if (current->kind == STACK_FOR_SIGNALS && current->next != own &&
        stack_holds(current->next, sp))
        return current->next;

    /* A fiber's stack may be an array on the thread's, which may since have gone out of scope. */
    bool is_own = stack_holds(own, sp);
    struct stack *fiber = stack_pick_up(sp);

    if (fiber && is_own && fiber->departure != sp &&
        (sp <= stack_top(own)->sp || has_frame_at(own, sp))) {
        stack_put_down(own, fiber);
        fiber = NULL;
    }
    if (fiber || is_own)
        return fiber ? fiber : own;
    stack_measure_own(own);
    return stack_holds(own, sp) ? own : NULL;
}

static bool enter_handler(uintptr_t sp)
{
    stack_t area = {0};

    syscall(SYS_sigaltstack, NULL, &area);
    if (current->kind == STACK_FOR_SIGNALS || sp - (uintptr_t)area.ss_sp >= area.ss_size)
        return false;
    if (!own->for_signals && !(own->for_signals = stack_new(STACK_FOR_SIGNALS)))
        return false;
    own->for_signals->depth = 0;
    own->for_signals->low = (uintptr_t)area.ss_sp;
    own->for_signals->high = (uintptr_t)area.ss_sp + area.ss_size;
    own->for_signals->next = current;
    current = own->for_signals;
    return true;
}

/* Whether a call far below the last one on a fiber of unknown size merely has a large frame. */
static bool has_large_frame(const struct frame *frame)
{
#if defined(__x86_64__)
    /* The search ends at the latest where the call has put its return address. */
    if (!current->high && frame->sp < stack_top(current)->sp) {
        const void *const *word = (const void *const *)frame->sp;

        while (*word != frame->caller && (uintptr_t)word < stack_top(current)->sp)
            word++;
        return (uintptr_t)word + STACK_NEAR >= stack_top(current)->sp;
    }
#endif
    (void)frame;
    return false;
}

/* Whether `sp` is deep inside the frame of an open call, as in an array that serves as a stack. */
static bool is_inside_own_frame(uintptr_t sp)
{
    size_t depth = own->depth;

    while (depth > 1 && own->frames[depth - 1].sp < sp)
        depth--;
    return depth && sp > own->frames[depth].sp + STACK_NEAR;
}

static bool is_inlined(const struct frame *frame)
{
    return frame->caller == frame[-1].caller && frame->sp == frame[-1].sp;
}

/* Whether the innermost call is over, since a new one has taken its place on the stack. The stack
 * pointer also varies within a function, so those inlined there get the benefit of the doubt. */
static bool is_overwritten(const struct frame *frame)
{
    const struct frame *top = stack_top(current), *outer = top;

    if (!current->depth || frame->caller == top->caller)
        return current->depth && frame->sp > top->sp + STACK_NEAR;
    while (outer[-1].caller == top->caller)
        outer--;
    return frame->sp >= outer->sp;
}

static void move_for_call(const struct frame *frame)
{
    struct stack *stack = find(frame->sp);

    if (stack == own && is_inside_own_frame(frame->sp))
        stack = NULL;
    if (!stack && (enter_handler(frame->sp) || has_large_frame(frame)))
        return;
    if (!stack) {
        move_to(own);
        stack = stack_start_fiber(own, frame->sp);
    }
    move_late_to(stack ? stack : own);
    while (is_overwritten(frame))
        end_top_late();
}

bool frames_push(const struct frame *frame)
{
    int error;

    if (frames_quick == &changing || !begin_change(&error))
        return true;
    /* Outermost calls come here every time. */
    if (current != own || own->depth || !stack_holds(own, frame->sp))
        move_for_call(frame);

    bool has_room = stack_make_room(current);

    if (has_room) {
        if (!current->depth)
            step(current, CR_RUN);
        current->frames[current->depth + 1] = *frame;
        current->depth++;
    }
    end_change(error);
    return has_room;
}

static void go_to(uintptr_t sp, bool keeps_inlined)
{
    struct stack *stack = find(sp);

    move_to(stack ? stack : own);
    while (stack == current && current->depth &&
           (stack_top(current)->sp < sp ||
            (!keeps_inlined && stack_top(current)->sp == sp && is_inlined(stack_top(current)))))
        end_top();
}

static void go_to_context(const ucontext_t *target)
{
#if defined(__x86_64__)
    uintptr_t sp = target->uc_mcontext.gregs[REG_RSP], pc = target->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    uintptr_t sp = target->uc_mcontext.sp, pc = target->uc_mcontext.pc;
#endif
    uintptr_t low = (uintptr_t)target->uc_stack.ss_sp, high = low + target->uc_stack.ss_size;

    if (sp <= low || high - sp > FRESH_BYTES)
        return go_to(sp, true);

    /* It is new, unless it has calls open at or above this place. */
    struct stack *fiber = current != own && stack_holds(current, sp) ? NULL : stack_pick_up(sp);
    const struct stack *there = fiber ? fiber : current;
    bool goes_on =
        there != own && there->depth && there->frames[1].sp >= sp && there->start <= high;

    if (fiber)
        stack_put_down(own, fiber);
    if (goes_on)
        return go_to(sp, true);
    move_to(own);
    if (!(fiber = stack_start_fiber(own, sp)))
        return;
    fiber->low = low;
    fiber->high = high + 1; /* On arm64 it starts at the very top. */
    fiber->entry = (const void *)pc;
    fiber->link = target->uc_link;
    move_to(fiber);
}

static size_t depth_of(const struct stack *stack, const void *function)
{
    size_t depth = stack->depth;

    while (depth && stack->frames[depth].function != function)
        depth--;
    return depth;
}

void frames_return(const void *function, uintptr_t sp)
{
    int error;

    if (frames_quick == &changing || !begin_change(&error))
        return cr_end(code_recall((uintptr_t)function));

    /* A compiler may jump to the hook after it has given up the frame, so `sp` may be too high. */
    const struct frame *top = stack_top(current);
    bool is_last = top->function == function && sp - top->sp <= STACK_NEAR;
    struct stack *stack = is_last ? current : find(sp);

    if (stack && (depth_of(stack, function) || top->function != function || stack != own))
        move_late_to(stack);

    size_t depth = stack || top->function == function ? depth_of(current, function) : 0;

    if (depth) {
        const ucontext_t *link = depth == 1 && function == current->entry ? current->link : NULL;

        /* Readers mark the spans that an end cuts off, but an excluded function records none. */
        while (current->depth > depth && !cr_enabled(current->frames[depth].name))
            end_top_late();
        current->depth = depth;
        end_top();
        if (link)
            go_to_context(link);
    }
    end_change(error);
}

/* The rest may leave a signal handler, and with it a change that will never be finished. */
void frames_land(uintptr_t sp, bool (*is_left)(const void *site, const void *context),
                 const void *context)
{
    int error;

    if (!own || !begin_change(&error))
        return;
    go_to(sp, true);
    while (is_left && current->depth && is_left(stack_top(current)->site, context))
        end_top();
    end_change(error);
}

static void leave_for(uintptr_t sp, uintptr_t departure, bool keeps_inlined)
{
    int error;

    if (!own || !begin_change(&error))
        return;
    current->departure = departure;
    go_to(sp, keeps_inlined);
    end_change(error);
}

/* A function that calls setjmp() is never inlined, so all that was inlined in it has been left. */
void adapter_jump(uintptr_t sp)
{
    leave_for(sp, (uintptr_t)__builtin_frame_address(0), false);
}

void corering_adapter_return_to(uintptr_t frame)
{
    frames_land(frame, NULL, NULL);
}

void frames_go_to(uintptr_t sp, uintptr_t departure)
{
    leave_for(sp, departure, true);
}

void frames_switch(const ucontext_t *target, uintptr_t departure)
{
    int error;

    if (!target || !begin_change(&error))
        return;
    current->departure = departure;
    go_to_context(target);
    end_change(error);
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */
