/*
 * The task graph: its work, its critical path, and how long ready tasks stand before they start.
 * A task's path is the longest chain of work that leads up to where it is: through its creator, the
 * tasks that it depends on, and the children that have finished when it comes out of a wait.
 */
#include "analysis/analysis.h"
#include "analysis/histogram.h"
#include "libtrace/include/compare.h"

enum { PATH_NAMES = 8 };

/* Instead of the whole chain, which has no bound, it keeps the names that weigh most. */
struct path {
    int64_t ns;
    uint64_t displaced; /* name_bit() of each name that has lost time for want of a place. */
    struct part {
        const struct trace_name *name;
        int64_t ns;
    } parts[PATH_NAMES];
};

/* By process and track. */
struct task {
    struct record record;
    struct path path;
    struct path *children; /* The longest of those finished since its last wait. */
    GArray *successors;    /* Their tracks. */
    const struct trace_name *name;
    uint64_t creator;
    int64_t ready_ns; /* 0 if unknown. */
    bool said_ready;
    bool finished;
    bool awaited; /* So far it has only been named as what others depend on. */
};

struct runner {
    uint64_t track;
    int64_t work_ns;  /* The thread's, when some task was last charged. */
    struct path path; /* For the tasks that it creates outside any task. */
};

struct tasks {
    struct records tasks;
    GArray *runners;       /* By thread. */
    GArray *longest;       /* By process: struct path */
    struct ledger by_name; /* The time is work. */
    struct ledger delays;  /* By name. */
    struct histogram all_delays;
    trace_sum delay_ns;
    uint64_t dependences;
    uint64_t unknown_dependences; /* On a task that was never seen, or is forgotten. */
};

static uint64_t name_bit(const struct trace_name *name)
{
    return name ? UINT64_C(1) << name->index % 64 : 0;
}

static void extend(struct path *path, const struct trace_name *name, int64_t ns)
{
    struct part *least = &path->parts[0];

    path->ns += ns;
    for (struct part *part = path->parts; part < path->parts + PATH_NAMES; part++) {
        if (part->name == name) {
            part->ns += ns;
            return;
        }
        least = part->ns < least->ns ? part : least;
    }
    if (ns > least->ns) {
        path->displaced |= name_bit(least->name);
        *least = (struct part){name, ns};
    } else if (ns > 0) {
        path->displaced |= name_bit(name);
    }
}

static void join(struct path *path, const struct path *other)
{
    if (other->ns > path->ns)
        *path = *other;
}

static struct task *find(const struct tasks *tasks, const struct replay_thread *thread,
                         uint64_t track)
{
    return track ? records_find(&tasks->tasks, (uintptr_t)thread->process, track) : NULL;
}

static struct runner *runner_of(struct tasks *tasks, const struct replay_thread *thread)
{
    return ELEMENT(tasks->runners, struct runner, thread->thread->index);
}

static struct path *longest_of(struct tasks *tasks, const struct replay_thread *thread)
{
    return ELEMENT(tasks->longest, struct path, thread->thread->process->index);
}

/* Gives the thread's work since the last call to the task that it runs, and returns that task. */
static struct task *charge(struct tasks *tasks, const struct replay_thread *thread)
{
    struct runner *runner = runner_of(tasks, thread);
    struct task *task = find(tasks, thread, runner->track);
    int64_t work_ns = busy_ns(thread) - thread->activity_ns[TRACE_RUNTIME];

    if (task && task->name) {
        extend(&task->path, task->name, work_ns - runner->work_ns);
        join(longest_of(tasks, thread), &task->path);
        ledger_get(&tasks->by_name, (struct ledger_key){.name = task->name})->total_ns +=
            work_ns - runner->work_ns;
    }
    runner->work_ns = work_ns;
    return task;
}

/* A finished task's id, used again, is a new task. */
static struct task *unfinished(struct tasks *tasks, const struct replay_thread *thread,
                               uint64_t track)
{
    struct task *task = find(tasks, thread, track);

    if (task && task->awaited) {
        task->awaited = false;
        tasks->unknown_dependences -= task->successors->len;
        records_revive(&tasks->tasks, &task->record);
    }
    if (task && task->finished)
        records_remove(&tasks->tasks, &task->record);
    else if (task)
        return task;
    return records_get(&tasks->tasks, (uintptr_t)thread->process, track);
}

static void create(struct tasks *tasks, const struct replay_thread *thread, uint64_t track)
{
    struct task *task = unfinished(tasks, thread, track);
    const struct task *creator = charge(tasks, thread);

    join(&task->path, creator ? &creator->path : &runner_of(tasks, thread)->path);
    task->creator = runner_of(tasks, thread)->track;
    task->ready_ns = thread->now_ns;
}

static void depend(struct tasks *tasks, const struct replay_thread *thread, uint64_t before_track,
                   uint64_t after_track)
{
    if (!after_track || before_track == after_track)
        return;

    struct task *after = unfinished(tasks, thread, after_track);
    struct task *before = find(tasks, thread, before_track);
    charge(tasks, thread);
    tasks->dependences++;
    /* It may be yet to come. But once tasks are forgotten, one of that id could be a stranger. */
    if (!before && before_track && !tasks->tasks.forgotten) {
        before = records_get(&tasks->tasks, (uintptr_t)thread->process, before_track);
        before->awaited = true;
        records_retire(&tasks->tasks, &before->record);
    }
    tasks->unknown_dependences += before ? before->awaited : before_track != 0;
    if (before && before->finished) {
        join(&after->path, &before->path);
    } else if (before) {
        before->successors = before->successors ? before->successors : ZEROED_ARRAY(uint64_t);
        g_array_append_val(before->successors, after_track);
    }
}

static void count_start(struct tasks *tasks, struct task *task, const struct trace_event *event)
{
    struct ledger_key key = {.name = event->name};

    if (event->type == TRACE_TRACK_RUN && !task->name)
        ledger_get(&tasks->by_name, key)->count++;
    if (task->ready_ns) {
        int64_t delay_ns = event->time_ns - task->ready_ns;

        ledger_add(&tasks->delays, key, task->ready_ns, delay_ns);
        histogram_add(&tasks->all_delays, delay_ns);
        tasks->delay_ns += delay_ns;
    }
    task->name = event->name;
    task->ready_ns = 0;
    task->said_ready = false;
}

static void finish(struct tasks *tasks, const struct replay_thread *thread, struct task *task)
{
    if (!task || task->finished || task->awaited)
        return;

    struct task *creator = find(tasks, thread, task->creator);
    if (creator && !creator->finished) {
        creator->children = creator->children ? creator->children : g_new0(struct path, 1);
        join(creator->children, &task->path);
    }
    for (guint i = 0; task->successors && i < task->successors->len; i++) {
        struct task *next = find(tasks, thread, g_array_index(task->successors, uint64_t, i));

        if (!next || next->finished)
            continue;
        join(&next->path, &task->path);
        if (!next->said_ready && !next->name)
            next->ready_ns = thread->now_ns;
    }
    g_clear_pointer(&task->successors, g_array_unref);
    g_clear_pointer(&task->children, g_free);
    task->finished = true;
    records_retire(&tasks->tasks, &task->record);
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct tasks *tasks = context;
    uint64_t track = event->args[0].u;
    struct task *task;

    if (!track)
        return;
    switch (event->type) {
    case TRACE_TRACK_CREATE:
        create(tasks, thread, track);
        break;
    case TRACE_DEPEND:
        depend(tasks, thread, track, event->args[1].u);
        break;
    case TRACE_TRACK_READY:
        task = unfinished(tasks, thread, track);
        task->ready_ns = event->time_ns;
        task->said_ready = true;
        break;
    case TRACE_TRACK_RUN:
    case TRACE_TRACK_RESUME:
        count_start(tasks, unfinished(tasks, thread, track), event);
        break;
    default:
        finish(tasks, thread, find(tasks, thread, track));
    }
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    charge(context, thread);
    runner_of(context, thread)->track = span->track;
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    charge(context, thread);
    runner_of(context, thread)->track = span[-1].track;
}

static void on_wait_over(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct tasks *tasks = context;

    if (!span->ending || tasks->tasks.count == 0)
        return;

    struct task *task = charge(tasks, thread);
    if (!task)
        join(&runner_of(tasks, thread)->path, longest_of(tasks, thread));
    else if (task->children)
        join(&task->path, task->children);
}

static void free_task(void *pointer)
{
    struct task *task = pointer;

    g_clear_pointer(&task->successors, g_array_unref);
    g_free(task->children);
    g_free(task);
}

static void *start(struct report *report)
{
    struct tasks *tasks = REPORT_NEW(report, struct tasks);

    report_records(report, &tasks->tasks, sizeof(struct task), free_task);
    tasks->runners = REPORT_ARRAY(report, struct runner, NULL);
    tasks->longest = REPORT_ARRAY(report, struct path, NULL);
    report_ledger(report, &tasks->by_name);
    report_ledger(report, &tasks->delays);
    report_own(report, &tasks->all_delays, (GDestroyNotify)histogram_clear);
    replay_add(report->replay,
               &(struct replay_consumer){
                   .context = tasks,
                   .types = REPLAY_BIT(TRACE_TRACK_CREATE) | REPLAY_BIT(TRACE_DEPEND) |
                            REPLAY_BIT(TRACE_TRACK_READY) | REPLAY_BIT(TRACE_TRACK_RUN) |
                            REPLAY_BIT(TRACE_TRACK_RESUME) | REPLAY_BIT(TRACE_TRACK_FINISH) |
                            REPLAY_BIT(TRACE_TRACK_DESTROY),
                   .event = on_event,
                   .roles = REPLAY_BIT(REPLAY_TASK),
                   .enter = on_enter,
                   .leave = on_leave,
               });
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = tasks,
                                   .roles = REPLAY_BIT(REPLAY_PLAIN) | REPLAY_BIT(REPLAY_BARRIER) |
                                            REPLAY_BIT(REPLAY_JOIN),
                                   .activities = REPLAY_BIT(TRACE_WAITING),
                                   .leave = on_wait_over,
                               });
    return tasks;
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;

    return COMPARE(b->ns, a->ns);
}

/* Even a perfect scheduler leaves workers idle for as long as the critical path outlasts the work.
 */
static void explain(struct report *report, const struct path *critical, trace_sum work_ns,
                    guint workers, uint64_t unknown_dependences)
{
    trace_sum held_up_ns = report->activity_ns[TRACE_IDLE] + report->activity_ns[TRACE_WAITING];
    trace_sum lost_ns = MIN((trace_sum)workers * critical->ns - work_ns, held_up_ns);

    if (lost_ns <= 0 || !critical->parts[0].name)
        return;

    json_t *figures = report_finding(
        report, &(struct finding){"critical_path", lost_ns, .name = critical->parts[0].name,
                                  .gain_ns = lost_ns / MAX(workers, 1)});
    put_real(figures, "parallelism", ratio((double)work_ns, (double)critical->ns));
    put_int(figures, "workers", workers);
    put_int(figures, "path_ns", critical->ns);
    put_int(figures, "work_ns", work_ns);
    put_int(figures, "unknown_dependences", unknown_dependences);
    put_flag(figures, "partly", critical->displaced);
}

static guint count_workers(struct tasks *tasks, const struct report *report)
{
    guint count = 0;

    for (guint i = 0; i < report->workers->len; i++)
        count += longest_of(tasks, worker_at(report, i))->ns > 0;
    return count;
}

static json_t *list_names(struct tasks *tasks, struct report *report, struct ledger_entry *sum)
{
    g_autoptr(GPtrArray) ranking = report_ranking(report, &tasks->by_name, G_MAXINT, "tasks");
    json_t *list = json_array();

    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        const struct ledger_entry *delay = ledger_get(&tasks->delays, entry->key);
        json_t *row = report_row(list);

        put_name(row, "name", entry->key.name);
        put_int(row, "count", entry->count);
        put_int(row, "work_ns", entry->total_ns);
        json_object_set_new(row, "mean_delay_ns",
                            delay->count ? sum_to_json(delay->total_ns / delay->count)
                                         : json_null());
        json_object_set_new(row, "max_delay_ns",
                            delay->count ? json_integer(delay->worst_ns) : json_null());
        ledger_merge(sum, entry);
    }
    return list;
}

/* Also sorts them. A last row without a name has the time that the others lack. */
static json_t *list_parts(struct path *path)
{
    json_t *list = json_array();
    int64_t rest_ns = path->ns;

    qsort(path->parts, PATH_NAMES, sizeof(path->parts[0]), compare_parts);
    for (const struct part *part = path->parts; part < path->parts + PATH_NAMES && part->name;
         part++) {
        json_t *row = report_row(list);

        put_name(row, "name", part->name);
        put_int(row, "work_ns", part->ns);
        put_flag(row, "at_least", path->displaced & name_bit(part->name));
        rest_ns -= part->ns;
    }
    if (rest_ns > 0)
        json_array_append_new(list, json_pack("{sn sI}", "name", "work_ns", (json_int_t)rest_ns));
    return list;
}

static void conclude(void *state, struct report *report)
{
    struct tasks *tasks = state;
    struct ledger_entry sum = {0};
    struct path critical = {0};
    json_t *names = list_names(tasks, report, &sum);
    json_t *summary = json_object(), *delay = json_object();

    for (guint i = 0; i < tasks->longest->len; i++)
        join(&critical, &g_array_index(tasks->longest, struct path, i));
    put_int(delay, "count", tasks->all_delays.count);
    put_int(delay, "total_ns", tasks->delay_ns);
    histogram_describe(&tasks->all_delays, delay);

    put_int(summary, "count", sum.count);
    put_int(summary, "dependences", tasks->dependences);
    put_int(summary, "unknown_dependences", tasks->unknown_dependences);
    put_int(summary, "work_ns", sum.total_ns);
    put_int(summary, "critical_path_ns", critical.ns);
    put_real(summary, "parallelism", ratio((double)sum.total_ns, (double)critical.ns));
    json_object_set_new(summary, "critical_path", list_parts(&critical));
    json_object_set_new(summary, "ready_delay", delay);
    json_object_set_new(summary, "by_name", names);
    json_object_set_new(report->root, "tasks", summary);
    explain(report, &critical, sum.total_ns, count_workers(tasks, report),
            tasks->unknown_dependences);
    if (tasks->unknown_dependences)
        put_int(report_unknown(report, "tasks", "unknown_dependences"), "count",
                tasks->unknown_dependences);
}

/* The whole numbers its names differently, and so their bits. */
static void carry_path(struct partial *partial, struct path *path)
{
    uint64_t exact = 0, displaced = 0;

    if (!partial_number(partial, path->ns))
        return;
    PARTIAL_COPY(partial, *path);
    for (struct part *part = path->parts; part < path->parts + PATH_NAMES; part++) {
        PARTIAL_MEND(partial, part->name);
        *(partial_number(partial, path->displaced & name_bit(part->name)) ? &displaced : &exact) |=
            name_bit(part->name);
    }
    if (partial->is_merging && path->displaced)
        path->displaced = displaced | ~exact;
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct tasks *tasks = state;

    (void)report;
    merge_ledger(partial, &tasks->by_name);
    merge_ledger(partial, &tasks->delays);
    merge_histogram(partial, &tasks->all_delays);
    PARTIAL_ADD(partial, tasks->delay_ns);
    PARTIAL_ADD(partial, tasks->dependences);
    PARTIAL_ADD(partial, tasks->unknown_dependences);
    for (guint i = 0; i < partial->threads->len; i++)
        carry_path(partial, longest_of(tasks, partial_thread(partial, i)));
}

const struct analysis tasks_analysis = {start, conclude, merge};
