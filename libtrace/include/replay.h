/*
 * One pass over a trace that keeps what analyses and exporters share: each thread's stack and
 * activity, each process's phase, and the messages and flows in flight.
 *
 * Consumers see only the selection. Where it starts or stops in the middle of a span or task, the
 * replay makes up begins, ends, resumes and suspends with TRACE_CLIPPED | TRACE_WINDOW, as the
 * reader does for a time window, and restates the state and the phase. So event.h's promises of
 * balance and order hold for every selection.
 *
 * An event with a supplied time is selected by that time, and an interval is cut at the same edges,
 * with the same flags. If its thread is not selected just then, event() gets a `thread` that has
 * exited, is in no span and no process, and lasts only for that call.
 *
 * With `with_cpu`, the sampler's events (samples.h) come to event() like any other, so a sample
 * finds the thread's spans of that moment. A TRACE_CPU_STATE is made up where a thread enters the
 * selection, and an unknown one where it leaves or exits and after TRACE_SAMPLES_LOST.
 *
 * A replay belongs to one thread at a time, and shares nothing with another.
 */
#ifndef LIBTRACE_INCLUDE_REPLAY_H
#define LIBTRACE_INCLUDE_REPLAY_H

#include <stdatomic.h>

#include "libtrace/include/reader.h"
#include "libtrace/include/samples.h"
#include "libtrace/include/selection.h"

#define REPLAY_MAX_CONSUMERS 31
#define REPLAY_MAX_UNMATCHED (1u << 19) /* Past it, the oldest is given up. */

/* What a span means, as told by its fields (CR_FIELDS_* in corering.h). */
enum replay_role {
    REPLAY_PLAIN,
    REPLAY_TASK, /* Not a span of the trace: a track, from its run to its finish. */
    REPLAY_PEER,
    REPLAY_LOCK,
    REPLAY_JOIN,
    REPLAY_REGION,
    REPLAY_BARRIER,
    REPLAY_COLLECTIVE,
    REPLAY_ROLE_COUNT,
};

/* A span goes off its thread's stack when it ends, and while its track is suspended. */
struct replay_span {
    const struct trace_name *name;
    int64_t begin_ns;   /* No earlier than the selection. */
    int64_t entered_ns; /* When it last came onto a stack. */
    int64_t earlier_ns; /* Time on a stack before that. */
    int64_t self_ns;    /* Time on top of the stack since entered_ns, up to the thread's now_ns. */
    uint32_t mark;      /* Free for one consumer of the replay. */
    uint32_t depth;     /* As in its begin. */
    uint32_t classified_depth;       /* Of the innermost span that has an activity, or 0. */
    uint8_t activity;                /* That span's enum trace_activity; otherwise working. */
    uint8_t role;                    /* enum replay_role */
    bool ending;                     /* During leave(): it will not enter again. */
    uint16_t flags;                  /* Of its begin and, during leave(), of its end. */
    uint16_t begin_flags, end_flags; /* The same, apart, if `flags` has TRACE_CLIPPED. */
    const struct trace_kind *kind;
    uint64_t track; /* That it nests on, or 0. A task's own. */
    union {         /* By role; zeros where the begin was clipped. */
        union trace_arg args[6];
        struct {
            int64_t rank, tag;
            uint64_t channel;
        } peer;
        struct {
            int64_t holder;
            uint64_t address;
        } lock;
        struct {
            int64_t tid;
        } join;
        struct {
            uint64_t id, members;
        } region;
        struct {
            uint64_t channel, sequence, members;
            int64_t root;
            uint64_t sent, received;
        } collective;
    };
};

/* Each moment of each thread is one of these. */
enum replay_part {
    REPLAY_UNRECORDED,
    REPLAY_WORK,
    REPLAY_OVERHEAD, /* Of a runtime. */
    REPLAY_BLOCKED,  /* Also in I/O, and in a wait of which the trace does not say how it waits. */
    REPLAY_SPINNING,
    REPLAY_POLLING,
    REPLAY_PREEMPTED, /* It has work, but no core. */
    REPLAY_UNKNOWN,
    REPLAY_PART_COUNT,
};

static inline bool replay_part_waits(enum replay_part part)
{
    return part >= REPLAY_BLOCKED && part <= REPLAY_POLLING;
}

struct replay_process {
    const struct trace_process *process;
    const struct trace_name *phase; /* NULL before the first. */
    GQueue threads;                 /* The struct replay_thread that have not exited. */
};

struct replay_thread {
    /* stack[1] to stack[depth]: its own spans, then each task it runs with that task's spans.
     * stack[0] has no name, and stands for the time outside them all. */
    struct replay_span *stack;
    uint32_t depth;
    /* That of the innermost classified span or of the state, whichever came last; working if there
     * is neither. TRACE_UNCLASSIFIED only while recording is paused. A thread that would be
     * working, but that the sampler sees blocked or in an idle loop, is waiting. A sample's verdict
     * is in force during its event(), and until the next sample that falls outside marked waits. */
    enum trace_activity activity;
    int64_t now_ns;                            /* Its times are summed up to here. */
    int64_t activity_ns[TRACE_ACTIVITY_COUNT]; /* Within the selection. */
    const struct trace_thread *thread;
    struct replay_process *process;
    const struct trace_name *state; /* NULL for none. */
    void *mark;                     /* Free for one consumer of the replay. */
    int64_t first_ns;               /* Its first selected event, if ever_selected. */
    bool selected;                  /* At present. */
    bool ever_selected;
    bool exited;
    bool is_foreign;                    /* Of another host than the one replayed: see ahead.h. */
    bool is_sampled;                    /* A sampler has said something about it. */
    enum trace_cpu_state cpu_state;     /* During event(), a new one is not yet in force. */
    const struct trace_call *last_call; /* Of its last sample, selected or not; or NULL. */
    int64_t last_call_ns;
    /* How long it waited in its latest row of polls, and when that was recorded. Without samples,
     * this time moves from working to waiting in activity_ns only then. */
    int64_t polled_ns, polled_until_ns;
};

/* A thread's selected time up to its now_ns, without pauses, by the context switches alone. A loss
 * moves time that was already counted to TRACE_CPU_UNKNOWN. */
struct replay_cpu_split {
    int64_t ns[TRACE_CPU_STATE_COUNT];
};

/* The same time by all that is known: the switches, the kernel's counts and the samples. */
struct replay_cpu_use {
    int64_t running_ns, preempted_ns, blocked_ns, unknown_ns; /* These add up to it. */
    int64_t waking_ns; /* Of preempted_ns: woken, but TRACE_CPU_BLOCKED for want of a core. */
    int64_t unmarked_wait_ns; /* Of activity_ns[TRACE_WAITING]: blocked, though no span said so. */
    uint64_t samples;
    int64_t sampled_ns; /* The CPU time that they stand for. */
    bool has_switches;  /* Without them and without counts, only running_ns is known. */
    bool has_counts;    /* From TRACE_CPU_USE, which alone gives the faults. */
    int64_t kernel_ns;  /* Of running_ns. */
    int64_t minor_faults, major_faults;
};

/* The CPU time that a sample with these arguments stands for. No sampler is slower than 1 Hz. */
static inline int64_t replay_sample_ns(const union trace_arg *args)
{
    return (int64_t)MIN(args[1].u, 1000000000);
}

/* One end of a message or flow. */
struct replay_end {
    struct replay_thread *thread;
    const struct trace_name *name;
    int64_t time_ns;
    uint64_t track;
    uint64_t serial; /* replay_serial() at its event. */
    int32_t cpu;
    bool selected;
};

/* Between hosts, `to` may be earlier than `from` by the error of their alignment. */
struct replay_message {
    struct replay_end from, to;
    enum trace_type type; /* TRACE_SEND, TRACE_MULTICAST or TRACE_FLOW_OUT */
    uint64_t bytes;       /* As sent. A flow has only an id. */
    int64_t tag;
    uint64_t channel;
    uint64_t id;
    /* The communicating or waiting span that the receive is directly in, or NULL. */
    const struct trace_name *receiving_call;
    int64_t receiving_since_ns; /* Earlier than that span by any polling that led up to it. */
    bool is_guess;              /* Paired by order alone, though ends may be missing. */
    bool is_belated;            /* Paired by a mark that came after both ends. */
};

#define REPLAY_BIT(type_or_role) (UINT64_C(1) << (type_or_role))
#define REPLAY_ALL UINT64_MAX
/* Among the types: only those begins and ends that have arguments. */
#define REPLAY_SPANS_WITH_FIELDS REPLAY_BIT(TRACE_TYPE_COUNT)

/*
 * Any callback may be NULL. For one event they come in the order leave, event, enter, activity,
 * message. During event(), a span that begins or ends, and a task that starts or stops, is on top
 * of the thread's stack (unless TRACE_PARKED), and a new state or phase is not yet in force.
 */
struct replay_consumer {
    void *context;

    uint64_t types; /* REPLAY_BIT() of each enum trace_type that event() wants. */
    void (*event)(void *context, struct replay_thread *thread, const struct trace_event *event);

    /* The time is thread->now_ns, and `span` is the top of the stack. A span that ends while its
     * track is suspended enters once more for no time, on the thread that reports the end. */
    uint64_t roles;      /* REPLAY_BIT() of each enum replay_role that these two want. */
    uint64_t activities; /* If not 0: only spans whose own name has one of these activities. */
    void (*enter)(void *context, struct replay_thread *thread, struct replay_span *span);
    void (*leave)(void *context, struct replay_thread *thread, struct replay_span *span);

    /* For speed, this may be called alone in place of event() and enter() or leave(), for a
     * selected begin or end that has no arguments and no flags. */
    void (*plain_edge)(void *context, struct replay_thread *thread,
                       const struct trace_event *event);

    /* From thread->now_ns on, the thread does this. TRACE_UNCLASSIFIED says that nothing is known:
     * it has exited, is paused or has left the selection, or the replay is over. */
    void (*activity)(void *context, struct replay_thread *thread, enum trace_activity activity);

    /* At the later of its two events unless it is belated, if either end is selected. */
    void (*message)(void *context, const struct replay_message *message);

    /* Also see what is not selected, without the selection's made-up events. */
    bool everywhere;
};

/* All zeros replays the whole trace once. */
struct replay_options {
    const struct selection *selection; /* Must outlive the replay. */
    bool follow;                       /* This and the next two are as in trace_options. */
    struct trace_hosts hosts;
    struct name_owners *name_owners;
    struct trace_subset subset; /* Makes it the replay of one host among several. */
    bool with_cpu;              /* Also what the samplers saw. */
    bool without_matching; /* Saves time where no one needs messages or the unmatched counts. */
    bool continued;   /* Another replay starts at to_ns + 1, so this one counts time up to there. */
    bool leaves_open; /* The end of a window ends no span, so the stacks show that moment. */
    const struct selection *whole; /* If this is one of several: what they cover together. */
    /* Selects events with supplied times by their recording, as a follower does too. It adds,
     * uncut, those from the window that were recorded up to `later_ns` after it. */
    bool as_recorded;
    int64_t later_ns;
    const atomic_bool *cancel; /* Any thread or signal handler may set it. */
    void (*on_problem)(void *context, enum trace_problem problem, const char *message);
    void (*on_progress)(void *context, double fraction); /* Now and then, with about 0 to 1. */
    void *context;
};

/* Of the selected ends. Those in flight count as unmatched. */
struct replay_totals {
    uint64_t events;
    uint64_t dropped;
    uint64_t samples;      /* Of threads that were not paused. */
    uint64_t lost_samples; /* And switches, of any thread of their host. */
    uint64_t unmatched_sends;
    uint64_t unmatched_receives;
    uint64_t unmatched_flows;
    int64_t first_ns; /* The first and last selected moments, if there are events. */
    int64_t last_ns;
    int64_t selected_ns; /* Time during which any thread was selected. */
};

/* Messages without an id that are in flight, and so shift the matching of those that follow. */
struct replay_backlog {
    int64_t from_rank, to_rank, tag;
    uint64_t channel, job;
    int64_t count; /* Sends that await their receive; if negative, the other way round. */
};

enum replay_status {
    REPLAY_MORE,
    REPLAY_CAUGHT_UP, /* Following, and nothing new has been written. */
    REPLAY_DONE,
    REPLAY_CANCELLED,
};

struct replay;

/* Returns NULL with a message in `error`. `options` may be NULL. */
struct replay *replay_open(const char *directory, const struct replay_options *options,
                           char error[TRACE_ERROR_SIZE]);
void replay_close(struct replay *replay);

/* Copies `consumer`. Add them all before the first step; they are called in that order. */
void replay_add(struct replay *replay, const struct replay_consumer *consumer);

/* Before the first step. Tells when a thread enters the selection or leaves it, but for its exit
 * and the end of the replay. thread->selected says which. */
typedef void replay_edge(void *context, const struct replay_thread *thread, int64_t ns);
void replay_watch_edges(struct replay *replay, replay_edge *on_edge, void *context);

/* Whether the selection, or the cut that is read, may lack some threads of a job. */
bool replay_lacks_threads(const struct replay *replay);

/* Replays at most `limit` events. Never waits. */
enum replay_status replay_step(struct replay *replay, uint64_t limit);

/* Steps until the status is not REPLAY_MORE. */
enum replay_status replay_run(struct replay *replay);

/* How much of the selection's time lies before `ns`, as on_progress() gets it. */
double replay_fraction_at(const struct replay *replay, const struct trace_summary *summary,
                          int64_t ns);

/* Between steps: sums every living thread's times up to the reader's position. */
void replay_settle(struct replay *replay);

/* Sums one thread's times up to the event being replayed. For callbacks. */
void replay_settle_thread(struct replay *replay, struct replay_thread *thread);

/* Counts sends, multicasts, receives and flow events from 1, selected or not. During event() it
 * identifies that event, the same in every pass over the same selection. */
uint64_t replay_serial(const struct replay *replay);

/* An array of struct replay_backlog, to g_array_unref(). During event(), as before that event. */
GArray *replay_backlog(const struct replay *replay);

/* Before the first step of a replay that seeks to where the backlog was taken. The other ends of
 * these messages then pass without a message(). */
void replay_seed_backlog(struct replay *replay, const struct replay_backlog *backlog, size_t count);

struct trace_reader *replay_reader(const struct replay *replay);
void replay_count(const struct replay *replay, struct replay_totals *totals);

/* By the reader's thread index; NULL for one with no event yet. They live as long as the replay. */
uint32_t replay_thread_count(const struct replay *replay);
struct replay_thread *replay_thread_at(const struct replay *replay, uint32_t index);

/* Whether `with_cpu` has found a sampler's stream so far. */
bool replay_has_sampler(const struct replay *replay);

struct replay_cpu_split replay_cpu_split(const struct replay_thread *thread);
struct replay_cpu_use replay_cpu_use(const struct replay_thread *thread);

/* The part of thread->activity_ns[activity] that the switches put in this state. */
int64_t replay_cpu_ns(const struct replay_thread *thread, enum trace_cpu_state state,
                      enum trace_activity activity);

/* Of the time that its spans call work, how much has turned out to be this part instead: overhead,
 * blocked, spinning, polling or unknown. Only the last is still in activity_ns[TRACE_WORKING]. */
int64_t replay_unmarked_ns(const struct replay_thread *thread, enum replay_part part);

/* Whether it has recorded anything that a library's helper thread would not. */
bool replay_shows_work(const struct replay_thread *thread);

/* A living thread of the process, or NULL. */
struct replay_thread *replay_find_tid(const struct replay_process *process, int64_t tid);

/* Whether the event is a mark which says that a send moved no message after all. */
bool replay_is_withdrawal(const struct trace_event *event);

/* "working", "idle", "waiting", "runtime", "communicating", "io"; "unrecorded" for unclassified. */
const char *replay_activity_name(enum trace_activity activity);

#endif
