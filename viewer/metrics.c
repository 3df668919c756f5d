#include "viewer/metrics.h"

#include <math.h>

#include "analysis/json.h"
#include "libtrace/include/job_list.h"
#include "libtrace/include/newest.h"
#include "libtrace/include/wall.h"

struct metrics {
    struct summary *summary;
    GMutex lock;
    /* The names with series of their own. None ever leaves, or counters would run backwards. */
    GArray *spans;
    bool has_series[LEGEND_MAX_NAMES];
    struct job_list *jobs;
    int64_t list_again_us;
};

struct family {
    const char *name;
    const char *type;
    const char *help;
};

enum {
    EVENTS,
    DROPPED,
    LATE,
    WAITS,
    WAIT_TIME,
    BYTES,
    LAG,
    FILL,
    CLOSED,
    LAST_WRITE,
    SAMPLES,
    LOST_SAMPLES,
    SAMPLER_BYTES,
    HOST_NUMBERS
};

static const struct family host_families[HOST_NUMBERS] = {
    [EVENTS] = {"events_total", "counter", "Events recorded."},
    [DROPPED] = {"dropped_events_total", "counter", "Events dropped at a full ring."},
    [LATE] = {"late_events_total", "counter", "Events that arrived behind the watermark."},
    [WAITS] = {"ring_waits_total", "counter", "Times that a thread waited for room in a ring."},
    [WAIT_TIME] = {"ring_wait_seconds_total", "counter", "Time spent waiting for room in a ring."},
    [BYTES] = {"trace_bytes", "gauge", "Size of the trace on disk."},
    [LAG] = {"collector_lag_seconds", "gauge", "How far the collector was behind its clock."},
    [FILL] = {"ring_fill_ratio", "gauge", "Filled share of the fullest ring."},
    [CLOSED] = {"stream_closed", "gauge", "1 once the collector has closed its stream."},
    [LAST_WRITE] = {"last_write_timestamp_seconds", "gauge", "Unix time at which the stream ends."},
    [SAMPLES] = {"samples_total", "counter", "Stack samples recorded."},
    [LOST_SAMPLES] = {"lost_samples_total", "counter", "Samples and context switches lost."},
    [SAMPLER_BYTES] = {"sampler_bytes", "gauge", "The sampler's part of the trace on disk."},
};

static void add_family(GString *text, const struct family *family)
{
    g_string_append_printf(text, "# HELP corering_%s %s\n# TYPE corering_%s %s\n", family->name,
                           family->help, family->name, family->type);
}

static void add_label(GString *labels, const char *key, const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_autoptr(GString) escaped = g_string_new(valid);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "\n", "\\n", 0);
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", key, escaped->str);
}

static void add_sample(GString *text, const struct family *family, const char *labels, double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append_printf(
        text, *labels ? "corering_%s{%s} %s\n" : "corering_%s%s %s\n", family->name, labels,
        isnan(value)   ? "NaN"
        : isinf(value) ? (value > 0 ? "+Inf" : "-Inf")
                       : g_ascii_formatd(number, sizeof(number), "%.16g", value));
}

static void add_stream(double *numbers, const struct trace_stream *stream)
{
    numbers[EVENTS] += (double)stream->totals.events;
    numbers[DROPPED] += (double)stream->totals.dropped;
    numbers[LATE] += (double)stream->totals.late;
    numbers[WAITS] += (double)stream->totals.waits;
    numbers[WAIT_TIME] += (double)stream->totals.wait_ns / 1e9;
    numbers[BYTES] += (double)stream->bytes;
    numbers[SAMPLES] += (double)stream->totals.samples;
    numbers[LOST_SAMPLES] += (double)stream->totals.lost_samples;
    numbers[SAMPLER_BYTES] += stream->is_sampler ? (double)stream->bytes : 0;
    numbers[LAG] = MAX(numbers[LAG], (double)stream->lag_ns / 1e9);
    numbers[FILL] = MAX(numbers[FILL], newest_ring_fill(stream));
    numbers[CLOSED] = numbers[CLOSED] && stream->closed;
    numbers[LAST_WRITE] = MAX(numbers[LAST_WRITE], (double)stream->end_realtime_ns / 1e9);
}

static void add_hosts(GString *text, const struct trace_reader *reader)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct trace_summary trace;

    trace_summarize(reader, &trace);
    for (uint32_t i = 0; i < trace.stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(reader, i);
        g_autoptr(GString) labels = g_string_new(NULL);

        add_label(labels, "host", stream->host);
        if (g_hash_table_size(hosts) >= METRICS_MAX_HOSTS &&
            !g_hash_table_contains(hosts, labels->str))
            add_label(g_string_truncate(labels, 0), "overflow", "true");

        double *numbers = g_hash_table_lookup(hosts, labels->str);
        if (!numbers) {
            numbers = g_new0(double, HOST_NUMBERS);
            numbers[CLOSED] = 1;
            g_hash_table_insert(hosts, g_strdup(labels->str), numbers);
        }
        add_stream(numbers, stream);
    }
    for (int i = 0; i < (trace.sampler_count ? HOST_NUMBERS : SAMPLES); i++) {
        GHashTableIter each;
        void *labels, *numbers;

        add_family(text, &host_families[i]);
        for (g_hash_table_iter_init(&each, hosts);
             g_hash_table_iter_next(&each, &labels, &numbers);)
            add_sample(text, &host_families[i], labels, ((double *)numbers)[i]);
    }
}

/* A trace without an index takes long to list, and is not listed at every scrape. */
static void list_jobs(struct metrics *metrics)
{
    enum { QUICK_US = 500000, REST_FACTOR = 10 };
    const int64_t start_us = g_get_monotonic_time();
    char error[TRACE_ERROR_SIZE];

    if (start_us < metrics->list_again_us)
        return;
    g_clear_pointer(&metrics->jobs, job_list_close);
    metrics->jobs = job_list_open(summary_source(metrics->summary)->directory, NULL, error);

    const int64_t took_us = g_get_monotonic_time() - start_us;
    metrics->list_again_us = took_us > QUICK_US ? start_us + REST_FACTOR * took_us : 0;
}

/* Those that run come first, and then the newest. */
static GPtrArray *choose_jobs(const struct job_list *list)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    GPtrArray *chosen = g_ptr_array_new();

    for (int running = 1; list && running >= 0; running--) {
        for (guint i = list->jobs->len; i-- > 0 && chosen->len < METRICS_MAX_JOBS;) {
            const struct listed_job *job = job_list_at(list, i);

            if (job->is_running == running && g_hash_table_add(ids, GUINT_TO_POINTER(job->id)))
                g_ptr_array_add(chosen, (void *)job);
        }
    }
    return chosen;
}

static void add_jobs(GString *text, const struct job_list *list)
{
    static const struct family families[] = {
        {"job_running", "gauge", "1 while the job runs."},
        {"job_start_timestamp_seconds", "gauge", "Unix time at which the job started."},
        {"job_processes", "gauge", "The job's processes in the trace."},
        {"job_events", "gauge", "The job's events in the trace."},
        {"job_dropped_events", "gauge", "Events that the job dropped in that time."},
    };
    g_autoptr(GPtrArray) jobs = choose_jobs(list);

    for (size_t family = 0; family < G_N_ELEMENTS(families); family++) {
        add_family(text, &families[family]);
        for (guint i = 0; i < jobs->len; i++) {
            const struct listed_job *job = jobs->pdata[i];
            const int64_t start_ns =
                wall_at((struct wall_clock){&list->summary, &list->census}, job->first_ns);
            const double numbers[] = {job->is_running, (double)start_ns / 1e9, job->process_count,
                                      (double)job->events, (double)job->dropped};
            g_autoptr(GString) labels = g_string_new(NULL);

            g_string_printf(labels, "job_id=\"" TRACE_JOB_FORMAT "\"", job->id);
            add_label(labels, "command", job->leader->command);
            if (job->scheduler_id)
                add_label(labels, "scheduler_id", job->scheduler_id);
            add_sample(text, &families[family], labels->str, numbers[family]);
        }
    }
}

static int by_falling_time(const void *a, const void *b)
{
    double first = ((const struct name_total *)a)->total_ns;
    double second = ((const struct name_total *)b)->total_ns;

    return (first < second) - (first > second);
}

/* Gives the free series to the names that took longest. Returns the sum of the others. */
static struct name_total choose_spans(struct metrics *metrics, GArray *totals)
{
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(struct name_total));
    struct name_total rest = {0};

    for (uint32_t name = 0; name < totals->len; name++) {
        struct name_total total = *totals_at(totals, name);

        total.name = name;
        if (!metrics->has_series[name] && (total.spans || total.total_ns > 0))
            g_array_append_val(others, total);
    }
    g_array_sort(others, by_falling_time);
    for (uint32_t i = 0; i < others->len; i++) {
        const struct name_total *total = &g_array_index(others, struct name_total, i);

        if (metrics->spans->len < METRICS_MAX_SPANS) {
            g_array_append_val(metrics->spans, total->name);
            metrics->has_series[total->name] = true;
        } else {
            total_add(&rest, total);
        }
    }
    return rest;
}

static void add_spans(GString *text, struct metrics *metrics)
{
    static const struct family families[] = {
        {"spans_total", "counter", "Spans of this name that have ended."},
        {"span_seconds_total", "counter", "Time in spans of this name, open ones included."},
        {"span_self_seconds_total", "counter", "That time, less the spans inside them."},
    };
    struct legend *legend = summary_source(metrics->summary)->legend;
    g_autoptr(GArray) totals = summary_totals(metrics->summary);
    struct name_total rest = choose_spans(metrics, totals);
    uint32_t count = metrics->spans->len;

    for (size_t family = 0; family < G_N_ELEMENTS(families); family++) {
        add_family(text, &families[family]);
        for (uint32_t i = 0; i < count + (count == METRICS_MAX_SPANS); i++) {
            g_autoptr(GString) labels = g_string_new(NULL);
            struct name_total total = rest;

            if (i < count) {
                uint32_t name = g_array_index(metrics->spans, uint32_t, i);

                total = name < totals->len ? *totals_at(totals, name) : (struct name_total){0};
                add_label(labels, "name", legend_text(legend, name));
            } else {
                add_label(labels, "overflow", "true");
            }

            double numbers[] = {(double)total.spans, total.total_ns / 1e9, total.self_ns / 1e9};
            add_sample(text, &families[family], labels->str, numbers[family]);
        }
    }
}

static int newest_first(const void *a, const void *b)
{
    int64_t first = ((const struct latest_value *)a)->time_ns;
    int64_t second = ((const struct latest_value *)b)->time_ns;

    return (first < second) - (first > second);
}

static char *labels_of_value(struct legend *legend, const struct latest_value *value)
{
    static const char *const numbers[] = {"rank", "pid", "tid"};
    struct band band = legend_band_at(legend, value->band);
    json_auto_t *row = legend_row_at(legend, value->row);
    const char *job = json_string_value(json_object_get(row, "job"));
    GString *labels = g_string_new(NULL);

    add_label(labels, "name", legend_text(legend, band.kind == BAND_PLOT ? band.detail : 0));
    add_label(labels, "kind", band.is_gauge ? "gauge" : "counter");
    add_label(labels, "host", json_string_value(json_object_get(row, "host")));
    if (job) /* Prometheus keeps the label "job" for itself. */
        add_label(labels, "mpi_job", job);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        json_int_t number = json_integer_value(json_object_get(row, numbers[i]));

        if (number >= 0)
            g_string_append_printf(labels, ",%s=\"%" JSON_INTEGER_FORMAT "\"", numbers[i], number);
    }
    return g_string_free(labels, FALSE);
}

static void add_values(GString *text, struct summary *summary)
{
    static const struct family family = {
        "program_value", "gauge", "The last value of one of the program's gauges or counters."};
    g_autoptr(GArray) shared = summary_values(summary);
    g_autoptr(GArray) values = g_array_copy(shared);
    /* After exec, another thread has the same numbers. */
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    add_family(text, &family);
    g_array_sort(values, newest_first);
    for (uint32_t i = 0; i < MIN(values->len, METRICS_MAX_VALUES); i++) {
        const struct latest_value *value = &g_array_index(values, struct latest_value, i);
        char *labels = labels_of_value(summary_source(summary)->legend, value);

        if (g_hash_table_add(seen, labels))
            add_sample(text, &family, labels, value->value);
    }
}

static void add_steps(GString *text, const json_t *rows)
{
    static const struct family family = {"step_seconds", "gauge",
                                         "How long the job's newest steps took."};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    add_family(text, &family);
    for (size_t i = json_array_size(rows); i-- > 0;) {
        const json_t *row = json_array_get(rows, i);
        g_autoptr(GString) labels = g_string_new(NULL);

        add_label(labels, "job_id", string_at(row, "job"));
        add_label(labels, "name", string_at(row, "name"));
        if (g_hash_table_add(seen, g_strdup(labels->str)))
            add_sample(text, &family, labels->str, number_at(row, "last_step_ns") / 1e9);
    }
}

/* Of findings with the same labels, the last is the newest. */
static void add_findings(GString *text, const json_t *findings)
{
    static const struct family family = {"finding_since_seconds", "gauge",
                                         "When a slowdown, hang or growth of memory began."};
    static const char *const keys[] = {"kind", "shape", "function"};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    add_family(text, &family);
    for (size_t i = json_array_size(findings); i-- > 0;) {
        const json_t *finding = json_array_get(findings, i);
        const char *worker = string_at(json_object_get(finding, "worker"), "label");
        g_autoptr(GString) labels = g_string_new(NULL);

        add_label(labels, "job_id", string_at(finding, "job"));
        for (size_t key = 0; key < G_N_ELEMENTS(keys); key++) {
            if (string_at(finding, keys[key]))
                add_label(labels, keys[key], string_at(finding, keys[key]));
        }
        if (worker)
            add_label(labels, "worker", worker);
        if (!json_is_number(json_object_get(finding, "until_ns")) &&
            g_hash_table_add(seen, g_strdup(labels->str)))
            add_sample(text, &family, labels->str, number_at(finding, "at_ns") / 1e9);
    }
}

GString *metrics_scrape(struct metrics *metrics, const json_t *course, char error[TRACE_ERROR_SIZE])
{
    static const struct family behind = {"view_lag_seconds", "gauge",
                                         "How much of the trace the span and value series lack."};
    struct trace_reader *reader = newest_open(summary_source(metrics->summary)->directory, error);

    if (!reader)
        return NULL;

    GString *text = g_string_new(NULL);
    add_hosts(text, reader);
    trace_close(reader);

    g_mutex_lock(&metrics->lock);
    list_jobs(metrics);
    add_jobs(text, metrics->jobs);
    add_spans(text, metrics);
    g_mutex_unlock(&metrics->lock);
    add_values(text, metrics->summary);
    add_steps(text, json_object_get(course, "steps"));
    add_findings(text, json_object_get(course, "findings"));

    struct summary_status status = summary_status(metrics->summary);
    add_family(text, &behind);
    add_sample(text, &behind, "", (double)(status.end_ns - status.summarized_ns) / 1e9);
    return text;
}

struct metrics *metrics_new(struct summary *summary)
{
    struct metrics *metrics = g_new0(struct metrics, 1);

    metrics->summary = summary;
    metrics->spans = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_mutex_init(&metrics->lock);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    g_mutex_clear(&metrics->lock);
    g_clear_pointer(&metrics->jobs, job_list_close);
    g_array_unref(metrics->spans);
    g_free(metrics);
}
