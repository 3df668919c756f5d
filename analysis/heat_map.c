#include "analysis/heat_map.h"

#include "analysis/heat.h"
#include "analysis/series.h"
#include "libtrace/include/rank.h"

enum { FULL_SHARE = 250, MAX_STANDOUTS = 4, BUILT_COLUMNS = 256, BUILT_LINES = 128 };
#define STANDOUT_FACTOR 5   /* Times the median oddity. */
#define LEAST_ODDITY 0.0002 /* That of a row whose work is one point off throughout. */

struct row {
    guint first_thread, threads;
    double oddity; /* The mean square of its distance from the mean of all. */
    uint32_t oddest_column;
    bool is_marked;
};

struct map {
    struct heat *heat;
    const struct heat_query *query;
    int64_t first_column, joined; /* Each of the map's columns joins so many of the heat's. */
    uint32_t columns;
    int64_t from_ns, to_ns;
    GPtrArray *threads; /* struct heat_row */
    guint helpers;
    GArray *rows;
    struct heat_cell all[HEAT_MAP_MAX_COLUMNS];
};

/* Between two heats, a thread's id is of no use: see samples.h. */
static void *key_of(const struct heat_row *row, bool is_same_heat)
{
    const struct trace_thread *thread = row->thread->thread;
    const uint64_t words[] = {g_str_hash(thread->process->stream->host), thread->process->pid,
                              thread->tid, thread->process->rank};

    return is_same_heat ? (void *)row
                        : GSIZE_TO_POINTER(words[0] << 32 ^ words_hash(words, G_N_ELEMENTS(words)));
}

static GHashTable *find_workers(const struct heat *whole, bool is_same_heat)
{
    GHashTable *workers = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < whole->rows->len; i++) {
        const struct heat_row *row = whole->rows->pdata[i];

        if (row && !row->is_helper)
            g_hash_table_add(workers, key_of(row, is_same_heat));
    }
    return workers;
}

static void lay_out_columns(struct map *map)
{
    const struct heat *heat = map->heat;
    const int64_t end_ns = heat->report.totals.last_ns;
    const int64_t to_ns = MIN(map->query->to_ns, end_ns) - heat->origin_ns;
    const int64_t from_ns = MAX(map->query->from_ns - heat->origin_ns, 0);
    const int64_t first = from_ns / heat->column_ns;
    const int64_t count = to_ns > from_ns ? (to_ns - 1) / heat->column_ns + 1 - first : 0;

    /* Edges at multiples of a power of two hold still while the range moves or grows. */
    for (map->joined = 1; (first % map->joined + count) > map->joined * map->query->columns;)
        map->joined *= 2;
    map->first_column = first - first % map->joined;
    map->columns = count ? (first % map->joined + count - 1) / map->joined + 1 : 0;
    map->from_ns = heat->origin_ns + map->first_column * heat->column_ns;
    map->to_ns =
        CLAMP(map->from_ns + map->columns * map->joined * heat->column_ns, 0, MAX(end_ns, 0));
}

static void add_thread(const struct map *map, const struct heat_row *thread,
                       struct heat_cell *cells)
{
    const int64_t offset = thread->first_column - map->first_column;
    const int64_t end = MIN(thread->cells->len, map->columns * map->joined - offset);
    const int shift = __builtin_ctzll(map->joined);

    for (int64_t i = MAX(-offset, 0); i < end; i++) {
        for (int part = 0; part < HEAT_PARTS; part++)
            cells[(i + offset) >> shift].ns[part] +=
                g_array_index(thread->cells, struct heat_cell, i).ns[part];
    }
}

static bool is_in_view(const struct map *map, const struct heat_row *thread)
{
    return map->columns > 0 && thread->cells->len > 0 &&
           thread->first_column < map->first_column + map->columns * map->joined &&
           thread->first_column + thread->cells->len > map->first_column;
}

static const struct replay_thread *thread_at(const struct map *map, guint index)
{
    return ((const struct heat_row *)map->threads->pdata[index])->thread;
}

static struct row *row_at(const struct map *map, guint index)
{
    return &g_array_index(map->rows, struct row, index);
}

static bool is_marked(const struct map *map, const struct trace_thread *thread)
{
    if (!map->query->marked)
        return false;

    g_autofree char *text = g_strdup_printf("%s/%d/%d", thread->process->stream->host,
                                            thread->process->pid, thread->tid);
    return g_str_equal(text, map->query->marked);
}

static void list_rows(struct map *map, const struct heat *whole)
{
    g_autoptr(GPtrArray) threads = report_threads(&map->heat->report);
    g_autoptr(GHashTable) workers = find_workers(whole, whole == map->heat);

    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        struct heat_row *heated = *pointer_at(map->heat->rows, thread->thread->index);

        if (!heated || !is_in_view(map, heated))
            continue;

        const bool helps = !g_hash_table_contains(workers, key_of(heated, whole == map->heat));
        const bool marked = is_marked(map, thread->thread);
        map->helpers += helps;
        if (helps && !marked && !map->query->with_helpers)
            continue;
        if (!map->query->by_process || map->threads->len == 0 ||
            thread_at(map, map->threads->len - 1)->process != thread->process)
            g_array_append_vals(map->rows, &(struct row){.first_thread = map->threads->len}, 1);
        row_at(map, map->rows->len - 1)->threads++;
        row_at(map, map->rows->len - 1)->is_marked |= marked;
        g_ptr_array_add(map->threads, heated);
        add_thread(map, heated, map->all);
    }
}

static void sum_row(const struct map *map, const struct row *row, struct heat_cell *cells)
{
    memset(cells, 0, map->columns * sizeof(*cells));
    for (guint i = 0; i < row->threads; i++)
        add_thread(map, map->threads->pdata[row->first_thread + i], cells);
}

static float sum_of(const struct heat_cell *cell)
{
    float ns = 0;

    for (int part = 0; part < HEAT_PARTS; part++)
        ns += cell->ns[part];
    return ns;
}

static float width_of(const struct map *map, uint32_t column)
{
    const int64_t column_ns = map->joined * map->heat->column_ns;

    return (float)CLAMP(map->to_ns - map->from_ns - column * column_ns, 1, column_ns);
}

/* Squares make a short, large difference count beside a long, small one. */
static void judge_row(const struct map *map, struct row *row)
{
    struct heat_cell cells[HEAT_MAP_MAX_COLUMNS];
    float worst = 0;

    sum_row(map, row, cells);
    for (uint32_t column = 0; column < map->columns; column++) {
        const float own_ns = sum_of(&cells[column]), all_ns = sum_of(&map->all[column]);
        float square = 0;

        for (int part = 0; part < HEAT_PARTS && own_ns > 0; part++) {
            float distance = cells[column].ns[part] / own_ns - map->all[column].ns[part] / all_ns;

            square += distance * distance;
        }
        square *= MIN(own_ns / width_of(map, column), 1);
        row->oddity += square / (double)map->columns;
        if (square > worst) {
            worst = square;
            row->oddest_column = column;
        }
    }
}

/* Sets `ns`, the sum of each part, and `shares`, a byte for each part of each column. */
static json_t *put_cells(const struct map *map, json_t *object, const struct heat_cell *cells)
{
    uint8_t shares[HEAT_MAP_MAX_COLUMNS][HEAT_PARTS];
    json_t *totals = json_array();

    for (int part = 0; part < HEAT_PARTS; part++) {
        double total_ns = 0;

        for (uint32_t column = 0; column < map->columns; column++) {
            float ns = MAX(cells[column].ns[part], 0);
            float whole_ns = MAX(sum_of(&cells[column]), width_of(map, column));

            total_ns += ns;
            shares[column][part] = (uint8_t)lroundf(MIN(ns / whole_ns, 1) * FULL_SHARE);
        }
        json_array_append_new(totals, sum_to_json((trace_sum)total_ns));
    }

    g_autofree char *text = g_base64_encode(shares[0], map->columns * sizeof(shares[0]));
    json_object_set_new(object, "ns", totals);
    put_string(object, "shares", text);
    return object;
}

static char *label_of_process(const struct trace_process *process)
{
    g_autofree char *path = g_strndup(process->command, strcspn(process->command, " "));
    g_autofree char *program = g_path_get_basename(path);

    return process->rank >= 0 ? g_strdup(rank_title(process).text)
                              : g_strdup_printf("%s (%d)", program, process->pid);
}

static json_t *describe_row(const struct map *map, guint index)
{
    const struct row *row = row_at(map, index);
    const struct replay_thread *thread = thread_at(map, row->first_thread);
    struct heat_cell cells[HEAT_MAP_MAX_COLUMNS];
    json_t *object = json_object();

    put_identity(&map->heat->report, object, thread);
    if (map->query->by_process) {
        g_autofree char *label = label_of_process(thread->thread->process);

        put_string(object, "label", label);
    }
    put_int(object, "row", index);
    put_int(object, "oddest_column", row->oddest_column);
    sum_row(map, row, cells);
    return put_cells(map, object, cells);
}

static guint oddest_between(const struct map *map, guint first, guint end)
{
    guint oddest = first;

    for (guint i = first; i < end; i++)
        oddest = row_at(map, i)->oddity > row_at(map, oddest)->oddity ? i : oddest;
    return oddest;
}

static json_t *list_lines(const struct map *map)
{
    const guint count = MIN(map->query->rows, map->rows->len);
    const guint first = MIN(map->query->first_row, map->rows->len - count);
    const guint each = (count + map->query->lines - 1) / map->query->lines;
    json_t *lines = json_array();

    for (guint at = first; at < first + count; at += each) {
        const guint end = MIN(at + each, first + count);
        guint shown = oddest_between(map, at, end);

        for (guint i = at; i < end; i++)
            shown = row_at(map, i)->is_marked ? i : shown;

        json_t *line = describe_row(map, shown);
        json_object_set_new(line, "is_marked", json_boolean(row_at(map, shown)->is_marked));
        put_int(line, "first_row", at);
        put_int(line, "rows", end - at);
        json_array_append_new(lines, line);
    }
    return lines;
}

/* Uses up the oddities. Sets `standouts` to the oddest, and `standout_count`. */
static void put_standouts(const struct map *map, json_t *answer)
{
    SCRATCH(double, oddities, map->rows->len);
    json_t *standouts = json_array();
    guint count = 0;

    for (guint i = 0; i < map->rows->len; i++)
        oddities[i] = row_at(map, i)->oddity;

    const double usual = map->rows->len ? quantile_of(oddities, map->rows->len, 0.5) : 0;
    for (guint i = 0; i < map->rows->len; i++)
        count += row_at(map, i)->oddity > MAX(STANDOUT_FACTOR * usual, LEAST_ODDITY);
    while (json_array_size(standouts) < MIN(count, MAX_STANDOUTS)) {
        const guint oddest = oddest_between(map, 0, map->rows->len);

        json_array_append_new(standouts, describe_row(map, oddest));
        row_at(map, oddest)->oddity = 0;
    }
    json_object_set_new(answer, "standouts", standouts);
    put_int(answer, "standout_count", count);
}

static bool has_same(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* The whole knows the changes. A heat of less time knows the same steps in more detail. */
static json_t *list_steps(const struct map *map, const struct heat *whole)
{
    json_t *list = json_array();

    for (size_t i = 0; i < json_array_size(whole->steps); i++) {
        json_t *job = json_array_get(whole->steps, i);

        if (sum_at(job, "from_ns") >= map->to_ns || sum_at(job, "to_ns") <= map->from_ns)
            continue;
        json_array_append_new(list, job = json_copy(job));
        for (size_t k = 0; k < json_array_size(map->heat->steps); k++) {
            const json_t *close = json_array_get(map->heat->steps, k);

            if (has_same(job, close, "name") && has_same(job, close, "worker") &&
                has_same(job, close, "calls_per_step"))
                json_object_set(job, "times", json_object_get(close, "times"));
        }
    }
    return list;
}

json_t *heat_map_draw(struct heat *heat, const struct heat *whole, const struct heat_query *query)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_autoptr(GArray) rows = ZEROED_ARRAY(struct row);
    struct map map = {heat, query, .threads = threads, .rows = rows};
    json_t *answer = json_object();

    lay_out_columns(&map);
    list_rows(&map, whole);
    for (guint i = 0; i < rows->len; i++)
        judge_row(&map, row_at(&map, i));
    put_int(answer, "from_ns", map.from_ns);
    put_int(answer, "to_ns", MAX(map.to_ns, map.from_ns));
    put_int(answer, "column_ns", map.joined * heat->column_ns);
    put_int(answer, "columns", map.columns);
    put_int(answer, "rows", rows->len);
    put_int(answer, "helpers", map.helpers);
    put_string(answer, "noun", query->by_process ? "process" : "thread");
    json_object_set_new(answer, "has_sampler",
                        json_boolean(replay_has_sampler(heat->report.replay)));
    json_object_set_new(answer, "all", put_cells(&map, json_object(), map.all));
    json_object_set_new(answer, "lines", list_lines(&map));
    put_standouts(&map, answer);
    json_object_set_new(answer, "steps", list_steps(&map, whole));
    return answer;
}

json_t *heat_map_build(const char *directory, const struct replay_options *options,
                       char error[TRACE_ERROR_SIZE])
{
    const struct heat_query query = {
        .to_ns = INT64_MAX, .columns = BUILT_COLUMNS, .lines = BUILT_LINES, .rows = UINT32_MAX};
    struct heat *heat = heat_read(directory, options, HEAT_MAX_COLUMNS, error);

    if (!heat)
        return NULL;

    json_t *answer = heat_map_draw(heat, heat, &query);
    heat_close(heat);
    return answer;
}
