#include "analysis/analysis.h"

#include <math.h>
#include <stdio.h>

#include "libtrace/include/rank.h"

void put_int(json_t *object, const char *key, trace_sum value)
{
    json_object_set_new(object, key, sum_to_json(value));
}

void put_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

void put_name(json_t *object, const char *key, const struct trace_name *name)
{
    json_object_set_new(object, key, name ? text_to_json(name->text) : json_null());
}

static struct label short_label(const struct replay_thread *replayed)
{
    const struct trace_thread *thread = replayed->thread;
    const struct trace_process *process = thread->process;
    struct label label;
    int at = 0;

    if (process->rank >= 0 && thread->tid == process->pid) {
        snprintf(label.text, sizeof(label.text), "%s", rank_title(process).text);
        return label;
    }
    if (process->rank >= 0)
        at = snprintf(label.text, sizeof(label.text), "%s ", rank_title(process).text);
    if (thread->worker >= 0)
        snprintf(label.text + at, sizeof(label.text) - at, "worker %d", thread->worker);
    else if (thread->name[0])
        snprintf(label.text + at, sizeof(label.text) - at, "thread %d (%s)", thread->tid,
                 thread->name);
    else
        snprintf(label.text + at, sizeof(label.text) - at, "thread %d", thread->tid);
    return label;
}

static GHashTable *count_labels(const struct replay *replay)
{
    GHashTable *uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (uint32_t i = 0; i < replay_thread_count(replay); i++) {
        if (!replay_thread_at(replay, i))
            continue;

        char *text = g_strdup(short_label(replay_thread_at(replay, i)).text);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, text));
        g_hash_table_insert(uses, text, GUINT_TO_POINTER(count + 1));
    }
    return uses;
}

struct label label_of(struct report *report, const struct replay_thread *replayed)
{
    const struct trace_thread *thread = replayed->thread;
    struct label label = short_label(replayed);
    size_t at = strlen(label.text);

    if (!report->label_uses)
        report->label_uses = count_labels(report->replay);
    if (GPOINTER_TO_UINT(g_hash_table_lookup(report->label_uses, label.text)) > 1)
        snprintf(label.text + at, sizeof(label.text) - at, " [%s %d/%d]",
                 thread->process->stream->host, thread->process->pid, thread->tid);
    return label;
}

void put_job(json_t *object, const struct trace_process *process)
{
    if (process->shown_job)
        json_object_set_new(object, "job", json_sprintf(TRACE_JOB_FORMAT, process->shown_job));
}

void put_identity(struct report *report, json_t *object, const struct replay_thread *replayed)
{
    const struct trace_thread *thread = replayed->thread;

    json_object_set_new(object, "label", text_to_json(label_of(report, replayed).text));
    json_object_set_new(object, "host", text_to_json(thread->process->stream->host));
    put_int(object, "pid", thread->process->pid);
    put_int(object, "tid", thread->tid);
    if (thread->process->rank >= 0)
        put_int(object, "rank", thread->process->rank);
    put_job(object, thread->process);
    if (thread->worker >= 0)
        put_int(object, "number", thread->worker);
}

void put_worker(struct report *report, json_t *object, const char *key,
                const struct replay_thread *thread)
{
    json_t **identity =
        thread ? ELEMENT(report->identities, json_t *, thread->thread->index) : NULL;

    if (identity && !*identity)
        put_identity(report, *identity = json_object(), thread);
    json_object_set(object, key, identity ? *identity : json_null());
}

void put_entry(json_t *object, const char *total_key, const struct ledger_entry *entry)
{
    put_int(object, "count", (int64_t)entry->count);
    put_int(object, total_key, entry->total_ns);
    put_int(object, "worst_ns", entry->worst_ns);
    put_int(object, "worst_at_ns", entry->worst_from_ns);
}

json_t *report_list(struct report *report, const char *key)
{
    json_t *list = json_array();

    json_object_set_new(report->root, key, list);
    return list;
}

json_t *report_row(json_t *list)
{
    json_t *row = json_object();

    json_array_append_new(list, row);
    return row;
}

static json_t *format_text(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);
static json_t *format_text(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);

    return text_to_json(text);
}

void report_note(struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(json_object_get(report->root, "notes"), format_text(format, arguments));
    va_end(arguments);
}

static void add_unknown(struct report *report, const char *key, json_t *text)
{
    json_t *unknown = json_object_get(report->root, "unknown");

    if (!json_object_get(unknown, key))
        json_object_set_new(unknown, key, json_array());
    json_array_append_new(json_object_get(unknown, key), text);
}

void report_unknown(struct report *report, const char *key, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_unknown(report, key, format_text(format, arguments));
    va_end(arguments);
}

void report_limit(struct report *report, const char *key, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_t *text = format_text(format, arguments);
    va_end(arguments);
    json_array_append(json_object_get(report->root, "notes"), text);
    add_unknown(report, key, text);
}

void report_finding(struct report *report, const struct finding *finding, const char *format, ...)
{
    const struct ledger_entry *worst = finding->worst;
    json_t *row = report_row(json_object_get(report->root, "findings"));
    va_list arguments;

    json_object_set_new(row, "kind", json_string(finding->kind));
    va_start(arguments, format);
    json_object_set_new(row, "text", format_text(format, arguments));
    va_end(arguments);
    put_int(row, "lost_ns", finding->lost_ns);
    put_real(row, "share", ratio((double)finding->lost_ns, (double)report->worker_ns));
    put_int(row, "from_ns", worst ? worst->worst_from_ns : report->totals.first_ns);
    put_int(row, "to_ns", worst ? worst->worst_from_ns + worst->worst_ns : report->totals.last_ns);
    if (finding->name)
        put_name(row, "name", finding->name);
    if (finding->thread)
        put_worker(report, row, "worker", finding->thread);
    if (finding->thread && finding->thread->thread->process->rank >= 0)
        put_int(row, "rank", finding->thread->thread->process->rank);
}

GPtrArray *report_ranking(struct report *report, const struct ledger *ledger, guint limit,
                          const char *key, const char *what)
{
    GPtrArray *sorted = ledger_sorted(ledger);

    if (ledger->left_out.count > 0)
        report_limit(report, key,
                     "The table of %s filled up: %" G_GUINT64_FORMAT
                     " cases are not in it, and a missing row may be larger than those shown.",
                     what, ledger->left_out.count);
    if (sorted->len > limit) {
        report_limit(report, key, "Of %u %s, the largest %u are listed.", sorted->len, what, limit);
        g_ptr_array_set_size(sorted, (int)limit);
    }
    return sorted;
}

static int compare_rows(const void *left, const void *right, void *key)
{
    trace_sum a = sum_at(*(json_t *const *)left, key), b = sum_at(*(json_t *const *)right, key);

    return (a < b) - (a > b);
}

void report_sort(json_t *list, const char *key)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(list); i++)
        g_ptr_array_add(rows, json_incref(json_array_get(list, i)));
    g_ptr_array_sort_with_data(rows, compare_rows, (void *)key);
    for (guint i = 0; i < rows->len; i++)
        json_array_set_new(list, i, rows->pdata[i]);
}

GArray *array_of_thread(GArray *arrays, const struct replay_thread *thread, guint element_size)
{
    GArray **array = ELEMENT(arrays, GArray *, thread->thread->index);

    if (!*array)
        *array = g_array_new(false, true, element_size);
    return *array;
}

void free_arrays(GArray *arrays)
{
    for (guint i = 0; i < arrays->len; i++)
        g_clear_pointer(&g_array_index(arrays, GArray *, i), g_array_unref);
    g_array_unref(arrays);
}
