#include "viewer/picture.h"

#include <math.h>

enum {
    MAX_EXACT_EVENTS = 3 * LEAF_EVENTS + LEAF_EVENTS / 8,
    SEEK_EVENTS = LEAF_EVENTS, /* A seek takes about as long as drawing this many. */
    MAX_EXACT_LEAVES = 12,
    /* A leaf is fine enough if this many of its columns would span the view. */
    FEWEST_COLUMNS = 384,
    MAX_COARSE_WIDTH = 1024,
    MAX_REACHING_LEAVES = 8, /* For arrows. */
    UNSUMMARIZED_LATER_NS = 100 * 1000 * 1000,
    MAX_ANSWER_BYTES = 16 << 20,
    STEP_EVENTS = 1 << 16,
};

struct picture {
    const struct source *source;
    const struct picture_query *query;
    struct raster *raster;
    uint64_t leaves;
    uint64_t first_leaf, end_leaf; /* Those in view. */
    bool exact;                    /* All of it is drawn from events. */
    GArray *arrows;
    bool lacks_arrows; /* A leaf had no room for all. */
    int64_t ready_ns;
    char *error;
    /* Leaves that wait to be drawn from their events. The unfinished one is number `leaves`. */
    uint64_t first_waiting, end_waiting;
    uint64_t exact_events; /* Spent so far. */
    struct figures *figures;
    uint64_t counted_events;
    int64_t column_end_ns;
};

static void count_events(struct picture *picture)
{
    const struct figures *figures = picture->figures;

    raster_count(picture->raster, figures->now_ns, figures->now_ns + 1,
                 (float)(figures->events - picture->counted_events));
    picture->counted_events = figures->events;
}

static void on_advance(void *context, int64_t time_ns)
{
    struct picture *picture = context;

    if (time_ns < picture->column_end_ns)
        return;
    count_events(picture);
    picture->column_end_ns = (time_ns | (((int64_t)1 << picture->raster->shift) - 1)) + 1;
}

static void on_figure(void *context, const struct figure *figure)
{
    struct picture *picture = context;
    const struct raster *raster = picture->raster;

    if (figure->from_ns < raster->limit_ns && figure->band != LEGEND_NONE &&
        (figure->to_ns >= raster->from_ns || figure->kind == BAND_PLOT) &&
        picture->query->rows[figure->row])
        raster_paint(picture->raster, figure);
}

static void on_arrow(void *context, const struct arrow *arrow)
{
    struct picture *picture = context;
    const struct picture_query *query = picture->query;

    if (MIN(arrow->from_ns, arrow->to_ns) < query->to_ns &&
        MAX(arrow->from_ns, arrow->to_ns) >= query->from_ns &&
        (query->rows[arrow->from_row] || query->rows[arrow->to_row]) &&
        picture->arrows->len <= PICTURE_MAX_ARROWS)
        g_array_append_vals(picture->arrows, arrow, 1);
}

/* Returns how far it came. */
static int64_t draw_events(struct picture *picture, struct figures *figures, int64_t to_ns)
{
    enum replay_status status = REPLAY_MORE;

    if (!figures)
        return to_ns;
    picture->figures = figures;
    picture->counted_events = 0;
    picture->column_end_ns = 0;
    for (int steps = 3 * MAX_EXACT_EVENTS / STEP_EVENTS; steps > 0 && status == REPLAY_MORE;
         steps--)
        status = replay_step(figures->replay, STEP_EVENTS);
    if (status != REPLAY_DONE)
        to_ns = figures->now_ns;
    count_events(picture);
    figures_cut(figures, to_ns);
    figures_close(figures);
    return to_ns;
}

static void draw_waiting(struct picture *picture)
{
    const struct source *source = picture->source;
    struct figures_sink sink = {picture, on_advance, on_figure, picture->exact ? on_arrow : NULL};
    int64_t to_ns = picture->end_waiting > picture->leaves
                        ? picture->query->summarized_ns
                        : source_end_of(source, picture->end_waiting);

    /* Whole leaves, since what reaches into the view may be recorded after it. */
    if (picture->first_waiting < picture->end_waiting &&
        source_end_of(source, picture->first_waiting) < to_ns)
        draw_events(picture,
                    source_replay(source, picture->first_waiting, to_ns, &sink, picture->error),
                    to_ns);
    picture->first_waiting = picture->end_waiting;
}

static void draw_later(struct picture *picture, uint64_t leaf)
{
    if (leaf != picture->end_waiting) {
        draw_waiting(picture);
        picture->first_waiting = leaf;
    }
    picture->end_waiting = leaf + 1;
}

static void draw_overhangs(struct picture *picture, const struct tile *tile)
{
    TILE_EACH (struct overhang, overhang, tile, TILE_OVERHANGS) {
        if (picture->query->rows[overhang->row])
            overhang_paint(overhang, picture->raster);
    }
}

static void draw_tile(struct picture *picture, struct place place)
{
    g_autofree struct tile *tile = pyramid_load(picture->source->pyramid, place);

    draw_waiting(picture);
    if (!tile)
        return;
    tile_paint(tile, picture->raster, picture->query->rows);
    draw_overhangs(picture, tile);
}

static void draw_leaf(struct picture *picture, uint64_t leaf, const struct tile_head *head)
{
    int64_t length_ns = picture->query->to_ns - picture->query->from_ns;
    bool too_coarse = (int64_t)1 << head->shift > length_ns / FEWEST_COLUMNS;
    bool is_silence = head->events == 0 && head->to_ns - head->from_ns > LEAF_NS;
    bool seeks_again = picture->exact_events > 0 && leaf != picture->end_waiting;
    uint64_t spent = picture->exact_events + (seeks_again ? SEEK_EVENTS : 0);

    if (!is_silence && (picture->exact || (too_coarse && spent < MAX_EXACT_EVENTS))) {
        picture->exact_events = spent + head->events;
        draw_later(picture, leaf);
    } else {
        draw_tile(picture, (struct place){0, leaf});
    }
}

static void draw_below(struct picture *picture, struct place place)
{
    uint64_t leaves = pyramid_leaves_below(place), first = place.index * leaves;
    struct tile_head head;

    if (first >= picture->end_leaf || first + leaves <= picture->first_leaf)
        return;

    bool made =
        first + leaves <= picture->leaves && pyramid_head(picture->source->pyramid, place, &head);
    if (place.level == 0) {
        if (made)
            draw_leaf(picture, first, &head);
    } else if (made && !picture->exact && !head.lacks_overhangs &&
               head.shift <= picture->raster->shift + 1) {
        draw_tile(picture, place);
    } else {
        for (int i = 0; i < PYRAMID_FANOUT; i++)
            draw_below(picture, (struct place){place.level - 1, place.index * PYRAMID_FANOUT + i});
    }
}

static int compare_arrows(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct arrow, earliest_ns));
}

/* What begins in view, or before it, and is recorded in another leaf. */
static void draw_reaching(struct picture *picture)
{
    struct pyramid *pyramid = picture->source->pyramid;
    struct place place = {0, picture->exact ? picture->first_leaf : picture->end_leaf};
    struct tile_head head;

    for (int left = MAX_REACHING_LEAVES; pyramid_head(pyramid, place, &head); place.index++) {
        if (head.reach_ns >= MIN(head.from_ns, picture->query->to_ns))
            continue;

        bool is_later = place.index >= picture->end_leaf;
        bool has_overhangs =
            is_later && tile_overhangs_reach(&head, picture->query->from_ns, picture->query->to_ns);
        if (!has_overhangs && (!picture->exact || left <= 0)) {
            picture->lacks_arrows = true;
            continue;
        }

        g_autofree struct tile *tile = pyramid_load(pyramid, place);
        left -= is_later;
        if (tile && has_overhangs)
            draw_overhangs(picture, tile);
        if (tile && picture->exact) {
            picture->lacks_arrows |= tile->counts[TILE_ARROWS] == TILE_MAX_ARROWS;
            TILE_EACH (struct arrow, arrow, tile, TILE_ARROWS)
                on_arrow(picture, arrow);
        }
    }
    g_array_sort(picture->arrows, compare_arrows);
}

static void carry_values(struct picture *picture)
{
    g_autofree struct tile *before =
        pyramid_load(picture->source->pyramid, (struct place){0, picture->first_leaf - 1});

    if (!before)
        return;
    TILE_EACH (struct latest_value, value, before, TILE_VALUES) {
        if (picture->query->rows[value->row])
            raster_plot(
                picture->raster, raster_strip(picture->raster, value->band, value->row, true),
                plot_point_of(value->value, MIN(value->time_ns, picture->raster->from_ns - 1)));
    }
}

static bool can_be_exact(const struct picture *picture, bool has_tail)
{
    uint64_t events = has_tail ? LEAF_EVENTS : 0;
    struct tile_head head;

    if (picture->end_leaf - picture->first_leaf > MAX_EXACT_LEAVES)
        return false;
    for (uint64_t leaf = picture->first_leaf; leaf < picture->end_leaf; leaf++) {
        if (pyramid_head(picture->source->pyramid, (struct place){0, leaf}, &head))
            events += head.events;
    }
    return events <= MAX_EXACT_EVENTS;
}

static void start_raster(struct picture *picture, uint32_t width)
{
    const struct picture_query *query = picture->query;
    /* Columns come in powers of two, so they are between 0.7 and 1.4 pixels wide. */
    int shift = raster_shift_for(query->from_ns, query->to_ns, width * 7 / 5 + 2);
    int64_t first = query->from_ns >> shift;

    picture->raster = raster_new(first << shift, shift, ((query->to_ns - 1) >> shift) - first + 1);
}

static void draw_summarized(struct picture *picture)
{
    const struct picture_query *query = picture->query;
    struct pyramid *pyramid = picture->source->pyramid;

    picture->leaves = pyramid_count(pyramid, 0);
    picture->first_leaf = MIN(pyramid_leaf_at(pyramid, query->from_ns), picture->leaves);
    picture->end_leaf = MIN(pyramid_leaf_at(pyramid, query->to_ns - 1) + 1, picture->leaves);

    bool has_tail =
        MIN(query->to_ns, query->summarized_ns) > source_end_of(picture->source, picture->leaves);
    picture->exact = can_be_exact(picture, has_tail);
    picture->ready_ns = MIN(query->to_ns, query->summarized_ns);
    start_raster(picture, picture->exact ? query->width : MIN(query->width, MAX_COARSE_WIDTH));
    carry_values(picture);
    draw_below(picture, PYRAMID_ROOT);
    if (has_tail || query->tail_reach_ns < query->to_ns)
        draw_later(picture, picture->leaves);
    draw_waiting(picture);
    draw_reaching(picture);
}

/* Ahead of the summary it is not known which messages are in flight, so there are no arrows. */
static void draw_unsummarized(struct picture *picture)
{
    const struct picture_query *query = picture->query;
    const struct source *source = picture->source;
    struct figures_sink sink = {picture, on_advance, on_figure, NULL};

    start_raster(picture, query->width);
    picture->ready_ns =
        draw_events(picture,
                    figures_open(source->directory, source->legend, picture->raster->from_ns,
                                 query->to_ns, UNSUMMARIZED_LATER_NS, &sink, picture->error),
                    query->to_ns);
}

/* Names as 16 bits, then shades. Returns NULL if there is nothing to see. */
static GByteArray *pack_cells(const struct raster *raster, const struct strip *strip)
{
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), 3 * raster->columns);
    uint16_t *names = (uint16_t *)bytes->data;
    uint8_t *shades = (uint8_t *)(names + raster->columns), any = 0;

    for (uint32_t i = 0; i < raster->columns; i++) {
        names[i] = strip->cells[i].name;
        any |= shades[i] = strip->cells[i].filled > 0 ? raster_shade(raster, &strip->cells[i]) : 0;
    }
    if (!any)
        g_clear_pointer(&bytes, g_byte_array_unref);
    return bytes;
}

/* Lows, highs and lasts, then a byte of `others` for each column. A value holds until the next. */
static GByteArray *pack_points(const struct picture *picture, const struct strip *strip)
{
    const struct raster *raster = picture->raster;
    uint32_t columns = raster->columns;
    size_t values_size = 3 * columns * sizeof(double);
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), values_size + columns);
    double *values = (double *)bytes->data, held = strip->before;

    for (uint32_t i = 0; i < columns; i++) {
        struct plot_point point = strip->points[i];

        if (raster->origin_ns + ((int64_t)i << raster->shift) >= picture->ready_ns)
            held = NAN;
        if (isnan(point.last) && !isnan(held))
            point = plot_point_of(held, 0);
        values[i] = point.low;
        values[columns + i] = point.high;
        values[2 * columns + i] = held = point.last;
        bytes->data[values_size + i] = point.others;
    }
    return bytes;
}

/* Not through Jansson, which spends 10 ns on each of a million bytes that need no escape. */
static void append_bands(GString *text, const struct picture *picture)
{
    const struct raster *raster = picture->raster;
    size_t size = 0;

    for (uint32_t band = 0; band < raster->strips->len && size < MAX_ANSWER_BYTES; band++) {
        const struct strip *strip = raster->strips->pdata[band];
        g_autoptr(GByteArray) bytes = NULL;

        if (strip)
            bytes = strip->points ? pack_points(picture, strip) : pack_cells(raster, strip);
        if (!bytes)
            continue;

        g_autofree char *data = g_base64_encode(bytes->data, bytes->len);
        g_string_append_printf(text, "%s{\"band\":%u,\"data\":\"", size ? "," : "", band);
        g_string_append(g_string_append(text, data), "\"}");
        size += bytes->len;
    }
}

static json_t *arrows_to_json(const GArray *arrows)
{
    static const char *const kinds[ARROW_KINDS] = {"message", "dependence", "creation", "launch"};
    const struct arrow *all = (const struct arrow *)arrows->data;
    json_t *list = json_array();

    for (uint32_t i = 0; i < arrows->len && arrows->len <= PICTURE_MAX_ARROWS; i++) {
        /* One that crosses between two leaves in view was found twice. */
        if (i > 0 && compare_arrows(&all[i - 1], &all[i]) == 0)
            continue;
        json_array_append_new(
            list, json_pack("{si sI si sI si si ss}", "from_row", (int)all[i].from_row, "from_ns",
                            (json_int_t)all[i].from_ns, "to_row", (int)all[i].to_row, "to_ns",
                            (json_int_t)all[i].to_ns, "name", (int)all[i].name, "from_name",
                            (int)all[i].from_name, "kind", kinds[all[i].kind]));
    }
    return list;
}

static json_t *all_but_bands(const struct picture *picture)
{
    const struct raster *raster = picture->raster;
    json_t *events = json_array();

    for (uint32_t i = 0; i < raster->columns; i++)
        json_array_append_new(events, json_integer(llroundf(raster->events[i])));
    return json_pack("{sI sI si sI sI so so ss}", "origin_ns", (json_int_t)raster->origin_ns,
                     "column_ns", (json_int_t)1 << raster->shift, "columns", (int)raster->columns,
                     "ready_ns", (json_int_t)picture->ready_ns, "legend_version",
                     (json_int_t)legend_size(picture->source->legend).version, "events", events,
                     "arrows", arrows_to_json(picture->arrows), "arrow_cover",
                     !picture->exact || picture->arrows->len > PICTURE_MAX_ARROWS ? "none"
                     : picture->lacks_arrows                                      ? "some"
                                                                                  : "all");
}

static GString *to_json(const struct picture *picture)
{
    json_auto_t *rest = all_but_bands(picture);
    g_autofree char *members = json_dumps(rest, JSON_COMPACT | JSON_EMBED);
    GString *text = g_string_new("{\"bands\":[");

    append_bands(text, picture);
    g_string_append_printf(text, "],%s}", members);
    return text;
}

GString *picture_build(const struct source *source, const struct picture_query *query,
                       char error[TRACE_ERROR_SIZE])
{
    g_autoptr(GArray) arrows = g_array_new(FALSE, FALSE, sizeof(struct arrow));
    struct picture picture = {.source = source, .query = query, .arrows = arrows, .error = error};

    error[0] = '\0';
    if (query->from_ns < query->summarized_ns)
        draw_summarized(&picture);
    else
        draw_unsummarized(&picture);

    GString *answer = error[0] ? NULL : to_json(&picture);
    raster_free(picture.raster);
    return answer;
}
