#include "viewer/lineage.h"

struct task {
    struct record record; /* By track and process. */
    int64_t known_ns;     /* Its first event. */
    int64_t step_ns;      /* When it was created or has finished, if `step` says so. */
    uint32_t step_row;
    enum trace_type step;
    uint32_t dependences;
    uint64_t awaited[LINEAGE_MAX_DEPENDENCES];
};

void lineage_init(struct records *lineage)
{
    records_init(lineage, sizeof(struct task), g_free);
}

static struct task *add(struct records *lineage, const struct trace_event *event, uint64_t track)
{
    struct task *task = records_get(lineage, track, event->thread->process->index);

    *task = (struct task){.record = task->record, .known_ns = event->time_ns};
    records_retire(lineage, &task->record);
    return task;
}

static void show_causes(const struct records *lineage, struct task *task, struct arrow arrow,
                        const struct figures_sink *sink)
{
    for (uint32_t i = 0; i < MAX(task->dependences, 1); i++) {
        const struct task *cause =
            task->dependences ? records_find(lineage, task->awaited[i], task->record.ids[1]) : task;

        if (!cause || cause->step != (task->dependences ? TRACE_TRACK_FINISH : TRACE_TRACK_CREATE))
            continue;
        arrow.from_ns = cause->step_ns;
        arrow.from_row = cause->step_row;
        arrow.earliest_ns = MIN(cause->step_ns, task->known_ns);
        sink->arrow(sink->context, &arrow);
    }
    task->dependences = 0;
    task->step = TRACE_TRACK_RUN;
}

void lineage_take(struct records *lineage, const struct trace_event *event, uint32_t row,
                  uint32_t name, const struct figures_sink *sink)
{
    uint64_t track = event->args[event->type == TRACE_DEPEND].u;
    struct task *task = event->type == TRACE_TRACK_CREATE
                            ? NULL
                            : records_find(lineage, track, event->thread->process->index);

    if (event->type == TRACE_TRACK_RUN) {
        if (task)
            show_causes(lineage, task,
                        (struct arrow){.to_ns = event->time_ns, .to_row = row, .name = name}, sink);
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
