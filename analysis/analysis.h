/* What the analyses of a report share: their life cycle, and the means to write their results. */
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "analysis/cells.h"
#include "analysis/ledger.h"
#include "analysis/polling.h"
#include "analysis/report.h"

#define REPORT_MAX_ROWS 1000 /* Of a list that ranks causes, such as locks or late senders. */

enum lateness { LATE_SENDER, LATE_RECEIVER, LATE_INTO_COLLECTIVE, LATENESS_COUNT };

/* A thread that does part of the work, as opposed to one that only starts and joins others. */
struct worker {
    const struct replay_thread *thread;
    int64_t setup_ns; /* In MPI_Init and MPI_Finalize. */
};

struct report {
    const struct report_options *options;
    struct replay *replay;
    json_t *root;
    struct selection *narrowed; /* If not NULL, it takes the threads that the outliers keep. */

    /* Filled while replaying, by one analysis for another. */
    GArray *profiles;        /* By thread: struct cells of its spans' self time. */
    struct ledger lateness;  /* Waiting, by call, late thread and enum lateness. */
    struct ledger states;    /* By name. */
    struct ledger scheduler; /* Time in the runtime, by name, with the phase as detail. */
    struct ledger joins;     /* By thread and activity, and also by name alone. */
    GArray *polling;         /* By thread: struct polling. */

    /* Known once the replay is over. */
    struct replay_totals totals;
    struct cells spans;                           /* The profiles of all threads together. */
    GArray *workers;                              /* struct worker */
    trace_sum worker_ns;                          /* Their time together. */
    trace_sum activity_ns[TRACE_ACTIVITY_COUNT];  /* Theirs, without set-up and joins. */
    trace_sum explained_ns[TRACE_ACTIVITY_COUNT]; /* Of that, what has been put down to a cause. */
    trace_sum polling_ns;                         /* Theirs. */
    GHashTable *label_uses;                       /* How many threads go by each short label. */
    GArray *identities; /* By thread: one json_t, shared by all rows that name it. */
};

/* start() adds its consumers to the replay. conclude() adds to the JSON. stop() frees the state. */
struct analysis {
    void *(*start)(struct report *report);
    void (*conclude)(void *state, struct report *report);
    void (*stop)(void *state);
};

extern const struct analysis workers_analysis, profile_analysis, intervals_analysis,
    call_tree_analysis, counters_analysis, states_analysis, phases_analysis, regions_analysis,
    locks_analysis, traffic_analysis, partners_analysis, collectives_analysis, lateness_analysis,
    polling_analysis, tasks_analysis, locality_analysis, outliers_analysis, overheads_analysis;

struct finding {
    const char *kind;
    trace_sum lost_ns;                /* Summed over the workers that lost it. */
    const struct ledger_entry *worst; /* NULL if it concerns the whole selection. */
    const struct trace_name *name;
    const struct replay_thread *thread;
};

void report_finding(struct report *report, const struct finding *finding, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void report_note(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says what the figures under `key` cannot tell. It is printed with them. */
void report_unknown(struct report *report, const char *key, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The same, and as a note too, for what a table lacks because of a limit. */
void report_limit(struct report *report, const char *key, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Adds a list to the report, or a row to a list, and returns it. */
json_t *report_list(struct report *report, const char *key);
json_t *report_row(json_t *list);

/* Like ledger_sorted(), with at most `limit` entries. Says what the table under `key` lacks of
 * `what`. */
GPtrArray *report_ranking(struct report *report, const struct ledger *ledger, guint limit,
                          const char *key, const char *what);

/* Sorts rows by an integer, largest first. */
void report_sort(json_t *list, const char *key);

void put_int(json_t *object, const char *key, trace_sum value);
void put_real(json_t *object, const char *key, double value); /* null unless finite */
void put_name(json_t *object, const char *key, const struct trace_name *name); /* null for NULL */
void put_worker(struct report *report, json_t *object, const char *key,
                const struct replay_thread *thread);               /* likewise */
void put_job(json_t *object, const struct trace_process *process); /* Only among several. */
void put_identity(struct report *report, json_t *object, const struct replay_thread *thread);

/* Sets count, `total_key`, worst_ns and worst_at_ns. */
void put_entry(json_t *object, const char *total_key, const struct ledger_entry *entry);

/* Sets working_ns, idle_ns and so on, and their sum as total_ns. */
void put_activities(json_t *row, const trace_sum activity_ns[TRACE_ACTIVITY_COUNT]);

/* The threads that have selected time, by rank and worker number. To g_ptr_array_unref(). */
GPtrArray *report_threads(const struct report *report);

void lateness_add(struct report *report, enum lateness lateness, const struct replay_thread *late,
                  const struct trace_name *call, int64_t from_ns, int64_t ns);

/* Starting and stopping MPI, which no efficiency or finding counts. */
bool is_setup(const struct trace_name *name);

/* The part of the thread's working time in which it may only have polled. */
int64_t polling_time(const struct report *report, const struct replay_thread *thread);

struct label {
    char text[256];
};

/* "rank 3", "worker 2", "thread 4711 (name)"; with the host and pid if that would name two threads.
 * For use once the replay is over. */
struct label label_of(struct report *report, const struct replay_thread *thread);

static inline const struct trace_name *name_of_cell(const struct report *report,
                                                    const struct cell *cell)
{
    return trace_name_at(replay_reader(report->replay), cell_name_index(cell));
}

static inline double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

/* The thread's selected time, and the part of it in which it is not held up. */
static inline int64_t recorded_ns(const struct replay_thread *thread)
{
    int64_t sum = 0;

    for (int activity = TRACE_WORKING; activity < TRACE_ACTIVITY_COUNT; activity++)
        sum += thread->activity_ns[activity];
    return sum;
}

static inline int64_t busy_ns(const struct replay_thread *thread)
{
    return recorded_ns(thread) - thread->activity_ns[TRACE_IDLE] -
           thread->activity_ns[TRACE_WAITING];
}

/* During leave(): the selection's edge fell so that none of the span's time is inside. */
static inline bool is_only_touched(const struct replay_thread *thread,
                                   const struct replay_span *span)
{
    return span->flags & TRACE_CLIPPED && span->earlier_ns == 0 &&
           span->entered_ns == thread->now_ns;
}

#define ZEROED_ARRAY(type) g_array_new(false, true, sizeof(type))

/* An element of a ZEROED_ARRAY(), which grows as needed and so may move. */
#define ELEMENT(array, type, index) (&((type *)grown(array, index))[index])

static inline void *grown(GArray *array, guint index)
{
    if (G_UNLIKELY(index >= array->len))
        g_array_set_size(array, index + 1);
    return array->data;
}

/* `arrays` is a ZEROED_ARRAY(GArray *) by thread. Makes the thread's array if it has none. */
GArray *array_of_thread(GArray *arrays, const struct replay_thread *thread, guint element_size);
void free_arrays(GArray *arrays);

#endif
