#include "viewer/lineage.h"

#include "libtrace/include/gpu.h"

struct task_key {
    uint64_t track;
    uint64_t process;
};

struct task {
    struct task_key key;
    int64_t known_ns; /* Its first event. */
    int64_t step_ns;  /* When it was created or has finished, if `step` says so. */
    uint32_t step_row;
    uint32_t name; /* Under which it ran. */
    enum trace_type step;
    uint32_t dependences;
    uint64_t awaited[LINEAGE_MAX_DEPENDENCES];
};

/* When the young generation is full, the old one is forgotten. That is faster than the records of
 * libtrace, which forget one by one. */
struct lineage {
    GHashTable *young, *old;
};

static guint hash_task(const void *key)
{
    const struct task_key *task = key;

    return (guint)((task->track + (task->process << 40)) * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean equal_tasks(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct task_key)) == 0;
}

struct lineage *lineage_new(void)
{
    struct lineage *lineage = g_new(struct lineage, 1);

    lineage->young = g_hash_table_new_full(hash_task, equal_tasks, g_free, NULL);
    lineage->old = g_hash_table_new_full(hash_task, equal_tasks, g_free, NULL);
    return lineage;
}

void lineage_free(struct lineage *lineage)
{
    g_hash_table_unref(lineage->young);
    g_hash_table_unref(lineage->old);
    g_free(lineage);
}

static struct task *find(const struct lineage *lineage, const struct trace_event *event,
                         uint64_t track)
{
    struct task_key key = {track, event->thread->process->index};
    struct task *task = g_hash_table_lookup(lineage->young, &key);

    return task ? task : g_hash_table_lookup(lineage->old, &key);
}

static struct task *add(struct lineage *lineage, const struct trace_event *event, uint64_t track)
{
    struct task *task = g_new(struct task, 1);

    if (g_hash_table_size(lineage->young) == LINEAGE_MAX_TASKS) {
        GHashTable *forgotten = lineage->old;

        g_hash_table_remove_all(forgotten);
        lineage->old = lineage->young;
        lineage->young = forgotten;
    }
    *task =
        (struct task){.key = {track, event->thread->process->index}, .known_ns = event->time_ns};
    g_hash_table_add(lineage->young, task);
    return task;
}

static void show_causes(const struct lineage *lineage, struct task *task,
                        const struct trace_event *run, struct arrow arrow,
                        const struct figures_sink *sink)
{
    for (uint32_t i = 0; i < MAX(task->dependences, 1); i++) {
        const struct task *cause = task->dependences ? find(lineage, run, task->awaited[i]) : task;

        if (!cause || cause->step != (task->dependences ? TRACE_TRACK_FINISH : TRACE_TRACK_CREATE))
            continue;
        arrow.from_ns = cause->step_ns;
        arrow.from_row = cause->step_row;
        arrow.from_name = cause->name;
        if (task->dependences)
            arrow.kind = ARROW_DEPENDENCE;
        arrow.earliest_ns = MIN(cause->step_ns, task->known_ns);
        sink->arrow(sink->context, &arrow);
    }
    task->dependences = 0;
    task->name = arrow.name;
    task->step = TRACE_TRACK_RUN;
}

void lineage_take(struct lineage *lineage, const struct trace_event *event, uint32_t row,
                  uint32_t name, const struct figures_sink *sink)
{
    uint64_t track = event->args[event->type == TRACE_DEPEND].u;
    struct task *task = event->type == TRACE_TRACK_CREATE ? NULL : find(lineage, event, track);

    if (event->type == TRACE_TRACK_RUN) {
        if (task)
            show_causes(
                lineage, task, event,
                (struct arrow){
                    .to_ns = event->time_ns, .to_row = row, .name = name, .kind = ARROW_CREATION},
                sink);
        return;
    }
    if (!task)
        task = add(lineage, event, track);
    if (event->type != TRACE_DEPEND) {
        task->step = event->type;
        task->step_ns = event->time_ns;
        task->step_row = row;
    } else if (task->dependences < LINEAGE_MAX_DEPENDENCES) {
        task->awaited[task->dependences++] = event->args[0].u;
    }
}

/* A launch is kept as a task, under an id that programs are unlikely to give to theirs. */
static uint64_t track_of_launch(const struct trace_event *event)
{
    return gpu_launch_of(event) ^ UINT64_C(0x9e3779b9) << 32;
}

void lineage_take_launch(struct lineage *lineage, const struct trace_event *begin, uint32_t row)
{
    struct task *launch = add(lineage, begin, track_of_launch(begin));

    launch->step = TRACE_TRACK_CREATE;
    launch->step_ns = begin->time_ns;
    launch->step_row = row;
}

void lineage_take_work(struct lineage *lineage, const struct figure *work,
                       const struct figures_sink *sink)
{
    struct task *launch = find(lineage, work->event, track_of_launch(work->event));

    if (launch)
        show_causes(lineage, launch, work->event,
                    (struct arrow){.to_ns = work->from_ns,
                                   .to_row = work->row,
                                   .name = work->name,
                                   .kind = ARROW_LAUNCH},
                    sink);
}
