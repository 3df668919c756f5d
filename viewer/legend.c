#include "viewer/legend.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/json.h"
#include "libtrace/include/name_owners.h"
#include "libtrace/include/pool.h"
#include "libtrace/include/rank.h"
#include "libtrace/include/replay.h"

/* Each entry is kept as the JSON that the page and the cache get. */
struct entry {
    char *key;
    json_t *json;
    uint64_t version;
};

struct table {
    GArray *entries;
    GHashTable *ids; /* By key, plus one. */
};

struct legend {
    struct pool pool;
    GMutex lock;
    uint64_t version;
    struct table names, rows, bands;
    struct name_owners *name_owners;
    GHashTable *track_rows; /* How many each process has. */
    uint32_t plots, cpu_bands;
    bool is_sampled;
    bool overflowed;
};

static const char *const kind_names[BAND_KINDS] = {
    [BAND_STATE] = "state", [BAND_MARK] = "mark", [BAND_INTERVAL] = "interval", [BAND_GAP] = "gap",
    [BAND_SPAN] = "span",   [BAND_PLOT] = "plot", [BAND_CPU] = "cpu",
};

static void clear_entry(void *pointer)
{
    struct entry *entry = pointer;

    g_free(entry->key);
    json_decref(entry->json);
}

static struct table new_table(struct pool *pool)
{
    struct table table = {
        POOL_ARRAY(pool, struct entry),
        POOL_OWN(pool, g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_unref)};

    g_array_set_clear_func(table.entries, clear_entry);
    return table;
}

static struct entry *entry_at(const struct table *table, uint32_t id)
{
    return &g_array_index(table->entries, struct entry, id);
}

static uint32_t find(const struct table *table, const char *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table->ids, key)) - 1;
}

/* Adds or replaces an entry. Takes over `json`. */
static uint32_t put(struct legend *legend, struct table *table, const char *key, json_t *json)
{
    uint32_t id = find(table, key);

    if (id == LEGEND_NONE) {
        struct entry entry = {.key = g_strdup(key)};

        id = table->entries->len;
        g_array_append_val(table->entries, entry);
        g_hash_table_insert(table->ids, entry.key, GUINT_TO_POINTER(id + 1));
    }

    struct entry *entry = entry_at(table, id);
    json_object_set_new(json, "id", json_integer(id));
    if (!json_equal(entry->json, json))
        entry->version = ++legend->version;
    json_decref(entry->json);
    entry->json = json;
    return id;
}

static bool has_room(struct legend *legend, uint32_t count, uint32_t limit)
{
    legend->overflowed |= count >= limit;
    return count < limit;
}

static uint32_t put_name(struct legend *legend, const char *text, const char *activity)
{
    return put(legend, &legend->names, text,
               json_pack("{ss ss}", "text", text, "activity", activity));
}

struct legend *legend_new(void)
{
    struct legend *legend = g_new0(struct legend, 1);

    g_mutex_init(&legend->lock);
    legend->name_owners = name_owners_new();
    legend->names = new_table(&legend->pool);
    legend->rows = new_table(&legend->pool);
    legend->bands = new_table(&legend->pool);
    legend->track_rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    legend_name(legend, "(more names)", TRACE_UNCLASSIFIED);
    return legend;
}

struct name_owners *legend_name_owners(const struct legend *legend)
{
    return legend->name_owners;
}

void legend_free(struct legend *legend)
{
    name_owners_free(legend->name_owners);
    pool_clear(&legend->pool);
    g_hash_table_unref(legend->track_rows);
    g_mutex_clear(&legend->lock);
    g_free(legend);
}

#define LOCK(legend)                                                                               \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(legend)->lock)

struct legend_size legend_size(struct legend *legend)
{
    LOCK(legend);
    return (struct legend_size){legend->version, legend->names.entries->len,
                                legend->rows.entries->len, legend->bands.entries->len,
                                legend->overflowed};
}

uint32_t legend_name(struct legend *legend, const char *text, enum trace_activity activity)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    LOCK(legend);
    uint32_t id = find(&legend->names, valid);

    if (id != LEGEND_NONE)
        return id;
    if (!has_room(legend, legend->names.entries->len, LEGEND_MAX_NAMES))
        return 0;
    return put_name(legend, valid, activity ? replay_activity_name(activity) : "working");
}

void legend_set_sampled(struct legend *legend, bool is_sampled)
{
    LOCK(legend);
    legend->is_sampled = is_sampled;
}

static char *key_in(const struct legend *legend, const struct trace_process *process,
                    uint32_t pid_namespace)
{
    g_autofree char *host = g_utf8_make_valid(process->stream->host, -1);

    return g_strdup_printf("%s/%" PRId32 "/%" PRIx64, host, process->pid,
                           legend->is_sampled ? pid_namespace : process->id);
}

static char *key_of_process(const struct legend *legend, const struct trace_process *process)
{
    return key_in(legend, process, trace_pid_namespace(process));
}

char *legend_key_of_life(struct legend *legend, const struct trace_life *life)
{
    LOCK(legend);
    return key_in(legend, &life->process, life->pid_namespace);
}

static json_t *describe_row(const char *key, const struct trace_process *process, const char *label)
{
    g_autoptr(GString) title = g_string_new(NULL);
    g_autofree char *program = g_strndup(process->command, strcspn(process->command, " "));
    const char *slash = strrchr(program, '/');

    if (process->rank >= 0)
        g_string_printf(title, "%s · ", rank_title(process).text);
    if (process->pid)
        g_string_append_printf(title, "%s (%" PRId32 ")", slash ? slash + 1 : program,
                               process->pid);
    else
        g_string_assign(title, "collector");

    json_t *job = process->shown_job ? json_sprintf(TRACE_JOB_FORMAT, process->shown_job) : NULL;
    return json_pack("{ss so so so* si si so}", "key", key, "host",
                     text_to_json(process->stream->host), "process", text_to_json(title->str),
                     "job", job, "rank", process->rank, "pid", process->pid, "label",
                     text_to_json(label));
}

void legend_retire_rows(struct legend *legend)
{
    LOCK(legend);

    for (uint32_t id = 0; id < legend->rows.entries->len; id++) {
        const struct entry *entry = entry_at(&legend->rows, id);
        json_t *row = json_copy(entry->json);

        json_object_set_new(row, "gone", json_true());
        put(legend, &legend->rows, entry->key, row);
    }
    g_hash_table_remove_all(legend->track_rows);
}

static bool is_present(const struct legend *legend, uint32_t row)
{
    return row != LEGEND_NONE && !json_object_get(entry_at(&legend->rows, row)->json, "gone");
}

uint32_t legend_thread_row(struct legend *legend, const struct trace_thread *thread, bool relabel)
{
    LOCK(legend);
    g_autofree char *process = key_of_process(legend, thread->process);
    g_autofree char *key = g_strdup_printf("%s/%" PRIx64, process,
                                           legend->is_sampled ? (uint32_t)thread->tid : thread->id);
    uint32_t id = find(&legend->rows, key);

    if (id != LEGEND_NONE ? !relabel
                          : !has_room(legend, legend->rows.entries->len, LEGEND_MAX_ROWS))
        return id;

    g_autofree char *label = thread->tid
                                 ? g_strdup_printf("%s (%" PRId32 ")", thread->name, thread->tid)
                                 : g_strdup("notices");
    json_t *row = describe_row(key, thread->process, label);
    json_object_set_new(row, "tid", json_integer(thread->tid));
    return put(legend, &legend->rows, key, row);
}

uint32_t legend_track_row(struct legend *legend, const struct trace_process *process,
                          uint64_t track, const char *title)
{
    LOCK(legend);
    g_autofree char *owner = key_of_process(legend, process);
    g_autofree char *key = g_strdup_printf("%s/track %" PRIu64, owner, track);
    uint32_t id = find(&legend->rows, key);
    uint32_t siblings = GPOINTER_TO_UINT(g_hash_table_lookup(legend->track_rows, owner));

    if (is_present(legend, id) || !has_room(legend, siblings, LEGEND_MAX_TRACK_ROWS) ||
        (id == LEGEND_NONE && !has_room(legend, legend->rows.entries->len, LEGEND_MAX_ROWS)))
        return id;
    g_hash_table_insert(legend->track_rows, g_strdup(owner), GUINT_TO_POINTER(siblings + 1));
    return put(legend, &legend->rows, key,
               describe_row(key, process, *title ? title : strrchr(key, '/') + 1));
}

static uint32_t put_band(struct legend *legend, struct band band)
{
    char key[40];

    snprintf(key, sizeof(key), "%" PRIu32 " %" PRIu32 " %" PRIu32 " %d", band.row, band.kind,
             band.detail, band.is_gauge);

    uint32_t id = find(&legend->bands, key);
    if (id != LEGEND_NONE || band.row >= legend->rows.entries->len ||
        !(band.kind == BAND_CPU ? has_room(legend, legend->cpu_bands, LEGEND_MAX_CPU_BANDS)
                                : has_room(legend, legend->bands.entries->len - legend->cpu_bands,
                                           LEGEND_MAX_BANDS)) ||
        (band.kind == BAND_SPAN && !has_room(legend, band.detail, LEGEND_MAX_DEPTH)) ||
        (band.kind == BAND_PLOT && !has_room(legend, legend->plots, LEGEND_MAX_PLOTS)))
        return id;
    legend->plots += band.kind == BAND_PLOT;
    legend->cpu_bands += band.kind == BAND_CPU;
    return put(legend, &legend->bands, key,
               json_pack("{si ss si sb}", "row", (int)band.row, "kind", kind_names[band.kind],
                         "detail", (int)band.detail, "is_gauge", band.is_gauge));
}

uint32_t legend_band(struct legend *legend, struct band band)
{
    LOCK(legend);
    return put_band(legend, band);
}

const char *legend_text(struct legend *legend, uint32_t name)
{
    LOCK(legend);
    return entry_at(&legend->names, name)->key;
}

static bool parse_band(json_t *json, struct band *band)
{
    const char *kind;
    int row, detail, is_gauge;

    if (json_unpack(json, "{si ss si sb}", "row", &row, "kind", &kind, "detail", &detail,
                    "is_gauge", &is_gauge) != 0)
        return false;
    *band = (struct band){.row = row, .detail = detail, .is_gauge = is_gauge};
    while (band->kind < BAND_KINDS && strcmp(kind_names[band->kind], kind) != 0)
        band->kind++;
    return band->kind < BAND_KINDS;
}

struct band legend_band_at(struct legend *legend, uint32_t id)
{
    struct band band = {0};
    LOCK(legend);

    parse_band(entry_at(&legend->bands, id)->json, &band);
    return band;
}

json_t *legend_row_at(struct legend *legend, uint32_t row)
{
    LOCK(legend);
    return json_deep_copy(entry_at(&legend->rows, row)->json);
}

/* An entry's JSON is replaced but never changed, so other threads may share it. */
static json_t *changes_of(const struct table *table, uint64_t since)
{
    json_t *changes = json_array();

    for (uint32_t id = 0; id < table->entries->len; id++) {
        if (entry_at(table, id)->version > since)
            json_array_append(changes, entry_at(table, id)->json);
    }
    return changes;
}

json_t *legend_changes(struct legend *legend, uint64_t since)
{
    LOCK(legend);
    return json_pack("{sI so so so}", "version", (json_int_t)legend->version, "names",
                     changes_of(&legend->names, since), "rows", changes_of(&legend->rows, since),
                     "bands", changes_of(&legend->bands, since));
}

static uint32_t apply_name(struct legend *legend, json_t *json)
{
    const char *text, *activity;

    if (json_unpack(json, "{ss ss}", "text", &text, "activity", &activity) != 0 ||
        legend->names.entries->len == LEGEND_MAX_NAMES)
        return LEGEND_NONE;
    return put_name(legend, text, activity);
}

static uint32_t apply_row(struct legend *legend, json_t *json)
{
    const char *key, *text;
    int number;

    if (json_unpack(json, "{ss ss ss ss si si}", "key", &key, "host", &text, "process", &text,
                    "label", &text, "rank", &number, "pid", &number) != 0 ||
        (legend->rows.entries->len == LEGEND_MAX_ROWS && find(&legend->rows, key) == LEGEND_NONE))
        return LEGEND_NONE;
    return put(legend, &legend->rows, key, json_copy(json));
}

static uint32_t apply_band(struct legend *legend, json_t *json)
{
    struct band band;

    if (!parse_band(json, &band) ||
        (band.kind == BAND_CPU && (!band.detail || band.detail >= TRACE_CPU_STATE_COUNT)) ||
        (band.kind == BAND_PLOT && band.detail >= legend->names.entries->len))
        return LEGEND_NONE;
    return put_band(legend, band);
}

static bool apply_all(struct legend *legend, json_t *list,
                      uint32_t (*apply)(struct legend *, json_t *))
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *json = json_array_get(list, i);
        uint32_t id = apply(legend, json);

        if (id == LEGEND_NONE || id != json_integer_value(json_object_get(json, "id")))
            return false;
    }
    return json_is_array(list);
}

bool legend_apply(struct legend *legend, json_t *changes)
{
    LOCK(legend);
    return apply_all(legend, json_object_get(changes, "names"), apply_name) &&
           apply_all(legend, json_object_get(changes, "rows"), apply_row) &&
           apply_all(legend, json_object_get(changes, "bands"), apply_band);
}
