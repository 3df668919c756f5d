#include "libtrace/include/job_list.h"

#include "libtrace/include/arrays.h"
#include "libtrace/include/newest.h"
#include "libtrace/replay/job_members.h"

static char *place_of(const struct trace_life *life)
{
    return g_strdup_printf("%d %u %s", life->process.pid, life->pid_namespace,
                           life->process.stream->host);
}

static bool starts_within(const struct trace_life *life, const struct trace_life *other)
{
    return life->first_ns >= other->first_ns &&
           (other->is_alive || life->first_ns <= other->last_ns);
}

/* The collector's entry for a process that a sampler has seen too, or NULL. The collector notices
 * an exec late, so a start within the sampler's entry tells more than the other way round. */
static const struct trace_life *counterpart_of(GHashTable *by_place, const struct trace_life *life)
{
    g_autofree char *place = place_of(life);
    const GPtrArray *namesakes = g_hash_table_lookup(by_place, place);
    const struct trace_life *found = NULL;

    for (guint i = 0; namesakes && i < namesakes->len; i++) {
        if (starts_within(namesakes->pdata[i], life))
            return namesakes->pdata[i];
        if (starts_within(life, namesakes->pdata[i]))
            found = namesakes->pdata[i];
    }
    return found;
}

/* For each entry of the census, the one that stands for its process. */
static GPtrArray *find_owners(const struct trace_census *census)
{
    g_autoptr(GHashTable) by_place =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    GPtrArray *owners = g_ptr_array_new();

    for (size_t i = 0; i < census->life_count; i++) {
        if (census->lives[i].process.stream->is_sampler)
            continue;
        g_autofree char *place = place_of(&census->lives[i]);
        GPtrArray *same = g_hash_table_lookup(by_place, place);

        if (!same)
            g_hash_table_insert(by_place, g_steal_pointer(&place), same = g_ptr_array_new());
        g_ptr_array_add(same, &census->lives[i]);
    }
    for (size_t i = 0; i < census->life_count; i++) {
        const struct trace_life *life = &census->lives[i];
        const struct trace_life *other =
            life->process.stream->is_sampler ? counterpart_of(by_place, life) : NULL;

        g_ptr_array_add(owners, (void *)(other ?: life));
    }
    return owners;
}

static struct trace_jobs *group(const struct trace_census *census, const GPtrArray *owners)
{
    g_autoptr(GArray) members = g_array_set_size(ZEROED_ARRAY(struct job_member), owners->len);

    for (size_t i = 0; i < census->life_count; i++) {
        const struct trace_life *life = &census->lives[i], *owner = owners->pdata[i];
        struct job_member *member =
            &g_array_index(members, struct job_member, owner->process.index);

        member->met_ns = member->process ? MIN(member->met_ns, life->first_ns) : life->first_ns;
        member->ended_ns = MAX(member->ended_ns, life->last_ns);
        member->is_alive |= life->is_alive;
        member->process = &owner->process;
    }
    return jobs_group(members);
}

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static void add_life(struct listed_job *job, const struct trace_life *life)
{
    const int64_t age_us = g_get_real_time() - life->process.stream->end_realtime_ns / 1000;

    g_ptr_array_add(job->lives, (void *)life);
    job->scheduler_id = job->scheduler_id ?: unless_empty(life->process.scheduler_id);
    job->first_ns = MIN(job->first_ns, life->first_ns);
    job->last_ns = MAX(job->last_ns, life->last_ns);
    job->events += life->events;
    job->dropped += life->dropped;
    job->samples += life->samples;
    job->is_unfinished |= life->is_alive;
    job->is_running |= life->is_alive && age_us < NEWEST_STALE_NS / 1000;
}

static void clear_job(void *job)
{
    g_ptr_array_unref(((struct listed_job *)job)->lives);
}

static void list_jobs(struct job_list *list)
{
    g_autoptr(GPtrArray) owners = find_owners(&list->census);
    struct trace_jobs *jobs = group(&list->census, owners);

    for (uint32_t i = 0; i < jobs_count(jobs); i++) {
        const struct trace_job *job = jobs_at(jobs, i);
        const struct listed_job listed = {job->id,
                                          job->leader,
                                          unless_empty(job->leader->scheduler_id),
                                          unless_empty(job->leader->arguments),
                                          g_ptr_array_new(),
                                          .first_ns = INT64_MAX,
                                          .has_ranks = job->has_ranks};

        g_array_append_val(list->jobs, listed);
    }
    for (size_t i = 0; i < list->census.life_count; i++) {
        const struct trace_life *life = &list->census.lives[i], *owner = owners->pdata[i];
        struct listed_job *job =
            &g_array_index(list->jobs, struct listed_job, jobs_of(jobs, &owner->process)->index);

        job->process_count += life == owner;
        add_life(job, life);
    }
    jobs_free(jobs);
}

struct job_list *job_list_open(const char *directory, const struct trace_options *options,
                               char error[TRACE_ERROR_SIZE])
{
    struct trace_reader *reader = trace_open(directory, options, error);

    if (!reader)
        return NULL;

    struct job_list *list = g_new(struct job_list, 1);
    *list = (struct job_list){reader, .jobs = ZEROED_ARRAY(struct listed_job)};
    g_array_set_clear_func(list->jobs, clear_job);
    trace_take_census(reader, &list->census);
    trace_summarize(reader, &list->summary);
    list_jobs(list);
    return list;
}

void job_list_close(struct job_list *list)
{
    g_array_unref(list->jobs);
    trace_census_free(&list->census);
    trace_close(list->reader);
    g_free(list);
}
