/* Shared by the parts of the replay, which are named at the end. */
#ifndef LIBTRACE_REPLAY_PRIVATE_H
#define LIBTRACE_REPLAY_PRIVATE_H

#include "libtrace/include/ahead.h"
#include "libtrace/include/partial.h"
#include "libtrace/replay/idle_loops.h"
#include "libtrace/replay/matcher.h"

typedef uint32_t consumer_set; /* A bit for each index. */

/* Who is told of what. */
struct audience {
    const struct replay_consumer *consumers;
    consumer_set event[TRACE_TYPE_COUNT];
    consumer_set with_fields; /* Also told of begins and ends that have arguments. */
    consumer_set enter[REPLAY_ROLE_COUNT][TRACE_ACTIVITY_COUNT];
    consumer_set leave[REPLAY_ROLE_COUNT][TRACE_ACTIVITY_COUNT];
    consumer_set activity, message;
};

/* Calls one callback of each consumer in a set. The first three have a call instruction each, whose
 * target the CPU can foresee. */
#define TELL(audience, set, ...)                                                                   \
    for (consumer_set untold = (set); untold;) {                                                   \
        TELL_NEXT(audience, __VA_ARGS__)                                                           \
        TELL_NEXT(audience, __VA_ARGS__)                                                           \
        TELL_NEXT(audience, __VA_ARGS__)                                                           \
    }
#define TELL_NEXT(audience, callback, ...)                                                         \
    {                                                                                              \
        const struct replay_consumer *told = &(audience)->consumers[__builtin_ctz(untold)];        \
                                                                                                   \
        told->callback(told->context, __VA_ARGS__);                                                \
        if (!(untold &= untold - 1))                                                               \
            break;                                                                                 \
    }

struct process {
    struct replay_process public;
    GHashTable *by_tid;
    GHashTable *suspended;    /* struct track, by id */
    GArray *selected_phases;  /* When it was in one: struct trace_extent. May be NULL. */
    int64_t lost_ns;          /* When events of it were last lost. */
    int64_t met_ns, ended_ns; /* Its first event, and the latest exit of a thread. */
    uint32_t selected_threads;
    bool in_selected_phase;
    bool measuring;
    bool paused;
};

struct polls {
    int64_t measured_ns;           /* By the adapter, less what the switches have shown. */
    int64_t off_core_ns;           /* Of its unmarked time, up to the last call or run. */
    int64_t waited_ns, unknown_ns; /* Taken from its work so far. */
    int64_t covered_ns, room_ns;   /* The end of the runs, and how much of the last is left. */
    int64_t call_ns;               /* When the call began that received what it polled for, or 0. */
};

struct thread {
    struct replay_thread public;
    const struct audience *audience;
    uint32_t capacity;
    uint32_t state_depth; /* Spans above this depth began after the state. */
    enum trace_activity state_activity;
    enum trace_activity announced;
    bool quick;  /* See is_quick(). It may be false for longer than it need be. */
    bool silent; /* Paused in any way, or the collector's own. */
    bool paused;
    bool unread;            /* Its stream has a gap here. */
    bool is_cut_out;        /* It is in a pause with TRACE_REACH_CUT. */
    bool stand_in;          /* So far it has only carried what the reader says of its process. */
    bool wanted;            /* By the selection's ranks and threads... */
    int32_t wanted_rank;    /* ...when it had this rank. */
    uint8_t activities_met; /* A bit for that of each span and state. */
    uint8_t
        last_seen; /* The enum replay_part that the last sample showed in place of work, or 0. */
    uint8_t overruled; /* Likewise, what it does now though its spans say that it works. */
    struct polls polls;
    struct cpu *cpu;      /* NULL until a sampler speaks of it. */
    GArray *kept_periods; /* Between such pauses; NULL before the first. */
    GList link;
    GList process_link;
    GQueue shown_tracks;
};

/* A suspended track. spans[0] is the task, which has no name until it has been seen to run. */
struct track {
    uint64_t id;
    struct thread *shown_on; /* NULL unless the selection's consumers hold it open. */
    GList link;
    uint32_t count;
    struct replay_span spans[];
};

struct supplied {
    bool is_placed; /* Otherwise events are selected by the time of their recording. */
    struct trace_extent window;
    GArray *measured; /* The selected measurement intervals: struct trace_extent. May be NULL. */
    GQueue deferred;  /* Events that end ahead of the replay. */
};

struct ahead {
    struct replay_ahead public;
    GQueue blocks;
};

struct replay {
    struct selection narrowed; /* The caller's, within the window of a cut. It owns nothing. */
    struct trace_excerpt excerpt;
    replay_edge *on_edge;
    void *edge_context;
    struct trace_reader *reader;
    struct thread **threads;
    uint32_t thread_count;
    uint32_t thread_capacity;
    GArray *roles; /* By kind, a uint8_t: its role plus 1, or 0 if not yet known. */
    bool gated;    /* The reader's window alone does not make the selection. */
    bool in_window;
    bool paused;
    bool has_left_open; /* See leaves_open. */
    bool done;
    int64_t now_ns;
    int64_t from_ns;
    int64_t damaged_ns;
    int64_t selected_since_ns;
    uint32_t selected_threads;
    uint32_t measuring_processes;
    uint32_t interval;
    struct replay_totals totals;
    struct replay_options options;
    GPtrArray *processes;
    GQueue living; /* The processes' threads, once more. */
    struct matcher matcher;
    struct idle_loops idle_loops;
    struct supplied supplied;
    struct ahead ahead;
    GArray *selected_periods; /* Of a subset, or of those merged: struct trace_extent. */
    uint32_t consumer_count;
    struct replay_consumer consumers[REPLAY_MAX_CONSUMERS];
    struct replay_consumer plain_consumers[REPLAY_MAX_CONSUMERS]; /* With plain_edge() instead. */
    struct audience of_selected, of_unselected, of_edges, of_plain_edges;
};

static inline struct process *process_of(const struct thread *thread)
{
    return (struct process *)thread->public.process;
}

static inline bool is_collector(const struct thread *thread)
{
    return thread->public.thread->tid == 0;
}

static inline struct replay_span *top_of(struct thread *thread)
{
    return &thread->public.stack[thread->public.depth];
}

static inline void advance_if(struct thread *thread, int64_t now_ns, bool selected)
{
    int64_t elapsed = now_ns - thread->public.now_ns;

    thread->public.now_ns = now_ns;
    if (G_LIKELY(selected)) {
        top_of(thread)->self_ns += elapsed;
        thread->public.activity_ns[thread->public.activity] += elapsed;
    }
}

static inline void advance(struct thread *thread, int64_t now_ns)
{
    advance_if(thread, now_ns, thread->public.selected);
}

static inline void tell_event(const struct audience *audience, struct thread *thread,
                              const struct trace_event *event)
{
    bool with_fields = (event->type == TRACE_BEGIN || event->type == TRACE_END) && event->arg_count;

    TELL(audience, audience->event[event->type] | (with_fields ? audience->with_fields : 0), event,
         &thread->public, event)
}

static inline void tell_enter(const struct audience *audience, struct thread *thread,
                              struct replay_span *span)
{
    TELL(audience, audience->enter[span->role][span->name->activity], enter, &thread->public, span)
}

static inline void tell_leave(const struct audience *audience, struct thread *thread,
                              struct replay_span *span)
{
    TELL(audience, audience->leave[span->role][span->name->activity], leave, &thread->public, span)
}

static inline void tell_activity(const struct replay *replay, struct thread *thread,
                                 enum trace_activity activity)
{
    thread->announced = activity;
    TELL(&replay->of_selected, replay->of_selected.activity, activity, &thread->public, activity)
}

/* Makes room on top of the stack, and returns it. */
static inline struct replay_span *push(struct thread *thread)
{
    if (G_UNLIKELY(++thread->public.depth == thread->capacity)) {
        thread->capacity *= 2;
        thread->public.stack = g_renew(struct replay_span, thread->public.stack, thread->capacity);
    }
    return top_of(thread);
}

static inline void pop(struct thread *thread)
{
    thread->public.depth--;
    thread->state_depth = MIN(thread->state_depth, thread->public.depth);
}

/* Starts the clock of the span on top, and gives it its own activity or the one around it. */
static inline void enter_top(struct thread *thread, struct replay_span *span)
{
    enum trace_activity own = span->name->activity;

    span->entered_ns = thread->public.now_ns;
    span->self_ns = 0;
    span->ending = false;
    if (own == TRACE_UNCLASSIFIED && span->role == REPLAY_TASK)
        own = TRACE_WORKING;
    thread->activities_met |= 1u << own;
    span->activity = own ? own : span[-1].activity;
    span->classified_depth = own ? thread->public.depth : span[-1].classified_depth;
}

static inline void set_ending(struct replay_span *span, uint16_t flags)
{
    span->ending = true;
    span->begin_flags = span->flags;
    span->end_flags = flags;
    span->flags |= flags;
}

/* ahead.c */
void ahead_note_damage(struct replay *replay);
void ahead_clear(struct ahead *ahead);

/* audience.c */
void audiences_init(struct replay *replay);
/* Tells of a change in what a thread does. */
void replay_announce(struct replay *replay, struct thread *thread);

/* cpu.c: the sampler's events. */
void cpu_take(struct replay *replay, struct thread *thread, const struct trace_event *event);
/* Whether the sampler saw the last of the thread shortly before the collector noticed its exit. */
bool cpu_has_ended_before(const struct thread *thread, int64_t exit_ns);
void cpu_judge_sample(struct replay *replay, struct thread *thread, const union trace_arg *args);
void cpu_carry(struct partial *partial, struct thread *thread);
enum trace_activity cpu_overrule(struct thread *thread, enum trace_activity marked);
int64_t cpu_move_work_to_waiting(struct thread *thread, int64_t ns); /* Returns how much it did. */
int64_t cpu_overruled_ns(const struct thread *thread, enum replay_part part);
/* Makes up a TRACE_CPU_STATE, unless the thread's state is unknown already. */
void cpu_tell_state(struct replay *replay, struct thread *thread, const struct audience *audience,
                    enum trace_cpu_state state, uint16_t flags);

static inline void update_activity(struct replay *replay, struct thread *thread)
{
    const struct replay_span *top = top_of(thread);
    enum trace_activity activity = top->activity;

    if (thread->state_activity && thread->state_depth >= top->classified_depth)
        activity = thread->state_activity;
    if (G_UNLIKELY(thread->public.cpu_state == TRACE_CPU_BLOCKED || thread->last_seen))
        activity = cpu_overrule(thread, activity);
    thread->public.activity = G_UNLIKELY(thread->silent) ? TRACE_UNCLASSIFIED : activity;
    if (replay->of_selected.activity)
        replay_announce(replay, thread);
}

/* events.c: takes the next `count` events. Returns false if the reader has fewer. */
bool events_take(struct replay *replay, uint64_t count);

/* polls.c: takes any interval. */
void polls_take(struct replay *replay, struct thread *thread, const struct trace_event *event);
void polls_note_call(struct thread *thread); /* No run reaches back beyond this. */

/* roles.c */
enum replay_role roles_learn(struct replay *replay, const struct trace_kind *kind);

static inline enum replay_role role_of(struct replay *replay, const struct trace_kind *kind)
{
    const GArray *roles = replay->roles;
    const uint8_t known = kind->index < roles->len ? g_array_index(roles, uint8_t, kind->index) : 0;

    return G_LIKELY(known) ? known - 1u : roles_learn(replay, kind);
}

/* `is_plain` is a constant: true where the begin is known to give its span no role. */
static inline __attribute__((always_inline)) void describe_span(struct replay *replay,
                                                                struct replay_span *span,
                                                                const struct trace_event *begin,
                                                                bool is_plain)
{
    span->name = begin->name;
    span->kind = begin->kind;
    span->begin_ns = begin->time_ns;
    span->earlier_ns = 0;
    span->mark = 0;
    span->depth = begin->depth;
    span->flags = begin->flags;
    span->track = begin->track;
    span->role = REPLAY_PLAIN;
    if (is_plain || !begin->arg_count)
        return;
    span->role = role_of(replay, begin->kind);
#pragma GCC unroll 6
    for (unsigned i = 0; i < G_N_ELEMENTS(span->args); i++)
        span->args[i].u = i < begin->arg_count ? begin->args[i].u : 0;
}

/* threads.c */
void threads_init(struct replay *replay);
void threads_clear(struct replay *replay);
struct thread *threads_add(struct replay *replay, const struct trace_event *event);
void threads_check_stand_in(struct replay *replay, struct thread *thread,
                            const struct trace_event *event);
void threads_end(struct replay *replay, struct thread *thread);
void threads_note_loss(struct replay *replay, struct thread *thread);
void threads_pause_or_resume(struct replay *replay, struct thread *thread,
                             const struct trace_event *event);
void threads_set_state(struct replay *replay, struct thread *thread,
                       const struct trace_name *state);

/* tracks.c: tasks that move between threads. */
void tracks_run(struct replay *replay, struct thread *thread, const struct trace_event *event);
void tracks_stop(struct replay *replay, struct thread *thread, const struct trace_event *event);
void tracks_off_thread(struct replay *replay, struct thread *thread,
                       const struct trace_event *event);
void tracks_hide(struct replay *replay, struct track *track);

/* supplied.c: events with times of their own. */
void supplied_plan(const struct replay_options *options, struct trace_options *reading);
void supplied_start(struct replay *replay);
void supplied_clear(struct replay *replay);
void supplied_note_period(GArray **periods, bool starts, int64_t now_ns);
void supplied_take(struct replay *replay, const struct trace_event *event);
void supplied_catch_up(struct replay *replay, int64_t until_ns);

/* edges.c: the limits of the selection. */
void edges_stop(struct replay *replay, struct thread *thread);
void edges_check(struct replay *replay, struct thread *thread);
void edges_open_window(struct replay *replay);
void edges_cut(struct replay *replay, struct thread *thread, bool is_cut_out);
void edges_phase(struct replay *replay, struct thread *thread, const struct trace_event *event);
void edges_measure(struct replay *replay, struct thread *thread, const struct trace_event *event);
void edges_open_span(struct replay *replay, struct thread *thread, struct replay_span *span);
void edges_make_up_end(struct replay *replay, struct thread *thread, const struct replay_span *span,
                       uint16_t flags);

#endif
