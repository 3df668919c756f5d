/* Turns the replay into the calls of a visitor. To the reader, it is a table without rows. */
#include "libread/shown.h"
#include "libread/table.h"
#include "libtrace/include/gpu.h"

#define SHOWN_FLAGS (TRACE_TRUNCATED | TRACE_CLIPPED | TRACE_PARKED | TRACE_WINDOW)

struct visit {
    struct scan *scan;
    bool opened_by_event; /* The enter() that follows has been dealt with. */
    bool passing;         /* A span of a suspended task ends, which shows on no thread. */
    /* leave() comes before the event that has the arguments, so its edge is told a call late. */
    struct cr_trace_edge closing;
};

static inline struct cr_trace_event show_plainly(const struct scan *scan,
                                                 const struct replay_thread *thread,
                                                 const struct trace_event *event)
{
    return (struct cr_trace_event){
        .time_ns = event->time_ns,
        .start_ns = event->time_ns,
        .end_ns = event->time_ns,
        .thread = SHOWN(thread, thread->thread),
        .name = SHOWN(name, event->name),
        .kind = SHOWN(kind, event->kind),
        .args = (const union cr_trace_arg *)event->args,
        .arg_count = event->arg_count,
        .type = shown_types[event->type],
        .activity = thread->exited ? CR_TRACE_UNCLASSIFIED : (int)thread->activity,
        .cpu = event->cpu,
        .track = event->track,
        .serial = replay_serial(scan->replay),
    };
}

static struct cr_trace_event show(const struct scan *scan, const struct replay_thread *thread,
                                  const struct trace_event *event)
{
    const struct trace_extent extent = trace_event_extent(event);
    struct cr_trace_event shown = show_plainly(scan, thread, event);

    shown.start_ns = extent.start_ns;
    shown.end_ns = extent.end_ns;
    shown.flags = (event->flags & SHOWN_FLAGS) |
                  (trace_type_is_event(event->type) ? 0 : CR_TRACE_TRACER) |
                  (gpu_is_work(event) || gpu_launch_of(event) ? CR_TRACE_GPU : 0);
    return shown;
}

/* It has no thread if the span is not wanted. */
static inline struct cr_trace_edge edge_of(struct scan *scan, const struct replay_thread *thread,
                                           int64_t time_ns, const struct cr_trace_event *event)
{
    const struct replay_span *span = &thread->stack[thread->depth];
    const bool is_wanted = scan_wants(scan, thread->thread, span->name);

    return (struct cr_trace_edge){.time_ns = time_ns,
                                  .thread = is_wanted ? SHOWN(thread, thread->thread) : NULL,
                                  .name = SHOWN(name, span->name),
                                  .event = event,
                                  .track = span->track,
                                  .self_ns = span->self_ns,
                                  .role = span->role};
}

static inline void tell_edge(const struct cr_visitor *visitor, bool opens,
                             const struct cr_trace_edge *edge)
{
    __auto_type callback = opens ? visitor->open : visitor->close;

    if (callback && edge->thread)
        callback(visitor->context, edge);
}

static inline void settle(struct visit *visit, const struct cr_trace_event *end)
{
    if (!visit->closing.thread)
        return;
    visit->closing.event = end;
    tell_edge(&visit->scan->visitor, false, &visit->closing);
    visit->closing.thread = NULL;
}

static void on_event(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct scan *scan = ((struct visit *)self)->scan;
    const struct cr_visitor *visitor = &scan->visitor;

    if (!scan_wants(scan, thread->thread, event->name))
        return;

    const struct cr_trace_event shown = show(scan, thread, event);
    if (event->type != TRACE_SAMPLE) {
        if (visitor->event)
            visitor->event(visitor->context, &shown);
    } else if (visitor->sample && thread->activity != TRACE_UNCLASSIFIED) {
        /* As in the report, a paused thread has no samples. */
        visitor->sample(visitor->context, &shown,
                        SHOWN(call, trace_call_at(replay_reader(scan->replay), event->args[0].u)),
                        replay_sample_ns(event->args));
    }
}

static void on_event_or_edge(void *self, struct replay_thread *thread,
                             const struct trace_event *event)
{
    struct visit *visit = self;
    const enum trace_type type = event->type;
    const bool opens = type == TRACE_BEGIN || type == TRACE_TRACK_RUN || type == TRACE_TRACK_RESUME;

    if (!opens && type != TRACE_END && type != TRACE_TRACK_SUSPEND && type != TRACE_TRACK_FINISH) {
        settle(visit, NULL);
        on_event(visit, thread, event);
        return;
    }

    const struct cr_trace_event shown = show(visit->scan, thread, event);
    settle(visit, opens ? NULL : &shown);
    if (opens && !(event->flags & TRACE_PARKED)) {
        const struct cr_trace_edge edge = edge_of(visit->scan, thread, event->time_ns, &shown);

        tell_edge(&visit->scan->visitor, true, &edge);
        visit->opened_by_event = true;
    }
}

static void on_plain_edge(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct visit *visit = self;
    const struct cr_trace_event shown = show_plainly(visit->scan, thread, event);
    const struct cr_trace_edge edge = edge_of(visit->scan, thread, event->time_ns, &shown);

    settle(visit, NULL);
    tell_edge(&visit->scan->visitor, event->type == TRACE_BEGIN, &edge);
}

static void on_enter(void *self, struct replay_thread *thread, struct replay_span *span)
{
    struct visit *visit = self;

    if (visit->opened_by_event) {
        visit->opened_by_event = false;
        return;
    }
    settle(visit, NULL);

    /* It comes back with the task that has just been resumed, or else only to end. */
    visit->passing = span->role == REPLAY_TASK || span[-1].track != span->track;
    if (!visit->passing) {
        const struct cr_trace_edge edge = edge_of(visit->scan, thread, thread->now_ns, NULL);

        tell_edge(&visit->scan->visitor, true, &edge);
    }
}

static void on_leave(void *self, struct replay_thread *thread, struct replay_span *span)
{
    struct visit *visit = self;

    (void)span;
    if (visit->passing) {
        visit->passing = false;
        return;
    }
    settle(visit, NULL);
    visit->closing = edge_of(visit->scan, thread, thread->now_ns, NULL);
}

static void on_activity(void *self, struct replay_thread *thread, enum trace_activity activity)
{
    struct scan *scan = ((struct visit *)self)->scan;

    settle(self, NULL);
    if (query_wants_stream(&scan->query, thread->thread->process->stream))
        scan->visitor.activity(scan->visitor.context, SHOWN(thread, thread->thread), thread->now_ns,
                               (int)activity,
                               activity == TRACE_UNCLASSIFIED ? NULL : SHOWN(name, thread->state));
}

static bool wants_end(struct scan *scan, const struct replay_end *end)
{
    return end->selected && scan_wants(scan, end->thread->thread, end->name);
}

static struct cr_trace_end show_end(const struct replay_end *end)
{
    return (struct cr_trace_end){SHOWN(thread, end->thread->thread), SHOWN(name, end->name),
                                 end->time_ns, end->serial, end->cpu};
}

static void on_message(void *self, const struct replay_message *message)
{
    struct scan *scan = ((struct visit *)self)->scan;

    if (!wants_end(scan, &message->from) || !wants_end(scan, &message->to))
        return;

    const struct cr_trace_end from = show_end(&message->from), to = show_end(&message->to);
    const struct cr_trace_message shown = {
        .from = &from,
        .to = &to,
        .bytes = message->bytes,
        .tag = message->tag,
        .channel = message->channel,
        .id = message->id,
        .receiving_call = SHOWN(name, message->receiving_call),
        .receiving_since_ns = message->receiving_since_ns,
        .type = shown_types[message->type],
        .is_guess = message->is_guess,
        .is_belated = message->is_belated,
    };
    scan->visitor.message(scan->visitor.context, &shown);
}

static void finish(void *self)
{
    settle(self, NULL);
}

struct table visit_table(const struct cr_visitor *visitor)
{
    static const struct column_plan no_columns[1];
    const bool has_edges = visitor->open || visitor->close;

    return (struct table){
        .name = "visits",
        .columns = no_columns,
        .with_cpu = visitor->sample,
        .state_size = sizeof(struct visit),
        .consumer = {.types = REPLAY_ALL,
                     .event = has_edges ? on_event_or_edge : on_event,
                     .roles = has_edges ? REPLAY_ALL : 0,
                     .enter = on_enter,
                     .leave = on_leave,
                     .plain_edge = has_edges ? on_plain_edge : NULL,
                     .activity = visitor->activity ? on_activity : NULL,
                     .message = visitor->message ? on_message : NULL},
        .finish = finish,
    };
}

int32_t cr_read_node(const struct cr_trace_stream *shown, int32_t cpu)
{
    const struct trace_stream *stream = (const struct trace_stream *)shown;

    for (uint32_t i = 0; cpu >= 0 && i < stream->ring_count; i++) {
        if (stream->rings[i].cpu == cpu)
            return stream->rings[i].node;
    }
    return -1;
}
