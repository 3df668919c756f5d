#include "libread/job_ids.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libtrace/include/job_list.h"

void job_ids_init(struct job_ids *ids, struct replay *replay, const char *directory,
                  struct trace_hosts hosts)
{
    /* The caller may change its working directory while it reads. */
    *ids =
        (struct job_ids){.replay = replay, .directory = realpath(directory, NULL), .hosts = hosts};
}

void job_ids_clear(struct job_ids *ids)
{
    g_clear_pointer(&ids->listed, g_hash_table_unref);
    g_clear_pointer(&ids->met, jobs_free);
    g_clear_pointer(&ids->directory, free);
}

static char *key_of(const struct trace_process *process)
{
    return g_strdup_printf("%" PRIu64 " %s", process->id, process->stream->host);
}

/* A job without a name is called after its first process, which a part of the trace may lack. It
 * lies on one host, so the census needs no others. The replay tells of any damage. */
static void take_census(struct job_ids *ids)
{
    char error[TRACE_ERROR_SIZE];
    struct job_list *list =
        ids->directory
            ? job_list_open(ids->directory, &(struct trace_options){.hosts = ids->hosts}, error)
            : NULL;

    ids->listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!list)
        return;
    for (guint i = 0; i < list->jobs->len; i++) {
        const struct listed_job *job = job_list_at(list, i);

        for (guint j = 0; j < job->lives->len; j++) {
            const struct trace_life *life = job->lives->pdata[j];

            g_hash_table_insert(ids->listed, key_of(&life->process), GUINT_TO_POINTER(job->id));
        }
    }
    job_list_close(list);
}

static uint32_t id_as_met(struct job_ids *ids, const struct trace_process *process)
{
    const struct trace_job *job = ids->met ? jobs_of(ids->met, process) : NULL;

    if (!job && !ids->is_fresh) {
        g_clear_pointer(&ids->met, jobs_free);
        ids->met = jobs_find(ids->replay);
        ids->is_fresh = true;
        job = jobs_of(ids->met, process);
    }
    return job ? job->id : 0;
}

uint32_t job_ids_of(struct job_ids *ids, const struct trace_process *process)
{
    if (process->job || !process->pid)
        return process->job;
    if (!ids->listed)
        take_census(ids);

    g_autofree char *key = key_of(process);
    return GPOINTER_TO_UINT(g_hash_table_lookup(ids->listed, key)) ?: id_as_met(ids, process);
}
