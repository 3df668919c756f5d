#include "libtrace/replay/job_filter.h"

#include <inttypes.h>
#include <string.h>

#include "libtrace/include/arrays.h"
#include "libtrace/include/name_glob.h"
#include "libtrace/replay/job_members.h"

enum verdict { UNKNOWN, UNWANTED, WANTED };

struct job_filter {
    GMutex lock;          /* Readers on several threads may share it. */
    GHashTable *verdicts; /* By host and identity. */
    /* For processes that are newer than the census: */
    GHashTable *places; /* By host and pid: the verdict on its latest owner. */
    GHashTable *ids;    /* Of the chosen jobs, and of their runs. */
    GPtrArray *globs;
};

static char *key_of(const struct trace_process *process, uint64_t number)
{
    return g_strdup_printf("%" PRIu64 " %s", number, process->stream->host);
}

static enum verdict look_up(GHashTable *table, const struct trace_process *process, uint64_t number)
{
    g_autofree char *key = key_of(process, number);

    return GPOINTER_TO_INT(g_hash_table_lookup(table, key));
}

static void enter(GHashTable *table, const struct trace_process *process, uint64_t number,
                  bool is_wanted)
{
    g_hash_table_insert(table, key_of(process, number),
                        GINT_TO_POINTER(is_wanted ? WANTED : UNWANTED));
}

static gboolean matches(const void *glob, const void *command)
{
    return name_matches(glob, command);
}

static bool joins(struct job_filter *filter, const struct trace_process *process)
{
    const uint32_t id = process->job ?: jobs_run_of(process);

    if (g_ptr_array_find_with_equal_func(filter->globs, process->command, matches, NULL))
        return true;
    if (id)
        return g_hash_table_contains(filter->ids, GUINT_TO_POINTER(id));
    return look_up(filter->places, process, process->parent_pid) == WANTED ||
           look_up(filter->places, process, process->pid) == WANTED;
}

static bool is_wanted(void *context, const struct trace_process *process)
{
    struct job_filter *filter = context;

    g_mutex_lock(&filter->lock);
    enum verdict verdict = look_up(filter->verdicts, process, process->id);
    if (verdict == UNKNOWN) {
        verdict = joins(filter, process) ? WANTED : UNWANTED;
        enter(filter->verdicts, process, process->id, verdict == WANTED);
        enter(filter->places, process, process->pid, verdict == WANTED);
    }
    g_mutex_unlock(&filter->lock);
    return verdict == WANTED;
}

/* ---- Choosing ---- */

static const struct trace_process *process_at(const struct listed_job *job, guint index)
{
    return &((const struct trace_life *)job->lives->pdata[index])->process;
}

static bool runs_program(const struct listed_job *job, const char *glob)
{
    for (guint i = 0; i < job->lives->len; i++)
        if (matches(glob, process_at(job, i)->command))
            return true;
    return false;
}

static bool has_pid(const struct listed_job *job, const struct selection_numbers *pids)
{
    for (guint i = 0; i < job->lives->len; i++)
        if (selection_holds_number(pids, process_at(job, i)->pid))
            return true;
    return false;
}

static guint mark_by_id(const struct job_list *list, const char *text, bool *is_chosen)
{
    guint count = 0;

    for (guint i = 0; i < list->jobs->len; i++) {
        char id[16];

        g_snprintf(id, sizeof id, TRACE_JOB_FORMAT, job_list_at(list, i)->id);
        if (g_ascii_strcasecmp(id, text) == 0) {
            is_chosen[i] = true;
            count++;
        }
    }
    return count;
}

/* A step, as in 1234.0, belongs to the scheduler's job 1234. */
static bool is_scheduled_as(const struct listed_job *job, const char *text)
{
    return job->scheduler_id && g_str_has_prefix(job->scheduler_id, text) &&
           (!job->scheduler_id[strlen(text)] || job->scheduler_id[strlen(text)] == '.');
}

static bool mark(struct selection *selection, const struct job_list *list, char **text,
                 bool *is_chosen, char error[TRACE_ERROR_SIZE])
{
    struct job_filter *filter = selection->processes.context;
    guint count = 0;

    if (g_str_equal(*text, "last") && list->jobs->len) {
        is_chosen[list->jobs->len - 1] = true;
        g_free(*text);
        *text = g_strdup_printf(TRACE_JOB_FORMAT, job_list_at(list, list->jobs->len - 1)->id);
        return true;
    }
    if ((count = mark_by_id(list, *text, is_chosen)) > 1)
        selection_remark(selection, "%u jobs have the id %s; tell them apart with --pid or --from",
                         count, *text);
    if (count)
        return true;
    for (guint i = 0; i < list->jobs->len; i++) {
        if (runs_program(job_list_at(list, i), *text) ||
            is_scheduled_as(job_list_at(list, i), *text)) {
            is_chosen[i] = true;
            count++;
        }
    }
    g_ptr_array_add(filter->globs, g_strdup(*text));
    return count ||
           trace_fail(error,
                      "no job has the id or the program '%s'; `corering jobs` lists the %u "
                      "that the trace holds",
                      *text, list->jobs->len);
}

static void take_job(struct trace_processes *processes, const struct listed_job *job,
                     bool is_chosen)
{
    struct job_filter *filter = processes->context;

    for (guint i = 0; i < job->lives->len; i++) {
        const struct trace_life *life = job->lives->pdata[i];

        enter(filter->verdicts, &life->process, life->process.id, is_chosen);
        if (life->is_alive)
            enter(filter->places, &life->process, life->process.pid, is_chosen);
        if (life->is_alive && is_chosen && !life->process.job)
            g_hash_table_add(filter->ids, GUINT_TO_POINTER(jobs_run_of(&life->process)));
    }
    if (!is_chosen)
        return;
    g_hash_table_add(filter->ids, GUINT_TO_POINTER(job->id));
    processes->first_ns = MIN(processes->first_ns, job->first_ns);
    processes->last_ns = job->is_unfinished ? INT64_MAX : MAX(processes->last_ns, job->last_ns);
}

/* For a pid, the rest of its job is read too: it may be why that process waited. */
bool job_filter_choose(struct selection *selection, const struct job_list *list,
                       char error[TRACE_ERROR_SIZE])
{
    struct job_filter *filter = g_new0(struct job_filter, 1);
    struct trace_processes *processes = &selection->processes;
    g_autoptr(GArray) named = ZEROED_ARRAY(bool);
    bool *is_named = grown(named, list->jobs->len);

    g_mutex_init(&filter->lock);
    filter->verdicts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    filter->places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    filter->ids = g_hash_table_new(NULL, NULL);
    filter->globs = g_ptr_array_new_with_free_func(g_free);
    *processes = (struct trace_processes){is_wanted, filter, INT64_MAX, 0};
    for (guint i = 0; selection->jobs && i < selection->jobs->len; i++)
        if (!mark(selection, list, (char **)&selection->jobs->pdata[i], is_named, error))
            return false;
    for (guint i = 0; i < list->jobs->len; i++) {
        const struct listed_job *job = job_list_at(list, i);

        take_job(processes, job,
                 (is_named[i] || !selection->jobs) && has_pid(job, &selection->pids));
    }
    if (selection->follows && filter->globs->len && !list->summary.complete)
        processes->last_ns = INT64_MAX;
    return processes->first_ns != INT64_MAX ||
           trace_fail(error, "no process of the %s has that pid; `corering jobs --json` lists them",
                      selection->jobs ? "job" : "trace");
}

void job_filter_free(struct trace_processes *processes)
{
    struct job_filter *filter = processes->context;

    *processes = (struct trace_processes){0};
    if (!filter)
        return;
    g_mutex_clear(&filter->lock);
    g_hash_table_unref(filter->verdicts);
    g_hash_table_unref(filter->places);
    g_hash_table_unref(filter->ids);
    g_ptr_array_unref(filter->globs);
    g_free(filter);
}
