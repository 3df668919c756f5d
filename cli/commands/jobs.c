/* corering jobs: what has run while a trace was recorded. */
#include <stdio.h>

#include "analysis/job_row.h"
#include "cli/command.h"
#include "cli/text/table.h"
#include "libtrace/include/job_list.h"
#include "libtrace/include/wall.h"

static bool as_json;

static json_t *pids_of(const struct listed_job *job)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    json_t *pids = json_array();

    for (guint i = 0; i < job->lives->len; i++) {
        const int32_t pid = ((const struct trace_life *)job->lives->pdata[i])->process.pid;

        if (g_hash_table_add(seen, GINT_TO_POINTER(pid)))
            json_array_append_new(pids, json_integer(pid));
    }
    return pids;
}

static json_t *describe(const struct job_list *list, const struct listed_job *job)
{
    json_t *row = job_row(list, job, as_json ? WALL_EXACT : WALL_SECONDS);

    if (as_json)
        json_object_set_new(row, "pids", pids_of(job));
    return row;
}

static void print_table(const struct job_list *list, const json_t *rows)
{
    const struct trace_summary *summary = &list->summary;
    g_autofree char *title =
        g_strdup_printf("%u job%s %s%s", list->jobs->len, list->jobs->len == 1 ? "" : "s",
                        wall_range((struct wall_clock){summary, &list->census},
                                   (struct trace_extent){summary->first_ns, summary->end_ns})
                            .text,
                        summary->whole_ns ? "; the oldest part of the trace has been deleted" : "");

    puts(title);
    table_print(NULL, rows,
                COLUMNS(COLUMN("job", "id", TEXT), COLUMN("command", "command", TEXT),
                        OPTIONAL("scheduler", "scheduler_id", TEXT), COLUMN("start", "start", TEXT),
                        COLUMN("end", "end", TEXT), COLUMN("time", "duration_ns", TIME),
                        COLUMN("processes", "processes", COUNT), COLUMN("events", "events", COUNT),
                        OPTIONAL("samples", "samples", COUNT), COLUMN("dropped", "dropped", COUNT),
                        COLUMN("state", "state", TEXT), OPTIONAL("arguments", "arguments", TEXT)),
                0);
}

static int run(char **operands)
{
    char error[TRACE_ERROR_SIZE];
    bool damaged = false;
    const struct trace_options options = {.on_problem = command_on_problem, .context = &damaged};
    struct job_list *list = job_list_open(operands[0], &options, error);

    if (!list)
        return command_fail("%s", error);

    json_auto_t *rows = json_array();
    for (guint i = 0; i < list->jobs->len; i++)
        json_array_append_new(rows, describe(list, job_list_at(list, i)));
    if (as_json)
        command_print_json(rows);
    else
        print_table(list, rows);
    job_list_close(list);
    return damaged ? EXIT_FAILED : EXIT_DONE;
}

COMMAND("jobs", run, .summary = "List the jobs of a trace", .operands = ONE_TRACE,
        .options = OPTIONS({"json", .flag = &as_json, .help = "print a list in JSON"}))
