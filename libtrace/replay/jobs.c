#include "libtrace/include/jobs.h"

#include <inttypes.h>
#include <string.h>

#include "libtrace/include/arrays.h"
#include "libtrace/include/compare.h"
#include "libtrace/replay/job_members.h"
#include "libtrace/replay/private.h"

/* A process is not seen until its first event, which may come after its parent's last. */
#define LATE_START_NS 1000000000
#define RUN_DIGITS 20
#define MAX_LAUNCHER_DEPTH 16 /* Reused pids can make a cycle of parents. */

struct trace_jobs {
    GPtrArray *jobs;
    GPtrArray *by_process;
};

/* What names a job. Ids are too short to tell thousands of unnamed jobs apart. */
struct label {
    uint32_t id;
    const struct job_member *root; /* NULL if the job has a name, or is a run. */
};

struct search {
    GHashTable *namesakes; /* By host and pid: a GPtrArray of processes. */
    GHashTable *launches;  /* By a run's id, or a joined run's job: that of its first MPI launch. */
    GArray *labels;        /* By process. */
};

static guint hash_label(const void *label)
{
    return ((const struct label *)label)->id;
}

static gboolean are_equal(const void *left, const void *right)
{
    const struct label *a = left, *b = right;

    return a->id == b->id && a->root == b->root;
}

static uint32_t id_from(const char *text)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    digest[8] = 0;
    return (uint32_t)g_ascii_strtoull(digest, NULL, 16) ?: 1;
}

uint32_t jobs_run_of(const struct trace_process *process)
{
    const char *session = process->stream->session;

    if (!session || !g_str_has_prefix(session, "run-"))
        return 0;
    return strspn(session + strlen("run-"), "0123456789abcdef") == RUN_DIGITS ? id_from(session)
                                                                              : 0;
}

static char *place_of(const struct trace_process *process, int32_t pid)
{
    return g_strdup_printf("%d %s", pid, process->stream->host);
}

static bool outlives(const struct job_member *member, int64_t at_ns)
{
    return member->is_alive || at_ns - member->ended_ns <= LATE_START_NS;
}

/* What the process was before an exec, or else its parent; NULL if neither was traced. */
static const struct job_member *origin_of(const struct search *search,
                                          const struct job_member *member)
{
    const struct trace_process *own = member->process;
    g_autofree char *own_place = place_of(own, own->pid), *place = place_of(own, own->parent_pid);
    const GPtrArray *same = g_hash_table_lookup(search->namesakes, own_place);
    const GPtrArray *parents = g_hash_table_lookup(search->namesakes, place);

    for (guint i = 0; same->pdata[i] != member; i++) {
        const struct job_member *earlier = same->pdata[i];

        if (earlier->process->parent_pid == own->parent_pid && outlives(earlier, member->met_ns))
            return earlier;
    }
    for (guint i = 0; parents && i < parents->len; i++) {
        const struct job_member *parent = parents->pdata[i];

        if (outlives(parent, member->met_ns) && outlives(member, parent->met_ns))
            return parent;
    }
    return NULL;
}

static struct label *label_at(const struct search *search, const struct job_member *member)
{
    return &g_array_index(search->labels, struct label, member->process->index);
}

static uint32_t launch_of(const struct search *search, uint32_t run)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(search->launches, GUINT_TO_POINTER(run))) ?: run;
}

static struct label label_of_root(const struct search *search, const struct job_member *root)
{
    const struct trace_process *process = root->process;
    const uint32_t run = process->job ? 0 : jobs_run_of(process);
    /* Over weeks, the same parent starts the same command with the same pid again. */
    g_autofree char *text =
        g_strdup_printf("%" PRIu64 " %s", process->birth, process->stream->host);

    if (process->job || run)
        return (struct label){launch_of(search, process->job ?: run), NULL};
    /* Ranks whose launcher is unknown exchange messages all the same. */
    if (process->rank >= 0)
        return (struct label){id_from("ranks"), NULL};
    return (struct label){id_from(text), root};
}

/* Labels the process, and its ancestors on the way. */
static void label_line(const struct search *search, const struct job_member *member)
{
    g_autoptr(GPtrArray) line = g_ptr_array_new();
    struct label label = *label_at(search, member);

    /* Each stands as a root for now, so that a cycle of pids ends the walk too. */
    while (member && !label_at(search, member)->id) {
        label = *label_at(search, member) = label_of_root(search, member);
        g_ptr_array_add(line, (void *)member);
        member = member->process->job ? NULL : origin_of(search, member);
    }
    if (member)
        label = *label_at(search, member);
    for (guint i = 0; i < line->len; i++)
        *label_at(search, line->pdata[i]) = label;
}

static void enter(struct search *search, struct job_member *member)
{
    const struct trace_process *recorded = member->process;
    g_autofree char *place = place_of(recorded, recorded->pid);
    GPtrArray *same = g_hash_table_lookup(search->namesakes, place);

    if (!same)
        g_hash_table_insert(search->namesakes, g_steal_pointer(&place), same = g_ptr_array_new());
    g_ptr_array_add(same, member);
}

/* Under a standing collector no session tells a run, but the job of the launcher above a rank. */
static uint32_t run_around(const struct search *search, const struct job_member *rank)
{
    const struct job_member *above = rank;

    if (jobs_run_of(rank->process))
        return jobs_run_of(rank->process);
    for (int i = 0; i < MAX_LAUNCHER_DEPTH && (above = origin_of(search, above)); i++)
        if (above->process->job && above->process->rank < 0)
            return above->process->job;
    return 0;
}

static void note_launch(struct search *search, const struct job_member *member)
{
    const struct trace_process *process = member->process;
    void *run =
        GUINT_TO_POINTER(process->job && process->rank >= 0 ? run_around(search, member) : 0);

    if (run && !g_hash_table_contains(search->launches, run))
        g_hash_table_insert(search->launches, run, GUINT_TO_POINTER(process->job));
}

static void admit(struct trace_jobs *jobs, GHashTable *by_label, struct label *label,
                  const struct trace_process *process)
{
    struct trace_job *job = g_hash_table_lookup(by_label, label);

    if (!job) {
        job = g_new(struct trace_job, 1);
        *job = (struct trace_job){jobs->jobs->len, label->id, process, false};
        g_ptr_array_add(jobs->jobs, job);
        g_hash_table_insert(by_label, label, job);
    }
    if ((uint32_t)process->rank < (uint32_t)job->leader->rank)
        job->leader = process;
    job->has_ranks |= process->rank >= 0;
    *pointer_at(jobs->by_process, process->index) = job;
}

static int compare_starts(const void *left, const void *right)
{
    const struct job_member *a = *(struct job_member *const *)left,
                            *b = *(struct job_member *const *)right;

    return COMPARE(a->met_ns, b->met_ns);
}

struct trace_jobs *jobs_group(const GArray *members)
{
    struct trace_jobs *jobs = g_new(struct trace_jobs, 1);
    g_autoptr(GPtrArray) present = g_ptr_array_new();
    g_autoptr(GHashTable) by_label = g_hash_table_new(hash_label, are_equal);
    struct search search = {
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new(NULL, NULL), g_array_set_size(ZEROED_ARRAY(struct label), members->len)};

    *jobs = (struct trace_jobs){g_ptr_array_new_with_free_func(g_free), g_ptr_array_new()};
    for (guint i = 0; i < members->len; i++)
        if (g_array_index(members, struct job_member, i).process)
            g_ptr_array_add(present, &g_array_index(members, struct job_member, i));
    g_ptr_array_sort(present, compare_starts);
    for (guint i = 0; i < present->len; i++)
        enter(&search, present->pdata[i]);
    for (guint i = 0; i < present->len; i++)
        note_launch(&search, present->pdata[i]);
    for (guint i = 0; i < present->len; i++) {
        const struct job_member *member = present->pdata[i];

        label_line(&search, member);
        admit(jobs, by_label, label_at(&search, member), member->process);
    }
    g_hash_table_unref(search.namesakes);
    g_hash_table_unref(search.launches);
    g_array_unref(search.labels);
    return jobs;
}

struct trace_jobs *jobs_find(const struct replay *replay)
{
    g_autoptr(GArray) members = ZEROED_ARRAY(struct job_member);

    for (guint i = 0; i < replay->processes->len; i++) {
        const struct process *process = replay->processes->pdata[i];

        if (process && process->public.process->pid != 0)
            *ELEMENT(members, struct job_member, i) =
                (struct job_member){process->public.process, process->met_ns, process->ended_ns,
                                    process->public.threads.length > 0};
    }
    return jobs_group(members);
}

void jobs_free(struct trace_jobs *jobs)
{
    g_ptr_array_unref(jobs->jobs);
    g_ptr_array_unref(jobs->by_process);
    g_free(jobs);
}

uint32_t jobs_count(const struct trace_jobs *jobs)
{
    return jobs->jobs->len;
}

const struct trace_job *jobs_at(const struct trace_jobs *jobs, uint32_t index)
{
    return jobs->jobs->pdata[index];
}

const struct trace_job *jobs_of(const struct trace_jobs *jobs, const struct trace_process *process)
{
    return process->index < jobs->by_process->len ? jobs->by_process->pdata[process->index] : NULL;
}
