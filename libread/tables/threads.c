/* One row for each thread, once all is read. */
#include "libread/table.h"

enum { NAME, COMMAND, PARENT_PID, FIRST, THREAD, CELLS };

static void finish(void *self)
{
    struct scan *scan = *(struct scan **)self;

    for (uint32_t i = 0; i < replay_thread_count(scan->replay); i++) {
        const struct replay_thread *replayed = replay_thread_at(scan->replay, i);
        const struct trace_thread *thread = replayed ? replayed->thread : NULL;

        if (!thread || !thread->tid || !replayed->ever_selected ||
            !query_wants_stream(&scan->query, thread->process->stream) ||
            !globs_match(&scan->query.names, thread->name))
            continue;

        union cell *row = scan_add_row(scan);
        row[NAME].text = thread->name;
        row[COMMAND].text = thread->process->command;
        row[PARENT_PID].number = thread->process->parent_pid;
        row[FIRST].number = replayed->first_ns;
        row[THREAD].thread = thread;
    }
}

const struct table threads_table = {
    .name = "threads",
    .columns = (const struct column_plan[]){THREAD_COLUMNS("", THREAD),
                                            {"name", FROM_TEXT, NAME},
                                            {"command", FROM_TEXT, COMMAND},
                                            {"parent_pid", FROM_INT32, PARENT_PID},
                                            {"first_ns", FROM_INT64, FIRST},
                                            {0}},
    .cell_count = CELLS,
    .timing = TIMING_TOTALS,
    .with_cpu = true,
    .state_size = sizeof(struct scan *),
    .finish = finish,
};
