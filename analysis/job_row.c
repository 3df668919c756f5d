#include "analysis/job_row.h"

#include "analysis/json.h"

json_t *job_row(const struct job_list *list, const struct listed_job *job, enum wall_style style)
{
    const struct wall_clock clock = {&list->summary, &list->census};
    const int64_t start_ns = wall_at(clock, job->first_ns), end_ns = wall_at(clock, job->last_ns);
    const struct wall_text end = wall_format(end_ns, style);
    json_t *row = json_pack("{so}", "id", json_sprintf(TRACE_JOB_FORMAT, job->id));

    put_string(row, "command", job->leader->command);
    put_string(row, "arguments", job->arguments);
    put_string(row, "scheduler_id", job->scheduler_id);
    put_string(row, "start", wall_format(start_ns, style).text);
    put_string(row, "end", job->is_running ? NULL : end.text);
    put_int(row, "from_ns", job->first_ns);
    put_int(row, "to_ns", job->last_ns);
    put_int(row, "duration_ns", job->last_ns - job->first_ns);
    put_int(row, "processes", job->process_count);
    put_int(row, "events", job->events);
    put_int(row, "samples", job->samples);
    put_int(row, "dropped", job->dropped);
    put_string(row, "state",
               job->is_running      ? "running"
               : job->is_unfinished ? "unknown"
                                    : "ended");
    put_bool(row, "running", job->is_running);
    return row;
}
