/* One row for each span and each task, when it ends. */
#include "libread/arguments.h"

enum { NAME, START, DURATION, SELF, SUSPENDED, DEPTH, PARENT, KIND, TRACK, ARGS, FLAGS, THREAD };
enum { CELLS = THREAD + 1 };

/* What the replay does not keep of an open span. Its `mark` is a position in `notes`, plus 1. */
struct note {
    GString *arguments;
    int64_t earlier_self_ns;
    const struct trace_name *parent; /* If was_suspended, since it may end away from its parent. */
    uint32_t next_free;
    bool was_suspended;
    bool is_counted; /* Among the scan's open_rows. */
};

struct spans {
    struct scan *scan;
    GArray *notes;
    uint32_t first_free;
    GString *scratch;
    bool wants_all;
    /* The span that has just left, if it got a row. The arguments of its end are still to come. */
    const struct trace_kind *ending;
};

static struct note *note_of(struct spans *spans, struct replay_span *span)
{
    if (!span->mark) {
        span->mark = spans->first_free ?: spans->notes->len + 1;

        struct note *note = ELEMENT(spans->notes, struct note, span->mark - 1);
        spans->first_free = note->next_free;
        *note =
            (struct note){.arguments = g_string_truncate(note->arguments ?: g_string_new(NULL), 0)};
    }
    return &g_array_index(spans->notes, struct note, span->mark - 1);
}

static void free_note(struct spans *spans, struct replay_span *span)
{
    struct note *note = note_of(spans, span);

    spans->scan->open_rows -= note->is_counted;
    note->next_free = spans->first_free;
    spans->first_free = span->mark;
    span->mark = 0;
}

static inline bool is_wanted(struct scan *scan, const struct replay_thread *thread,
                             const struct replay_span *span)
{
    /* A task that is first seen at its resume began in an earlier part, and so did its spans. */
    if (span->track && scan->query.part_from_ns &&
        (span->ending ? span->begin_flags : span->flags) & TRACE_CLIPPED)
        return false;
    return scan_wants_start(scan, span->begin_ns) && scan_wants(scan, thread->thread, span->name);
}

/* A task is nobody's child: it may run inside another span each time. */
static inline const struct trace_name *parent_of(const struct replay_span *span)
{
    return span->role != REPLAY_TASK && span[-1].track == span->track ? span[-1].name : NULL;
}

/* Inlined, it loses what does not apply to a plain span. */
static inline __attribute__((always_inline)) void add_row(struct spans *spans,
                                                          const struct replay_thread *thread,
                                                          const struct replay_span *span,
                                                          const struct note *note)
{
    union cell *row = scan_add_row(spans->scan);
    row[NAME].name = span->name;
    row[START].number = span->begin_ns;
    row[DURATION].number = thread->now_ns - span->begin_ns;
    row[SELF].number = span->self_ns + (note ? note->earlier_self_ns : 0);
    row[SUSPENDED].number = span->entered_ns - span->begin_ns - span->earlier_ns;
    row[DEPTH].number = span->depth;
    row[PARENT].name = note && note->was_suspended ? note->parent : parent_of(span);
    row[KIND].text = span->role == REPLAY_TASK ? "task" : "span";
    row[TRACK].number = (int64_t)span->track;
    row[ARGS].text = note ? scan_keep(spans->scan, note->arguments->str) : "";
    row[FLAGS].text = flags_word(span->flags);
    row[THREAD].thread = thread->thread;
    spans->ending = span->kind;
}

/* Only a part that has an end needs to know when its spans are over. */
static __attribute__((noinline)) void
count_as_open(struct spans *spans, const struct replay_thread *thread, struct replay_span *span)
{
    if (spans->scan->query.next_part_ns && is_wanted(spans->scan, thread, span)) {
        spans->scan->open_rows += !note_of(spans, span)->is_counted;
        note_of(spans, span)->is_counted = true;
    }
}

static __attribute__((noinline)) void end(struct spans *spans, const struct replay_thread *thread,
                                          struct replay_span *span)
{
    if (thread->now_ns - span->begin_ns >= spans->scan->query.shortest_ns &&
        is_wanted(spans->scan, thread, span))
        add_row(spans, thread, span, span->mark ? note_of(spans, span) : NULL);
    if (span->mark)
        free_note(spans, span);
}

static __attribute__((noinline)) void end_plainly(struct spans *spans,
                                                  const struct replay_thread *thread)
{
    struct replay_span *span = &thread->stack[thread->depth];

    if (spans->wants_all && !span->mark)
        add_row(spans, thread, span, NULL);
    else
        end(spans, thread, span);
}

static void on_plain_edge(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct spans *spans = self;

    if (event->type != TRACE_BEGIN)
        end_plainly(spans, thread);
    else if (!spans->wants_all)
        count_as_open(spans, thread, &thread->stack[thread->depth]);
}

static void on_enter(void *self, struct replay_thread *thread, struct replay_span *span)
{
    count_as_open(self, thread, span);
}

static void on_leave(void *self, struct replay_thread *thread, struct replay_span *span)
{
    struct spans *spans = self;

    spans->ending = NULL;
    if (span->ending) {
        end(spans, thread, span);
        return;
    }

    struct note *note = note_of(spans, span);
    note->earlier_self_ns += span->self_ns;
    note->parent = parent_of(span);
    note->was_suspended = true;
}

static void add_end_arguments(struct spans *spans, const struct trace_event *event, unsigned first)
{
    struct scan *scan = spans->scan;

    if (!spans->ending || event->arg_count <= first)
        return;

    union cell *row = scan->cells + (scan->row_count - 1) * CELLS;
    arguments_add(spans->scan->arguments, g_string_assign(spans->scratch, row[ARGS].text), event,
                  first, spans->ending);
    row[ARGS].text = scan_keep(scan, spans->scratch->str);
}

static void on_event(void *self, struct replay_thread *thread, const struct trace_event *event)
{
    struct spans *spans = self;
    struct replay_span *span = &thread->stack[thread->depth];
    unsigned first = event->type != TRACE_BEGIN && event->type != TRACE_END; /* Past `track`. */

    if (event->flags & TRACE_PARKED && event->type != TRACE_END)
        return;
    if (event->type == TRACE_END || event->type == TRACE_TRACK_FINISH) {
        add_end_arguments(spans, event, first);
        return;
    }
    /* A span that comes back into the selection has had its row, and its note is gone. */
    if (event->type == TRACE_BEGIN)
        span->mark = 0;
    /* The reader remembers at most one argument from before the window, and not its name. */
    if (spans->scan->arguments && event->arg_count > first && !(event->flags & TRACE_CLIPPED) &&
        is_wanted(spans->scan, thread, span))
        arguments_add(spans->scan->arguments, g_string_truncate(note_of(spans, span)->arguments, 0),
                      event, first, NULL);
}

static void clear_note(void *note)
{
    g_string_free(((struct note *)note)->arguments, TRUE);
}

static void start(void *self)
{
    struct spans *spans = self;
    struct pool *pool = &spans->scan->pool;
    const struct query *query = &spans->scan->query;

    spans->wants_all = !query->names.patterns && !query->hosts.patterns && !query->shortest_ns &&
                       !query->part_from_ns && !query->next_part_ns;
    spans->scratch = POOL_STRING(pool);
    spans->notes = POOL_ARRAY(pool, struct note);
    g_array_set_clear_func(spans->notes, clear_note);
}

const struct table spans_table = {
    .name = "spans",
    .columns = (const struct column_plan[]){{"name", FROM_NAME, NAME},
                                            {"start_ns", FROM_INT64, START},
                                            {"duration_ns", FROM_INT64, DURATION},
                                            {"self_ns", FROM_INT64, SELF},
                                            {"suspended_ns", FROM_INT64, SUSPENDED},
                                            {"depth", FROM_INT32, DEPTH},
                                            {"parent", FROM_NAME, PARENT},
                                            {"kind", FROM_TEXT, KIND},
                                            {"track", FROM_UINT64, TRACK},
                                            {"args", FROM_OBJECT, ARGS},
                                            {"flags", FROM_TEXT, FLAGS},
                                            THREAD_COLUMNS("", THREAD),
                                            {0}},
    .cell_count = CELLS,
    .timing = TIMING_LASTING,
    .state_size = sizeof(struct spans),
    .consumer = {.types = REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                          REPLAY_BIT(TRACE_TRACK_RUN) | REPLAY_BIT(TRACE_TRACK_FINISH),
                 .event = on_event,
                 .roles = REPLAY_ALL,
                 .enter = on_enter,
                 .leave = on_leave,
                 .plain_edge = on_plain_edge},
    .start = start,
};
