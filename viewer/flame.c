#include "viewer/flame.h"

#include <inttypes.h>

#include "analysis/json.h"
#include "libtrace/include/arrays.h"
#include "libtrace/include/compare.h"

enum { SIDES = 2, TEXT_BYTES_PER_FRAME = 100, FRAMES_PER_HOT_NAME = 10 };
#define WEIGHT_OF_SIDE 0x1p60

struct times {
    trace_sum self[SIDES], total[SIDES];
    trace_sum overhead; /* Of all sides' total. */
};

/* Each side has a reader of its own, so names are matched by their text. */
struct name {
    struct trace_name name;
    struct times times; /* Under recursion, the total counts only the outermost. */
    trace_sum weight;
    uint32_t open;
    uint32_t place; /* In the answer, plus 1. */
    json_t *line;
    trace_sum line_ns;
};

struct flame {
    struct pool pool;
    struct paths paths; /* Their self_ns is a weight, in which both sides count equally. */
    GArray *times;      /* By path. */
    GHashTable *names;  /* By text. */
    int side_count;
    json_t *answer;
};

static void free_name(void *pointer)
{
    struct name *name = pointer;

    g_free((char *)name->name.text);
    json_decref(name->line);
    g_free(name);
}

static struct name *intern(struct flame *flame, const struct trace_name *recorded)
{
    struct name *name = g_hash_table_lookup(flame->names, recorded->text);

    if (!name) {
        name = g_new0(struct name, 1);
        name->name = *recorded;
        name->name.text = g_strdup(recorded->text);
        g_hash_table_insert(flame->names, (void *)name->name.text, name);
    }
    return name;
}

static struct name *name_at(const struct flame *flame, uint32_t path)
{
    return (struct name *)paths_at(&flame->paths, path)->name;
}

static struct times *times_at(const struct flame *flame, uint32_t path)
{
    return ELEMENT(flame->times, struct times, path);
}

static void add_paths(struct flame *flame, const struct flame_side *side)
{
    const uint32_t count = side->paths.list->len;
    uint32_t *places = pool_own(&flame->pool, g_new0(uint32_t, count), g_free);
    trace_sum whole_ns = 0;

    for (uint32_t i = 1; i < count; i++)
        whole_ns += paths_at(&side->paths, i)->self_ns;
    for (uint32_t i = 1; i < count; i++) {
        const struct path *path = paths_at(&side->paths, i);
        struct name *name = intern(flame, path->name);

        places[i] = paths_child(&flame->paths, places[path->parent], &name->name);
        if (path->self_ns <= 0 || whole_ns <= 0)
            continue;

        trace_sum weight =
            1 + (trace_sum)(WEIGHT_OF_SIDE * (double)path->self_ns / (double)whole_ns);
        paths_at(&flame->paths, places[i])->self_ns += weight;
        name->weight += weight;
        times_at(flame, places[i])->self[flame->side_count] += path->self_ns;
        times_at(flame, places[i])->overhead += *ELEMENT(side->overhead, trace_sum, i);
    }
}

static void add_lines(struct flame *flame, const struct flame_side *side)
{
    g_autoptr(GArray) lines = flame_side_lines(side);

    for (guint i = 0; i < lines->len; i++) {
        const struct flame_line *line = &g_array_index(lines, struct flame_line, i);
        struct name *name = intern(flame, line->call->function->name);

        if (line->ns <= name->line_ns)
            continue;

        g_autofree char *text = g_strdup_printf("%s:%" PRIu32, line->call->file, line->call->line);
        json_decref(name->line);
        name->line = text_to_json(text);
        name->line_ns = line->ns;
    }
}

static bool add_side(struct flame *flame, const char *directory, const struct replay_options *how,
                     enum flame_source source, char error[TRACE_ERROR_SIZE])
{
    struct flame_side side;
    const bool is_read = flame_side_read(&side, directory, how, source, error);

    if (is_read) {
        add_paths(flame, &side);
        json_array_append_new(json_object_get(flame->answer, "sides"), flame_side_describe(&side));
        if (side.paths.is_full)
            put_int(flame->answer, "path_limit", FLAME_MAX_PATHS);
        if (flame->side_count++ == 0) {
            add_lines(flame, &side);
            json_object_set_new(flame->answer, "workers", flame_side_workers(&side));
        }
    }
    flame_side_clear(&side);
    return is_read;
}

static void sum_paths(struct flame *flame)
{
    for (uint32_t i = flame->paths.list->len - 1; i > 0; i--) {
        struct times *times = times_at(flame, i);
        struct times *parent = times_at(flame, paths_at(&flame->paths, i)->parent);

        for (int side = 0; side < SIDES; side++) {
            times->total[side] += times->self[side];
            parent->total[side] += times->total[side];
        }
        parent->overhead += times->overhead;
    }
}

static void sum_names(struct flame *flame, const struct path_links *links)
{
    for (uint32_t last = 0, path; (path = paths_next(&flame->paths, links, last)); last = path) {
        const struct times *times = times_at(flame, path);
        struct name *name = name_at(flame, path);

        for (; last != paths_at(&flame->paths, path)->parent;
             last = paths_at(&flame->paths, last)->parent)
            name_at(flame, last)->open--;

        const bool is_outermost = name->open++ == 0;
        for (int side = 0; side < SIDES; side++) {
            name->times.self[side] += times->self[side];
            name->times.total[side] += is_outermost ? times->total[side] : 0;
        }
        name->times.overhead += is_outermost ? times->overhead : 0;
    }
}

static void append_times(const struct flame *flame, json_t *list, const struct times *times)
{
    for (int side = 0; side < flame->side_count; side++) {
        json_array_append_new(list, sum_to_json(times->total[side]));
        json_array_append_new(list, sum_to_json(times->self[side]));
    }
}

/* Returns how many bytes of text that has added. */
static size_t list_name(struct flame *flame, struct name *name)
{
    json_t *names = json_object_get(flame->answer, "names");
    const enum trace_activity activity = name->name.activity;

    if (name->place)
        return 0;

    json_t *json =
        json_pack("{so s[] sO* ss*}", "text", text_to_json(name->name.text), "times", "line",
                  name->line, "activity", activity ? replay_activity_name(activity) : NULL);
    append_times(flame, json_object_get(json, "times"), &name->times);
    if (name->times.overhead)
        put_int(json, "overhead_ns", name->times.overhead);
    json_array_append_new(names, json);
    name->place = json_array_size(names);
    return strlen(name->name.text) + json_string_length(name->line);
}

static int compare_weights(const void *left, const void *right)
{
    const struct name *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: strcmp(a->name.text, b->name.text);
}

/* A function that is called from everywhere may be hot, and yet have no large frame. */
static void list_hot_names(struct flame *flame, uint32_t limit)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_values(flame->names), compare_weights);

    for (GList *link = names; link && limit > 0; link = link->next, limit--) {
        if (((struct name *)link->data)->weight > 0)
            list_name(flame, link->data);
    }
}

/* Among equals, a parent comes before its child. */
static int compare_frames(const void *left, const void *right, void *context)
{
    const struct path_links *links = context;
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return COMPARE(links[b].total_ns, links[a].total_ns) ?: COMPARE(a, b);
}

static void list_frames(struct flame *flame, struct path_links *links, uint32_t limit)
{
    g_autoptr(GArray) order = ZEROED_ARRAY(uint32_t);
    bool *is_kept = pool_own(&flame->pool, g_new0(bool, flame->paths.list->len), g_free);
    json_t *frames = json_object_get(flame->answer, "frames");
    size_t text_bytes = 0;
    uint32_t kept = 0;

    for (uint32_t path = 0; (path = paths_next(&flame->paths, links, path));)
        g_array_append_val(order, path);
    g_array_sort_with_data(order, compare_frames, links);
    for (; kept < MIN(order->len, limit) && text_bytes < limit * TEXT_BYTES_PER_FRAME; kept++) {
        const uint32_t path = g_array_index(order, uint32_t, kept);

        is_kept[path] = true;
        text_bytes += list_name(flame, name_at(flame, path));
    }
    for (uint32_t path = 0; (path = paths_next(&flame->paths, links, path));) {
        if (!is_kept[path])
            continue;

        json_t *frame = json_pack("[ii]", (int)paths_at(&flame->paths, path)->depth,
                                  (int)name_at(flame, path)->place - 1);
        append_times(flame, frame, times_at(flame, path));
        json_array_append_new(frames, frame);
    }
    put_int(flame->answer, "frames_left_out", order->len - kept);
}

static json_t *conclude(struct flame *flame, uint32_t max_frames)
{
    g_autofree struct path_links *links = paths_link(&flame->paths);

    sum_paths(flame);
    sum_names(flame, links);
    append_times(flame, json_object_get(flame->answer, "times"), times_at(flame, 0));
    list_frames(flame, links, max_frames);
    list_hot_names(flame, max_frames / FRAMES_PER_HOT_NAME);
    return json_incref(flame->answer);
}

json_t *flame_build(const char *directory, const struct flame_query *query,
                    char error[TRACE_ERROR_SIZE])
{
    json_auto_t *answer =
        json_pack("{ss s[] s[] s[] s[]}", "of", query->source == FLAME_SPANS ? "spans" : "samples",
                  "sides", "times", "names", "frames");
    struct flame flame = {.answer = answer};
    struct replay_options baseline = query->replay;
    struct pool *pool = &flame.pool;

    baseline.selection = query->baseline;
    paths_init(POOL_OWN(pool, &flame.paths, paths_clear), PATHS_FOLDED);
    flame.times = POOL_ARRAY(pool, struct times);
    flame.names = POOL_OWN(pool, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_name),
                           g_hash_table_unref);

    const bool is_read =
        add_side(&flame, directory, &query->replay, query->source, error) &&
        (!query->baseline || add_side(&flame, directory, &baseline, query->source, error));
    json_t *result = is_read ? conclude(&flame, query->max_frames) : NULL;
    pool_clear(pool);
    return result;
}
