#include "viewer/search.h"

#include <string.h>

#include "viewer/inspect.h"

enum wanted { NOTHING, BARS, ANYTHING };

struct search {
    const struct source *source;
    struct summary_status status;
    uint8_t wanted[LEGEND_MAX_NAMES]; /* enum wanted, by name. */
    struct search_place start, best;
    bool backward;
    bool is_found;
    uint64_t earlier; /* Matches in the leaf that come before the best. */
};

static int compare(struct search_place a, struct search_place b)
{
    if (a.time_ns != b.time_ns)
        return a.time_ns < b.time_ns ? -1 : 1;
    if (a.band != b.band)
        return a.band < b.band ? -1 : 1;
    return (a.name > b.name) - (a.name < b.name);
}

static uint64_t matches_of(const struct search *search, uint32_t name,
                           const struct name_total *total)
{
    enum wanted wanted = search->wanted[name];

    return wanted == NOTHING ? 0 : total->bars + (wanted == BARS ? 0 : total->ticks);
}

static uint64_t matches_in(const struct search *search, const struct tile *tile)
{
    uint64_t matches = 0;

    TILE_EACH (struct name_total, total, tile, TILE_TOTALS)
        matches += matches_of(search, total->name, total);
    return matches;
}

static bool has_match(const struct tile *tile, const void *search)
{
    return matches_in(search, tile) > 0;
}

static uint64_t matches_before(const struct search *search, uint64_t leaf)
{
    uint64_t matches = 0;

    for (int level = 0; leaf > 0; level++, leaf /= PYRAMID_FANOUT) {
        for (uint64_t index = leaf - leaf % PYRAMID_FANOUT; index < leaf; index++) {
            g_autofree struct tile *tile =
                pyramid_load(search->source->pyramid, (struct place){level, index});

            matches += tile ? matches_in(search, tile) : 0;
        }
    }
    return matches;
}

static void on_candidate(void *context, const struct figure *figure)
{
    struct search *search = context;
    struct search_place place = {figure->from_ns, figure->band, figure->name};
    enum wanted wanted = search->wanted[figure->name];
    int direction = search->backward ? -1 : 1;

    if (wanted == NOTHING || (wanted == BARS && figure_is_tick(figure)) || !figure->begins ||
        figure->band == LEGEND_NONE || figure->kind == BAND_CPU)
        return;

    bool is_ahead = direction * compare(place, search->start) > 0;
    search->earlier += search->backward ? is_ahead && search->is_found : !is_ahead;
    if (is_ahead && (!search->is_found || direction * compare(place, search->best) < 0)) {
        search->is_found = true;
        search->best = place;
    }
}

static void search_leaf(struct search *search, uint64_t leaf)
{
    const struct source *source = search->source;
    int64_t from_ns = source_end_of(source, leaf);
    int64_t to_ns = inspect_end_of_leaf(source, &search->status, leaf);
    struct figures_sink sink = {.context = search, .figure = on_candidate};
    char error[TRACE_ERROR_SIZE];
    const bool never = false;

    search->earlier = 0;
    if (from_ns >= to_ns)
        return;

    struct figures *figures =
        figures_open(source->directory, source->legend, from_ns, to_ns, 0, &sink, error);
    if (figures)
        inspect_scan(figures, to_ns, &never);
}

/* Returns the number of matches in the whole summary. */
static uint64_t choose_names(struct search *search, const GArray *totals, const char *text)
{
    struct legend *legend = search->source->legend;
    g_autofree char *wanted = g_utf8_strdown(text, -1);
    uint64_t matches = 0;

    for (uint32_t name = legend_size(legend).names; name-- > 0;) {
        g_autofree char *lower = g_utf8_strdown(legend_text(legend, name), -1);
        struct name_total total = {0};

        if (name < totals->len)
            total = g_array_index(totals, struct name_total, name);
        if (strstr(lower, wanted))
            search->wanted[name] = total.bars ? BARS : ANYTHING;
        matches += matches_of(search, name, &total);
    }
    return matches;
}

json_t *search_find(struct summary *summary, const char *text, struct search_place start,
                    bool backward)
{
    g_autoptr(GArray) totals = summary_totals(summary);
    struct search search = {.source = summary_source(summary),
                            .status = summary_status(summary),
                            .start = start,
                            .backward = backward};
    struct pyramid *pyramid = search.source->pyramid;
    uint64_t tail = pyramid_count(pyramid, 0);
    uint64_t leaf = MIN(pyramid_leaf_at(pyramid, start.time_ns), tail);
    uint64_t matches = choose_names(&search, totals, text);

    search_leaf(&search, leaf);
    if (!search.is_found && leaf != (backward ? 0 : tail)) {
        leaf += backward ? -1 : 1;
        if (pyramid_search(pyramid, &leaf, backward, has_match, &search))
            search_leaf(&search, leaf);
        else if (!backward)
            search_leaf(&search, leaf = tail);
    }
    if (!search.is_found)
        return json_object();

    json_t *answer = inspect_detail(summary, search.best.band, search.best.name,
                                    search.best.time_ns, search.best.time_ns + 1);
    /* The totals still hold what was deleted, and lack what is not summarised yet. */
    if (!search.status.partly_deleted && search.status.summarized_ns >= search.status.end_ns) {
        uint64_t number = matches_before(&search, leaf) + search.earlier + 1;

        json_object_set_new(answer, "number", json_integer((json_int_t)number));
        json_object_set_new(answer, "matches", json_integer((json_int_t)MAX(matches, number)));
    }
    return answer;
}
