#include "analysis/outliers.h"

#include <math.h>

#include "analysis/analysis.h"
#include "libtrace/include/compare.h"

enum {
    DEFAULT_CLUSTERS = 5,
    MAX_FEATURES = 64,
    FEWEST_TO_JUDGE = 4, /* Among fewer workers, none stands out. */
    SMALL_CLUSTER = 10,  /* One with under this part of the workers consists of outliers. */
};
#define NOTABLE_EXCESS 0.25 /* Of a worker's time. */

struct candidate {
    const struct replay_thread *thread;
    guint cluster;
    double own_distance; /* From its cluster's centre. */
    double distance;     /* From the nearest centre of a cluster that is not small. */
    guint axis;          /* Along which it lies furthest from there... */
    double excess_ns;    /* ...and by how much. */
    bool represents;
};

struct study {
    struct report *report;
    const struct report_job *job;
    GArray *times;    /* By thread: struct cells of self time. The group is the phase, or 0. */
    GArray *features; /* struct cell: the keys that are compared; `total` is their range */
    struct kmeans_points points;
    const struct kmeans *clusters;
};

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    const struct trace_name *phase = thread->process->phase;

    cells_get(ELEMENT(context, struct cells, thread->thread->index),
              cells_key(phase ? phase->index + 1 : 0, span->name))
        ->self += span->self_ns;
}

static void *start(struct report *report)
{
    if (!report->options->outliers.by_phase)
        return NULL;

    GArray *times = REPORT_ARRAY(report, struct cells, cells_clear);
    replay_add(report->replay,
               &(struct replay_consumer){.context = times, .roles = REPLAY_ALL, .leave = on_leave});
    return times;
}

static const struct cells *times_of(const struct study *study, guint worker)
{
    return ELEMENT(study->times, struct cells, worker_of(study->job, worker)->thread->index);
}

static int compare_spreads(const void *left, const void *right)
{
    const struct cell *a = left, *b = right;

    return COMPARE(b->total, a->total) ?: COMPARE(a->key, b->key);
}

/* Of the spans that pass the threshold, those whose time differs most between workers. */
static void choose_features(struct study *study)
{
    guint workers = study->points.count;
    struct cells ranges = {0}; /* `total` is the most that a worker has, `self` the least. */

    for (guint i = 0; i < workers; i++) {
        for (const struct cell *cell = NULL; (cell = cells_next(times_of(study, i), cell));) {
            struct cell *range = cells_get(&ranges, cell->key);

            range->total = MAX(range->total, cell->self);
            range->self = range->count++ ? MIN(range->self, cell->self) : cell->self;
        }
    }
    for (const struct cell *range = NULL; (range = cells_next(&ranges, range));) {
        struct cell feature = {.key = range->key,
                               .total = range->total - (range->count == workers ? range->self : 0)};

        if (range->total >= study->report->options->outliers.threshold_ns &&
            !is_setup(name_of_cell(study->report, range)))
            g_array_append_val(study->features, feature);
    }
    cells_clear(&ranges);
    g_array_sort(study->features, compare_spreads);
    g_array_set_size(study->features, MIN(study->features->len, MAX_FEATURES));
}

static double *measure_workers(const struct study *study)
{
    guint axes = study->features->len;
    double *values = g_new0(double, (size_t)study->points.count *axes + 1);

    for (guint i = 0; i < study->points.count; i++) {
        for (guint axis = 0; axis < axes; axis++) {
            const struct cell *cell = cells_find(
                times_of(study, i), g_array_index(study->features, struct cell, axis).key);

            values[(size_t)i * axes + axis] = cell ? (double)cell->self : 0;
        }
    }
    return values;
}

static bool is_small(const struct study *study, guint cluster)
{
    guint size = study->clusters->sizes[cluster];

    return cluster > 0 && (size == 1 || size * SMALL_CLUSTER < study->points.count);
}

static bool is_work(const struct study *study, guint axis)
{
    const struct cell *feature = &g_array_index(study->features, struct cell, axis);
    enum trace_activity activity = name_of_cell(study->report, feature)->activity;

    return activity == TRACE_UNCLASSIFIED || activity == TRACE_WORKING;
}

static struct candidate judge(const struct study *study, guint worker)
{
    guint axes = study->points.dimensions;
    const double *point = study->points.values + (size_t)worker * axes, *nearest = NULL;
    struct candidate candidate = {.thread = worker_of(study->job, worker),
                                  .cluster = study->clusters->members[worker]};

    for (guint cluster = 0; cluster < study->clusters->count; cluster++) {
        const double *centre = study->clusters->centres + (size_t)cluster * axes;
        double distance = sqrt(kmeans_squared_distance(point, centre, axes));

        if (cluster == candidate.cluster)
            candidate.own_distance = distance;
        if (!nearest || (!is_small(study, cluster) && distance < candidate.distance)) {
            nearest = centre;
            candidate.distance = distance;
        }
    }
    /* More work in one span shows as less waiting in another: the work is the cause. */
    double strongest = 0;
    for (guint axis = 0; nearest && axis < axes; axis++) {
        double excess_ns = point[axis] - nearest[axis];
        double strength = fabs(excess_ns) * (is_work(study, axis) ? 2 : 1);

        if (strength > strongest) {
            strongest = strength;
            candidate.axis = axis;
            candidate.excess_ns = excess_ns;
        }
    }
    return candidate;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return COMPARE(b->distance, a->distance);
}

/* All workers, furthest first, with the one nearest to each centre marked. */
static GArray *rank_workers(const struct study *study)
{
    GArray *candidates = ZEROED_ARRAY(struct candidate);
    struct candidate *nearest[OUTLIERS_MAX_CLUSTERS] = {0};

    g_array_set_size(candidates, study->points.count);
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, i);

        *candidate = judge(study, i);
        if (!nearest[candidate->cluster] ||
            candidate->own_distance < nearest[candidate->cluster]->own_distance)
            nearest[candidate->cluster] = candidate;
    }
    for (guint cluster = 0; cluster < OUTLIERS_MAX_CLUSTERS && nearest[cluster]; cluster++)
        nearest[cluster]->represents = true;
    g_array_sort(candidates, compare_candidates);
    return candidates;
}

static void keep(const struct study *study, json_t *list, const struct candidate *candidate)
{
    struct report *report = study->report;
    bool typical = candidate->represents && !is_small(study, candidate->cluster);
    const struct cell *feature =
        candidate->excess_ns ? &g_array_index(study->features, struct cell, candidate->axis) : NULL;
    const struct trace_name *name = feature ? name_of_cell(report, feature) : NULL;
    trace_sum excess_ns = (trace_sum)candidate->excess_ns;
    json_t *row = report_row(list);

    put_worker(report, row, "worker", candidate->thread);
    put_string(row, "role", typical ? "typical" : "outlier");
    put_int(row, "cluster", candidate->cluster);
    put_int(row, "cluster_size", study->clusters->sizes[candidate->cluster]);
    put_int(row, "distance_ns", (trace_sum)candidate->distance);
    put_name(row, "name", name);
    if (feature && cell_group(feature))
        put_name(row, "phase",
                 trace_name_at(replay_reader(report->replay), cell_group(feature) - 1));
    put_int(row, "excess_ns", excess_ns);
    if (report->narrowed)
        selection_keep_thread(report->narrowed, candidate->thread->thread);

    if (!typical && name && is_work(study, candidate->axis) &&
        study->points.count >= FEWEST_TO_JUDGE &&
        candidate->excess_ns >= NOTABLE_EXCESS * (double)recorded_ns(candidate->thread))
        report_finding(report, &(struct finding){"outlier", excess_ns, .name = name,
                                                 .thread = candidate->thread});
}

static void choose(struct study *study, json_t *outliers)
{
    const struct outlier_options *options = &study->report->options->outliers;
    guint workers = study->points.count;
    guint clusters =
        options->clusters ? options->clusters : CLAMP(workers / 2, 1, DEFAULT_CLUSTERS);

    struct kmeans found;

    choose_features(study);

    g_autofree double *values = measure_workers(study);
    study->points.values = values;
    study->points.dimensions = study->features->len;
    study->clusters = &found;
    kmeans_run(&found, &study->points,
               MIN(clusters, options->keep ? options->keep : OUTLIERS_MAX_CLUSTERS), options->seed);

    g_autoptr(GArray) candidates = rank_workers(study);
    guint more =
        options->keep ? options->keep - study->clusters->count : CLAMP(workers / 10, 1, 100);
    for (guint i = 0; i < workers; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);

        if (candidate->represents || more > 0)
            keep(study, json_object_get(outliers, "kept"), candidate);
        more -= !candidate->represents && more > 0;
    }
    put_int(outliers, "clusters", MAX(study->clusters->count, sum_at(outliers, "clusters")));
    put_int(outliers, "spans_compared",
            MAX(study->features->len, sum_at(outliers, "spans_compared")));
    kmeans_clear(&found);
    study->clusters = NULL;
}

static void conclude(void *state, struct report *report)
{
    json_t *outliers = json_pack("{sisis[]}", "clusters", 0, "spans_compared", 0, "kept");

    for (guint i = 0; i < report->jobs->len; i++) {
        const struct report_job *job = &g_array_index(report->jobs, struct report_job, i);
        g_autoptr(GArray) features = ZEROED_ARRAY(struct cell);

        if (job->workers && job->workers->len > 0)
            choose(&(struct study){.report = report,
                                   .job = job,
                                   .times = state ? state : report->profiles,
                                   .features = features,
                                   .points.count = job->workers->len},
                   outliers);
    }
    json_object_set_new(report->root, "outliers", outliers);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    GArray *times = state;

    (void)report;
    if (times)
        merge_cells_by_thread(partial, times, merge_cells_by_name);
}

const struct analysis outliers_analysis = {start, conclude, merge};
