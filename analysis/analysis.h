/*
 * An analysis takes replayed events and gives data: tables, findings and notes, in a JSON tree. It
 * formats nothing. Each is one file, and is listed in report.c. The sentences for its findings and
 * notes are in wording.c, which says how to add one.
 */
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "analysis/account.h"
#include "analysis/cells.h"
#include "analysis/ledger.h"
#include "analysis/merging.h"
#include "analysis/report.h"
#include "libtrace/include/jobs.h"
#include "libtrace/include/pool.h"
#include "libtrace/include/records.h"

#define REPORT_MAX_ROWS 1000 /* Of a list that ranks causes, such as locks or late senders. */

/* A thread that does part of the work, as opposed to one that only joins others or sleeps. */
struct worker {
    const struct replay_thread *thread;
    int64_t setup_ns; /* In MPI_Init and MPI_Finalize. */
};

/* Only the workers of one job are compared with each other. */
struct report_job {
    uint32_t id;
    const struct trace_process *leader;
    GArray *workers; /* struct worker; NULL if nothing of the job is selected. */
    int64_t from_ns, to_ns;
    int64_t elapsed_ns, setup_ns;         /* The first is without the second. */
    trace_sum worker_ns;                  /* As in struct report. */
    trace_sum activity_ns[ACCOUNT_PARTS]; /* Likewise. */
};

/* Of the self time of the spans of one name. */
struct off_core {
    trace_sum preempted_ns, blocked_ns;
};

struct report {
    const struct report_options *options;
    struct replay *replay;
    json_t *root;
    struct pool owned;
    struct selection *narrowed; /* If not NULL, it takes the threads that the outliers keep. */
    bool has_sampler;

    /* Filled while replaying, by one analysis for another. */
    GArray *profiles;        /* By thread: struct cells of its spans' self time. */
    struct ledger states;    /* By name. */
    struct ledger scheduler; /* Time in the runtime, by name, with the phase as detail. */
    struct ledger joins;     /* By thread and activity. */
    GArray *off_core;        /* By name: struct off_core. */
    struct cells work;       /* The samples that fell in work, by call. */
    struct blame *blame;
    struct partners *partners;
    struct collectives *collectives;
    struct gpus *gpus; /* NULL until a GPU has been seen. */

    /* Known once the replay is over. */
    struct replay_totals totals;
    struct cells spans;                   /* The profiles of all threads together. */
    GArray *workers;                      /* struct worker */
    trace_sum worker_ns;                  /* Their time together. */
    trace_sum activity_ns[ACCOUNT_PARTS]; /* Theirs, without set-up and joins. */
    trace_sum spinning_ns, polling_ns;    /* Theirs. */
    trace_sum unmarked_wait_ns;           /* Theirs. */
    struct trace_jobs *job_list;
    GArray *jobs;      /* struct report_job, in the order of that list. */
    GArray *is_worker; /* By thread, a bool. */
    GArray *span_rows; /* By name: its json_t in the table of spans, or NULL. */
    bool has_hot_function;
    GHashTable *label_uses; /* How many threads go by each short label. */
    GArray *identities;     /* By thread: one json_t, shared by all rows that name it. */
};

/* start() adds its consumers to the replay, and returns its state; it may be NULL. After the
 * replay, conclude() adds to report->root.
 *
 * With several hosts, each has a report of its own that is started and replayed. One more is
 * started for the whole, and only that concludes. Before it does, merge() carries each host's sums
 * to it, as partial.h describes. */
struct analysis {
    void *(*start)(struct report *report);
    void (*conclude)(void *state, struct report *report);
    void (*merge)(void *state, struct report *report, struct partial *partial);
};

/* Opens report->replay and makes what the analyses share. Either way, end with report_close(). */
bool report_open(struct report *report, const char *directory, const struct report_options *options,
                 char error[TRACE_ERROR_SIZE]);
void report_close(struct report *report);

/* Returns `thing`. When the report closes it releases what it owns, the newest first. */
void *report_own(struct report *report, void *thing, GDestroyNotify release);

/* These make things that the report owns, all zeroed or empty. `clear` is for each element. */
#define REPORT_NEW(report, type) ((type *)report_own(report, g_new0(type, 1), g_free))
#define REPORT_ARRAY(report, type, clear)                                                          \
    report_array(report, sizeof(type), (GDestroyNotify)(clear))
GArray *report_array(struct report *report, guint element_size, GDestroyNotify clear);
void report_ledger(struct report *report, struct ledger *ledger);
void report_bounded_ledger(struct report *report, struct ledger *ledger);
void report_records(struct report *report, struct records *records, size_t record_size,
                    GDestroyNotify free_record);

struct finding {
    const char *kind;
    trace_sum lost_ns;                /* Summed over the workers that lost it. */
    const struct ledger_entry *worst; /* NULL if it concerns the whole selection. */
    const struct trace_name *name;
    const struct replay_thread *thread;
    trace_sum gain_ns; /* The most that mending it would shorten the run; 0 for the mean loss. */
};

/* These four return an object, in which to put the figures that the kind's sentence needs. */
json_t *report_finding(struct report *report, const struct finding *finding);
json_t *report_note(struct report *report, const char *kind);

/* What the figures under `key` cannot tell. It is shown with them. */
json_t *report_unknown(struct report *report, const char *key, const char *kind);

/* The same, and a note too, for what a table lacks because of a limit. */
json_t *report_limit(struct report *report, const char *key, const char *kind);

/* Adds a list to the report, or a row to a list, and returns it. */
json_t *report_list(struct report *report, const char *key);
json_t *report_row(json_t *list);

/* Like ledger_sorted(), with at most `limit` entries. Notes what the table under `key` lacks. */
GPtrArray *report_ranking(struct report *report, const struct ledger *ledger, guint limit,
                          const char *key);

/* Sorts rows by an integer, largest first. */
void report_sort(json_t *list, const char *key);
/* Ties go by name, and not by the order in which the trace happens to define the names. */
void report_sort_named(json_t *list, const char *key);

void put_name(json_t *object, const char *key, const struct trace_name *name); /* null for NULL */
void put_worker(struct report *report, json_t *object, const char *key,
                const struct replay_thread *thread);               /* likewise */
void put_job(json_t *object, const struct trace_process *process); /* Only among several. */
void put_job_id(json_t *object, const char *key, uint32_t id);
void put_identity(struct report *report, json_t *object, const struct replay_thread *thread);

/* Sets `activity`, if the name has one. */
void put_activity(json_t *row, const struct trace_name *name);

/* Sets count, `total_key`, worst_ns and worst_at_ns. */
void put_entry(json_t *object, const char *total_key, const struct ledger_entry *entry);

/* The threads that have selected time, by rank and worker number. To g_ptr_array_unref(). */
GPtrArray *report_threads(const struct report *report);

/* Whether the thread at `index` among report_threads() is the last of its group in a breakdown. */
bool ends_group(const struct report *report, const GPtrArray *threads, guint index);

/* Starting and stopping MPI, which no efficiency or finding counts. */
bool is_setup(const struct trace_name *name);

static inline bool is_mpi_finalize(const struct trace_name *name)
{
    return g_str_equal(name->text, "MPI_Finalize");
}

/* Once the workers are known. NULL only for the collector's own thread. */
struct report_job *report_job_of(const struct report *report, const struct replay_thread *thread);

static inline bool report_is_worker(const struct report *report, const struct replay_thread *thread)
{
    return *ELEMENT(report->is_worker, bool, thread->thread->index);
}

static inline const struct replay_thread *worker_at(const struct report *report, guint index)
{
    return g_array_index(report->workers, struct worker, index).thread;
}

static inline const struct replay_thread *worker_of(const struct report_job *job, guint index)
{
    return g_array_index(job->workers, struct worker, index).thread;
}

static inline bool is_main(const struct replay_thread *thread)
{
    return thread->thread->tid == thread->thread->process->pid;
}

static inline const struct trace_name *name_of_cell(const struct report *report,
                                                    const struct cell *cell)
{
    return trace_name_at(replay_reader(report->replay), cell_name_index(cell));
}

static inline const struct trace_call *call_of_cell(const struct report *report,
                                                    const struct cell *stack)
{
    return trace_call_at(replay_reader(report->replay), cell_name_index(stack));
}

static inline double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

/* During leave(): the selection's edge fell so that none of the span's time is inside. */
static inline bool is_only_touched(const struct replay_thread *thread,
                                   const struct replay_span *span)
{
    return span->flags & TRACE_CLIPPED && span->earlier_ns == 0 &&
           span->entered_ns == thread->now_ns;
}

/* `arrays` is a REPORT_ARRAY(report, GArray *, clear_inner_array), by thread. Makes the thread's
 * array if it has none. */
GArray *array_of_thread(GArray *arrays, const struct replay_thread *thread, guint element_size);
void clear_inner_array(GArray **array);

#endif
