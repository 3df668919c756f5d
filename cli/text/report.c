#include "cli/text/report.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "analysis/report.h"
#include "cli/text/functions.h"
#include "cli/text/table.h"
#include "libtrace/include/units.h"

enum { MAX_GRID = 8 };
#define SMALLEST_BRANCH 0.005 /* Of the call tree's time, unless all rows are asked for. */

/* clang-format off */
#define SPREAD COLUMN("min", "min_ns", TIME), COLUMN("p50", "p50_ns", TIME), \
    COLUMN("p90", "p90_ns", TIME), COLUMN("p99", "p99_ns", TIME), COLUMN("max", "max_ns", TIME)
#define TIMES COLUMN("count", "count", COUNT), COLUMN("total", "total_ns", TIME), \
    COLUMN("self", "self_ns", TIME)
#define ACTIVITIES COLUMN("time", "total_ns", TIME), COLUMN("working", "working_ns", TIME_SHARE), \
    OPTIONAL("pre-empted", "preempted_work_ns", TIME_SHARE), \
    OPTIONAL("idle", "idle_ns", TIME_SHARE), OPTIONAL("waiting", "waiting_ns", TIME_SHARE), \
    OPTIONAL("runtime", "runtime_ns", TIME_SHARE), \
    OPTIONAL("communicating", "communicating_ns", TIME_SHARE), OPTIONAL("io", "io_ns", TIME_SHARE), \
    OPTIONAL("unknown", "unknown_ns", TIME_SHARE)
#define WAITS COLUMN("waits", "count", COUNT), COLUMN("waited", "wait_ns", TIME), \
    COLUMN("worst", "worst_ns", TIME), COLUMN("at", "worst_at_ns", MOMENT)
#define STAYS COLUMN("count", "count", COUNT), COLUMN("total", "total_ns", TIME), \
    COLUMN("longest", "worst_ns", TIME)
#define PARTNERS COLUMN("late", "late", TEXT), COLUMN("waiter", "waiter", TEXT), \
    COLUMN("in", "name", TEXT), WAITS
#define CPU_STATES OPTIONAL("running", "running_ns", TIME_SHARE), \
    OPTIONAL("pre-empted", "preempted_ns", TIME_SHARE), \
    OPTIONAL("blocked", "blocked_ns", TIME_SHARE), OPTIONAL("unknown", "cpu_unknown_ns", TIME_SHARE)
#define VOLUME COLUMN("count", "count", COUNT), COLUMN("bytes", "bytes", BYTES)
/* clang-format on */

struct section {
    const char *key;
    const char *title;
    const struct table_column *columns;
    void (*print)(const struct section *section, const json_t *value, size_t limit);
};

static json_int_t integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static struct units_text time_of(const json_t *object, const char *key)
{
    return units_duration(sum_at(object, key));
}

static void print_rows(const struct section *section, const json_t *rows, size_t limit)
{
    table_print(section->title, rows, section->columns, limit);
}

static json_t *rows_with_cpu_states(const json_t *rows)
{
    json_t *known = json_array();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (json_is_number(json_object_get(json_array_get(rows, i), "running_ns")))
            json_array_append(known, json_array_get(rows, i));
    }
    return known;
}

static void print_share(const json_t *efficiency, const char *before, const char *key)
{
    g_autofree char *range_key = g_strconcat(key, "_range", NULL);
    const json_t *range = json_object_get(efficiency, range_key);

    if (json_is_null(json_object_get(efficiency, key)))
        printf("%s %.0f%% to %.0f%%", before, 100 * json_number_value(json_array_get(range, 0)),
               100 * json_number_value(json_array_get(range, 1)));
    else
        printf("%s %.1f%%", before, 100 * number_at(efficiency, key));
}

static void print_efficiency(const struct section *section, const json_t *efficiency, size_t limit)
{
    (void)limit;
    if (!json_is_object(efficiency))
        return;
    printf("\n%s of %" JSON_INTEGER_FORMAT " workers", section->title,
           integer_of(efficiency, "workers"));
    if (integer_of(efficiency, "at_once") < integer_of(efficiency, "workers"))
        printf(", %" JSON_INTEGER_FORMAT " at a time,", integer_of(efficiency, "at_once"));
    printf(" over %s", time_of(efficiency, "elapsed_ns").text);
    if (integer_of(efficiency, "setup_ns"))
        printf(", without the %s of starting and stopping MPI",
               time_of(efficiency, "setup_ns").text);
    print_share(efficiency, "\n  parallel efficiency", "parallel_efficiency");
    print_share(efficiency, " = load balance", "load_balance");
    print_share(efficiency, " x communication efficiency", "communication_efficiency");
    putchar('\n');
}

static void print_jobs(const struct section *section, const json_t *jobs, size_t limit)
{
    json_auto_t *rows = json_array();

    for (size_t i = 0; json_array_size(jobs) > 1 && i < json_array_size(jobs); i++) {
        json_t *row = json_copy(json_array_get(jobs, i));

        json_object_update(row, json_object_get(json_array_get(jobs, i), "efficiency"));
        json_array_append_new(rows, row);
    }
    print_rows(section, rows, limit);
}

static void print_groups(const struct section *section, const json_t *groups, size_t limit)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i), *worker = json_object_get(group, "worker");
        const char *job = string_at(group, "job");
        g_autofree char *rank = table_value(group, "rank", TABLE_COUNT);
        g_autofree char *whose =
            worker ? g_strconcat("of ", string_at(worker, "label"), NULL)
            : json_is_null(json_object_get(group, "rank"))
                ? g_strdup("outside any rank")
                : g_strconcat("of rank ", rank, job ? " of job " : NULL, job, NULL);
        g_autofree char *title = g_strconcat("Spans ", whose, NULL);

        table_print(title, json_object_get(group, "spans"), section->columns, limit);
        functions_print(whose, json_object_get(group, "functions"), limit);
    }
}

/* Threads that only sleep would crowd out the workers. */
static void print_workers(const struct section *section, const json_t *threads, size_t limit)
{
    json_auto_t *awake = json_array();

    for (size_t i = 0; i < json_array_size(threads); i++) {
        if (!limit || !flag_at(json_array_get(threads, i), "only_sleeps"))
            json_array_append(awake, json_array_get(threads, i));
    }
    print_rows(section, awake, limit);
    if (json_array_size(awake) < json_array_size(threads))
        printf("  ... and %zu that hardly ran, and are not workers (--top 0 shows all)\n",
               json_array_size(threads) - json_array_size(awake));

    json_auto_t *known = rows_with_cpu_states(awake);
    table_print("Workers on and off their cores", known,
                COLUMNS(COLUMN("worker", "label", TEXT), CPU_STATES,
                        OPTIONAL("in the kernel", "kernel_ns", TIME),
                        OPTIONAL("page faults", "minor_faults", COUNT),
                        OPTIONAL("from disk", "major_faults", COUNT)),
                limit);
}

static void print_spans(const struct section *section, const json_t *spans, size_t limit)
{
    json_auto_t *known = rows_with_cpu_states(spans);

    print_rows(section, spans, limit);
    table_print(
        "Spans on and off the core", known,
        COLUMNS(COLUMN("span", "name", TEXT), COLUMN("total", "total_ns", TIME), CPU_STATES),
        limit);
}

static void print_tree(const struct section *section, const json_t *nodes, size_t limit)
{
    json_t *shown = json_array();
    double all_ns = 0;

    for (size_t i = 0; i < json_array_size(nodes); i++)
        all_ns += number_at(json_array_get(nodes, i), "self_ns");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        if (!limit || number_at(json_array_get(nodes, i), "total_ns") >= SMALLEST_BRANCH * all_ns)
            json_array_append(shown, json_array_get(nodes, i));
    }
    print_rows(section, shown, 0);
    if (json_array_size(shown) < json_array_size(nodes))
        printf("%s  ... and %zu paths of under %g%% each (--top 0 shows all)\n",
               json_array_size(shown) ? "" : "\nCall tree\n",
               json_array_size(nodes) - json_array_size(shown), 100 * SMALLEST_BRANCH);
    json_decref(shown);
}

static void print_locks(const struct section *section, const json_t *locks, size_t limit)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(locks); i++) {
        json_t *row = json_copy(json_array_get(locks, i));
        const json_t *waiter = json_array_get(json_object_get(row, "waiters"), 0);
        const json_t *holder = json_array_get(json_object_get(row, "holders"), 0);

        json_object_set(row, "waiter", json_object_get(waiter, "worker"));
        json_object_set(row, "holder", json_object_get(holder, "worker"));
        json_object_set(row, "inside", json_object_get(holder, "inside"));
        json_array_append_new(rows, row);
    }
    print_rows(section, rows, limit);
    json_decref(rows);
}

static const char *label_in(const json_t *row, const char *key)
{
    return string_at(json_object_get(row, key), "label");
}

static int compare_labels(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* Bytes as a grid, if there are few enough parties. */
static void print_grid(const json_t *pairs)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    struct table_column columns[MAX_GRID + 2] = {COLUMN("from \\ to", "", TEXT)};

    for (size_t i = 0; i < 2 * json_array_size(pairs); i++) {
        const char *label = label_in(json_array_get(pairs, i / 2), i % 2 ? "to" : "from");

        if (!g_ptr_array_find_with_equal_func(labels, label, g_str_equal, NULL))
            g_ptr_array_add(labels, (void *)label);
        if (labels->len > MAX_GRID)
            return;
    }
    g_ptr_array_sort(labels, compare_labels);

    json_t *rows = json_array();
    for (guint i = 0; i < labels->len; i++) {
        json_t *row = json_pack("{ss}", "", labels->pdata[i]);

        columns[i + 1] = (struct table_column)COLUMN(labels->pdata[i], labels->pdata[i], BYTES);
        for (size_t at = 0; at < json_array_size(pairs); at++) {
            const json_t *pair = json_array_get(pairs, at);
            const char *to = label_in(pair, "to");
            trace_sum bytes = sum_at(row, to) + sum_at(pair, "bytes");

            if (g_str_equal(label_in(pair, "from"), labels->pdata[i]))
                json_object_set_new(row, to, sum_to_json(bytes));
        }
        json_array_append_new(rows, row);
    }
    table_print("Communication matrix", rows, columns, 0);
    json_decref(rows);
}

static void print_matrix(const struct section *section, const json_t *pairs, size_t limit)
{
    if (json_array_size(pairs) > 2)
        print_grid(pairs);
    print_rows(section, pairs, limit);
}

static void print_tasks(const struct section *section, const json_t *tasks, size_t limit)
{
    const json_t *delay = json_object_get(tasks, "ready_delay");
    bool is_whole = integer_of(tasks, "unknown_dependences") == 0;

    if (json_array_size(json_object_get(tasks, "by_name")) == 0)
        return;
    print_rows(section, json_object_get(tasks, "by_name"), limit);
    printf("  work %s / critical path %s%s = parallelism %s%.2f\n", time_of(tasks, "work_ns").text,
           is_whole ? "" : "at least ", time_of(tasks, "critical_path_ns").text,
           is_whole ? "" : "at most ", number_at(tasks, "parallelism"));
    if (integer_of(delay, "count"))
        printf("  from ready to start: p50 %s, p90 %s, p99 %s, max %s\n",
               time_of(delay, "p50_ns").text, time_of(delay, "p90_ns").text,
               time_of(delay, "p99_ns").text, time_of(delay, "max_ns").text);
    table_print("The critical path", json_object_get(tasks, "critical_path"),
                COLUMNS(COLUMN("task", "name", TEXT), COLUMN("work", "work_ns", TIME)), limit);
}

static void print_outliers(const struct section *section, const json_t *outliers, size_t limit)
{
    const json_t *kept = json_object_get(outliers, "kept");

    if (integer_of(outliers, "clusters") > 1)
        print_rows(section, kept, limit);
}

static const struct section sections[] = {
    {"spans", "Spans, by self time",
     COLUMNS(COLUMN("span", "name", TEXT), TIMES, SPREAD, OPTIONAL("cut", "cut", COUNT)),
     print_spans},
    {"by_thread", NULL, COLUMNS(COLUMN("span", "name", TEXT), TIMES), print_groups},
    {"by_rank", NULL, COLUMNS(COLUMN("span", "name", TEXT), TIMES), print_groups},
    {"tree", "Call tree", COLUMNS(COLUMN("span", "name", TREE), TIMES), print_tree},
    {"intervals", "Intervals",
     COLUMNS(COLUMN("interval", "name", TEXT), COLUMN("count", "count", COUNT),
             COLUMN("calls", "calls", COUNT), COLUMN("total", "total_ns", TIME), SPREAD,
             OPTIONAL("cut", "cut", COUNT)),
     print_rows},
    {"gpus", "GPUs",
     COLUMNS(COLUMN("device", "gpu", TEXT), COLUMN("busy", "busy_ns", TIME_SHARE),
             COLUMN("in kernels", "kernel_ns", TIME_SHARE),
             OPTIONAL("only copying", "exposed_copy_ns", TIME_SHARE),
             OPTIONAL("waiting for the host", "starved_ns", TIME_SHARE),
             COLUMN("kernels", "kernels", COUNT), OPTIONAL("copies", "copies", COUNT)),
     print_rows},
    {"gpu_kernels", "Kernels",
     COLUMNS(COLUMN("kernel", "name", TEXT), STAYS, COLUMN("mean", "mean_ns", TIME)), print_rows},
    {"gpu_ranges", "Kernels, by the range that launched them",
     COLUMNS(COLUMN("range", "range", TEXT), COLUMN("kernel", "name", TEXT), STAYS), print_rows},
    {"gpu_copies", "Copies and memsets",
     COLUMNS(COLUMN("what", "name", TEXT), VOLUME, COLUMN("total", "total_ns", TIME),
             COLUMN("a second", "bytes_per_second", BYTES), OPTIONAL("cut", "cut", COUNT)),
     print_rows},
    {"gpu_waits", "Waits for the GPU",
     COLUMNS(COLUMN("waiter", "waiter", TEXT), COLUMN("in", "call", TEXT),
             COLUMN("for", "name", TEXT), STAYS),
     print_rows},
    {"workers", "Workers",
     COLUMNS(COLUMN("worker", "label", TEXT), ACTIVITIES,
             OPTIONAL("of the waiting: spins", "spinning_ns", TIME_SHARE),
             OPTIONAL("of the waiting: polls", "polling_ns", TIME_SHARE)),
     print_workers},
    {"efficiency", "Efficiency", NULL, print_efficiency},
    {"jobs", "Efficiency of each job",
     COLUMNS(COLUMN("job", "id", TEXT), COLUMN("command", "command", TEXT),
             COLUMN("from", "from_ns", MOMENT), COLUMN("time", "elapsed_ns", TIME),
             COLUMN("workers", "workers", COUNT),
             COLUMN("parallel", "parallel_efficiency", PERCENT),
             COLUMN("load balance", "load_balance", PERCENT),
             COLUMN("communication", "communication_efficiency", PERCENT)),
     print_jobs},
    {"states", "States",
     COLUMNS(COLUMN("state", "name", TEXT), OPTIONAL("activity", "activity", TEXT), STAYS),
     print_rows},
    {"phases", "Phases",
     COLUMNS(COLUMN("phase", "name", TEXT), COLUMN("from", "from_ns", MOMENT), ACTIVITIES),
     print_rows},
    {"scheduler", "Runtime overhead",
     COLUMNS(OPTIONAL("phase", "phase", TEXT), COLUMN("in", "name", TEXT),
             COLUMN("kind", "kind", TEXT), STAYS, COLUMN("share", "share", PERCENT)),
     print_rows},
    {"regions", "Parallel regions",
     COLUMNS(COLUMN("region", "name", TEXT), COLUMN("runs", "count", COUNT),
             COLUMN("busy", "busy_ns", TIME), COLUMN("lost", "lost_ns", TIME),
             COLUMN("balance", "balance", PERCENT), COLUMN("straggler", "straggler", TEXT),
             COLUMN("lost to it", "straggler_lost_ns", TIME)),
     print_rows},
    {"locks", "Locks",
     COLUMNS(COLUMN("lock", "lock", TEXT), WAITS, COLUMN("waited most", "waiter", TEXT),
             COLUMN("held most", "holder", TEXT), OPTIONAL("while in", "inside", TEXT)),
     print_locks},
    {"late_senders", "Late senders", COLUMNS(PARTNERS), print_rows},
    {"late_receivers", "Late receivers", COLUMNS(PARTNERS), print_rows},
    {"collectives", "Last into collectives",
     COLUMNS(COLUMN("collective", "name", TEXT), COLUMN("late", "late", TEXT),
             COLUMN("times last", "times_last", COUNT), WAITS),
     print_rows},
    {"matrix", "Messages",
     COLUMNS(COLUMN("from", "from", TEXT), COLUMN("to", "to", TEXT), VOLUME,
             COLUMN("mean latency", "mean_latency_ns", TIME)),
     print_matrix},
    {"flows", "Flows", COLUMNS(COLUMN("flow", "name", TEXT), STAYS), print_rows},
    {"tasks", "Tasks",
     COLUMNS(COLUMN("task", "name", TEXT), COLUMN("count", "count", COUNT),
             COLUMN("work", "work_ns", TIME), OPTIONAL("mean delay", "mean_delay_ns", TIME),
             OPTIONAL("max delay", "max_delay_ns", TIME)),
     print_tasks},
    {"steals", "Steals",
     COLUMNS(COLUMN("thief", "worker", TEXT), COLUMN("from worker", "victim", COUNT), VOLUME),
     print_rows},
    {"pushes", "Pushes",
     COLUMNS(COLUMN("pusher", "worker", TEXT), COLUMN("to worker", "target", COUNT), VOLUME),
     print_rows},
    {"data_reads", "Data read",
     COLUMNS(COLUMN("from", "source", TEXT), VOLUME, COLUMN("share", "share", PERCENT)),
     print_rows},
    {"counters", "Counters and gauges",
     COLUMNS(COLUMN("name", "name", TEXT), COLUMN("kind", "kind", TEXT),
             COLUMN("samples", "count", COUNT), COLUMN("min", "min", NUMBER),
             COLUMN("mean", "mean", NUMBER), COLUMN("max", "max", NUMBER),
             COLUMN("last", "last", NUMBER), OPTIONAL("total", "total", NUMBER)),
     print_rows},
    {"span_counters", "Counters by span",
     COLUMNS(COLUMN("span", "name", TEXT), COLUMN("counter", "counter", TEXT),
             COLUMN("kind", "kind", TEXT), COLUMN("total", "total", COUNT),
             OPTIONAL("in only these calls", "measured_calls", COUNT),
             COLUMN("per call", "per_call", NUMBER), COLUMN("per second", "per_second", NUMBER),
             OPTIONAL("per cycle", "per_cycle", NUMBER),
             OPTIONAL("per instruction", "per_instruction", NUMBER)),
     print_rows},
    {"outliers", "Typical workers and outliers",
     COLUMNS(COLUMN("worker", "worker", TEXT), COLUMN("role", "role", TEXT),
             COLUMN("cluster", "cluster", COUNT), COLUMN("of size", "cluster_size", COUNT),
             COLUMN("distance", "distance_ns", TIME), COLUMN("differs most in", "name", TEXT),
             OPTIONAL("phase", "phase", TEXT), COLUMN("by", "excess_ns", CHANGE)),
     print_outliers},
};

static void print_unknown(const json_t *report, const char *key)
{
    const json_t *texts = json_object_get(json_object_get(report, "unknown"), key);

    for (size_t i = 0; i < json_array_size(texts); i++)
        table_paragraph("  ? ", json_string_value(json_array_get(texts, i)));
}

void report_print_findings(const json_t *report, const char *if_none)
{
    const json_t *findings = json_object_get(report, "findings");
    const json_t *notes = json_object_get(report, "notes");

    if (findings)
        puts("\nFindings");
    if (findings && json_array_size(findings) == 0)
        table_paragraph("  ", if_none);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        g_autofree char *number = g_strdup_printf("  %zu. ", i + 1);
        g_autoptr(GString) text = g_string_new(string_at(finding, "text"));

        if (number_at(finding, "share") > 0 && !json_object_get(finding, "gpu"))
            g_string_append_printf(text, " [%.0f%% of the workers' time]",
                                   100 * number_at(finding, "share"));
        table_paragraph(number, text->str);
    }
    print_unknown(report, "findings");
    if (json_array_size(notes) > 0)
        puts("\nNotes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        table_paragraph("  - ", json_string_value(json_array_get(notes, i)));
}

void report_print(const json_t *report, size_t limit)
{
    const json_t *trace = json_object_get(report, "trace");
    const json_t *jobs = json_object_get(report, "jobs");
    json_int_t workers = 0;
    json_int_t events = integer_of(trace, "events"), samples = integer_of(trace, "samples");

    for (size_t i = 0; i < json_array_size(jobs); i++)
        workers += integer_of(json_object_get(json_array_get(jobs, i), "efficiency"), "workers");
    if (events > 0 || samples == 0)
        printf("%s%s", units_count(events, "event").text, samples > 0 ? " and " : "");
    if (samples > 0)
        printf("%s", units_count(samples, "sample").text);
    if (workers > 0)
        printf(" of %s", units_count(workers, "worker").text);
    printf(", from %s to %s\n", units_moment(sum_at(trace, "from_ns")).text,
           units_moment(sum_at(trace, "to_ns")).text);
    report_print_findings(report, workers > 0 ? "Nothing stands out." : "None.");
    functions_print_all(report, limit);
    print_unknown(report, "functions");
    functions_print_neighbours(json_object_get(report, "function"), limit);
    for (const struct section *section = sections; section < sections + G_N_ELEMENTS(sections);
         section++) {
        const json_t *value = json_object_get(report, section->key);
        bool is_shown = section->print == print_efficiency
                            ? workers > 1 && json_array_size(jobs) == 1
                            : !json_is_array(value) || json_array_size(value) > 0;

        if (is_shown) {
            section->print(section, value, limit);
            print_unknown(report, section->key);
        }
    }
}
