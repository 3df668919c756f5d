#include "analysis/analysis.h"

#include <stdio.h>

#include "libtrace/include/compare.h"
#include "libtrace/include/rank.h"

void *report_own(struct report *report, void *thing, GDestroyNotify release)
{
    return pool_own(&report->owned, thing, release);
}

GArray *report_array(struct report *report, guint element_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(false, true, element_size);

    g_array_set_clear_func(array, clear);
    return report_own(report, array, (GDestroyNotify)g_array_unref);
}

void report_ledger(struct report *report, struct ledger *ledger)
{
    ledger_init(report_own(report, ledger, (GDestroyNotify)ledger_clear));
}

void report_bounded_ledger(struct report *report, struct ledger *ledger)
{
    ledger_init_bounded(report_own(report, ledger, (GDestroyNotify)ledger_clear));
}

void report_records(struct report *report, struct records *records, size_t record_size,
                    GDestroyNotify free_record)
{
    records_init(report_own(report, records, (GDestroyNotify)records_clear), record_size,
                 free_record);
}

bool report_open(struct report *report, const char *directory, const struct report_options *options,
                 char error[TRACE_ERROR_SIZE])
{
    struct replay_options replaying = options->replay;

    replaying.with_cpu = true;
    *report = (struct report){
        .options = options,
        .replay = replay_open(directory, &replaying, error),
        .root = json_pack("{s[]s[]s{}s{}}", "findings", "notes", "unknown", "trace"),
    };
    report->profiles = REPORT_ARRAY(report, struct cells, cells_clear);
    report->workers = REPORT_ARRAY(report, struct worker, NULL);
    report->identities = REPORT_ARRAY(report, json_t *, json_decrefp);
    report->off_core = REPORT_ARRAY(report, struct off_core, NULL);
    report->span_rows = REPORT_ARRAY(report, json_t *, NULL);
    report_ledger(report, &report->states);
    report_ledger(report, &report->scheduler);
    report_ledger(report, &report->joins);
    report->has_sampler = report->replay && replay_has_sampler(report->replay);
    return report->replay != NULL;
}

void report_close(struct report *report)
{
    pool_clear(&report->owned);
    g_clear_pointer(&report->label_uses, g_hash_table_unref);
    cells_clear(&report->spans);
    json_decref(report->root);
    replay_close(report->replay);
}

void put_name(json_t *object, const char *key, const struct trace_name *name)
{
    put_string(object, key, name ? name->text : NULL);
}

void put_activity(json_t *row, const struct trace_name *name)
{
    if (name->activity != TRACE_UNCLASSIFIED)
        put_string(row, "activity", replay_activity_name(name->activity));
}

struct label {
    char text[256];
};

static struct label short_label(const struct replay_thread *replayed)
{
    const struct trace_thread *thread = replayed->thread;
    const struct trace_process *process = thread->process;
    struct label label;
    int at = 0;

    if (process->rank >= 0 && is_main(replayed)) {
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

/* "rank 3", "worker 2" or "thread 4711 (name)", with the host and pid if that would name two
 * threads. For use once the replay is over. */
static struct label label_of(struct report *report, const struct replay_thread *replayed)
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

void put_job_id(json_t *object, const char *key, uint32_t id)
{
    json_object_set_new(object, key, json_sprintf(TRACE_JOB_FORMAT, id));
}

void put_job(json_t *object, const struct trace_process *process)
{
    if (process->shown_job)
        put_job_id(object, "job", process->shown_job);
}

void put_identity(struct report *report, json_t *object, const struct replay_thread *replayed)
{
    const struct trace_thread *thread = replayed->thread;

    put_string(object, "label", label_of(report, replayed).text);
    put_string(object, "host", thread->process->stream->host);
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
    put_int(object, "count", entry->count);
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

static json_t *add_note(json_t *notes, const char *kind)
{
    json_t *note = report_row(notes);

    put_string(note, "kind", kind);
    return note;
}

json_t *report_note(struct report *report, const char *kind)
{
    return add_note(json_object_get(report->root, "notes"), kind);
}

json_t *report_unknown(struct report *report, const char *key, const char *kind)
{
    json_t *unknown = json_object_get(report->root, "unknown");

    if (!json_object_get(unknown, key))
        json_object_set_new(unknown, key, json_array());
    return add_note(json_object_get(unknown, key), kind);
}

json_t *report_limit(struct report *report, const char *key, const char *kind)
{
    json_t *note = report_unknown(report, key, kind);

    put_string(note, "table", key);
    json_array_append(json_object_get(report->root, "notes"), note);
    return note;
}

json_t *report_finding(struct report *report, const struct finding *finding)
{
    const struct ledger_entry *worst = finding->worst;
    json_t *row = json_pack("{sssns{}}", "kind", finding->kind, "text", "figures");

    json_array_append_new(json_object_get(report->root, "findings"), row);
    put_int(row, "lost_ns", finding->lost_ns);
    put_int(row, "gain_ns", finding->gain_ns ?: finding->lost_ns / MAX(report->workers->len, 1));
    put_real(row, "share", MIN(ratio((double)finding->lost_ns, (double)report->worker_ns), 1));
    json_object_set(json_object_get(row, "figures"), "share", json_object_get(row, "share"));
    put_int(row, "from_ns", worst ? worst->worst_from_ns : report->totals.first_ns);
    put_int(row, "to_ns", worst ? worst->worst_from_ns + worst->worst_ns : report->totals.last_ns);
    if (finding->name)
        put_name(row, "name", finding->name);
    if (finding->thread)
        put_worker(report, row, "worker", finding->thread);
    if (finding->thread && finding->thread->thread->process->rank >= 0)
        put_int(row, "rank", finding->thread->thread->process->rank);
    return json_object_get(row, "figures");
}

GPtrArray *report_ranking(struct report *report, const struct ledger *ledger, guint limit,
                          const char *key)
{
    GPtrArray *sorted = ledger_sorted(ledger);

    if (ledger->left_out.count > 0)
        put_int(report_limit(report, key, "table_full"), "count", ledger->left_out.count);
    if (sorted->len > limit) {
        json_t *note = report_limit(report, key, "table_cut");

        put_int(note, "count", sorted->len);
        put_int(note, "limit", limit);
        g_ptr_array_set_size(sorted, (int)limit);
    }
    return sorted;
}

static int compare_rows(const void *left, const void *right, void *key)
{
    trace_sum a = sum_at(*(json_t *const *)left, key), b = sum_at(*(json_t *const *)right, key);

    return COMPARE(b, a);
}

static const char *name_of_row(const void *row)
{
    return string_at(*(json_t *const *)row, "name");
}

static int compare_named_rows(const void *left, const void *right, void *key)
{
    return compare_rows(left, right, key) ?: g_strcmp0(name_of_row(left), name_of_row(right));
}

static void sort_rows(json_t *list, GCompareDataFunc compare, const char *key)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(list); i++)
        g_ptr_array_add(rows, json_incref(json_array_get(list, i)));
    g_ptr_array_sort_with_data(rows, compare, (void *)key);
    for (guint i = 0; i < rows->len; i++)
        json_array_set_new(list, i, rows->pdata[i]);
}

void report_sort(json_t *list, const char *key)
{
    sort_rows(list, compare_rows, key);
}

void report_sort_named(json_t *list, const char *key)
{
    sort_rows(list, compare_named_rows, key);
}

GArray *array_of_thread(GArray *arrays, const struct replay_thread *thread, guint element_size)
{
    GArray **array = ELEMENT(arrays, GArray *, thread->thread->index);

    if (!*array)
        *array = g_array_new(false, true, element_size);
    return *array;
}

void clear_inner_array(GArray **array)
{
    g_clear_pointer(array, g_array_unref);
}
