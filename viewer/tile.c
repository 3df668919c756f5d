#include "viewer/tile.h"

#include <string.h>

static const size_t item_sizes[TILE_LISTS] = {
    [TILE_CELLS] = sizeof(struct tile_cells),       [TILE_PLOTS] = sizeof(struct tile_plot),
    [TILE_TOTALS] = sizeof(struct name_total),      [TILE_OVERHANGS] = sizeof(struct overhang),
    [TILE_ARROWS] = sizeof(struct arrow),           [TILE_VALUES] = sizeof(struct latest_value),
    [TILE_BACKLOG] = sizeof(struct replay_backlog),
};

static size_t offset_of(const struct tile *tile, enum tile_list list)
{
    size_t offset = sizeof(*tile);

    for (enum tile_list before = 0; before < list; before++)
        offset += tile->counts[before] * item_sizes[before];
    return offset;
}

size_t tile_size(const struct tile *tile)
{
    return offset_of(tile, TILE_LISTS);
}

const void *tile_list(const struct tile *tile, enum tile_list list)
{
    return (const char *)tile + offset_of(tile, list);
}

void draft_start(struct draft *draft, int64_t from_ns, int shift)
{
    draft->head = (struct tile_head){.from_ns = from_ns, .reach_ns = from_ns};
    draft->raster = raster_new(from_ns, shift, TILE_COLUMNS);
    for (int list = 0; list < TILE_LISTS; list++)
        draft->lists[list] = g_array_new(FALSE, TRUE, item_sizes[list]);
}

void draft_clear(struct draft *draft)
{
    g_clear_pointer(&draft->raster, raster_free);
    for (int list = 0; list < TILE_LISTS; list++)
        g_clear_pointer(&draft->lists[list], g_array_unref);
}

void draft_add_overhang(struct draft *draft, struct overhang overhang)
{
    if (overhang.from_ns >= draft->head.from_ns)
        return;
    /* A value holds until the next, whenever that is. */
    overhang.to_ns =
        overhang.kind == BAND_PLOT ? draft->head.from_ns : MIN(overhang.to_ns, draft->head.from_ns);
    if (draft->lists[TILE_OVERHANGS]->len < TILE_MAX_OVERHANGS)
        g_array_append_val(draft->lists[TILE_OVERHANGS], overhang);
    else
        draft->head.lacks_overhangs = true;
    draft->head.reach_ns = MIN(draft->head.reach_ns, overhang.from_ns);
    draft->head.overhang_end_ns = MAX(draft->head.overhang_end_ns, overhang.to_ns);
}

void total_add(struct name_total *total, const struct name_total *part)
{
    total->bars += part->bars;
    total->ticks += part->ticks;
    total->spans += part->spans;
    total->total_ns += part->total_ns;
    total->self_ns += part->self_ns;
}

void totals_add_tile(GArray *totals, const struct tile *tile)
{
    TILE_EACH (struct name_total, part, tile, TILE_TOTALS)
        total_add(totals_at(totals, part->name), part);
}

void draft_add_tile(struct draft *draft, const struct tile *child)
{
    raster_widen(draft->raster, child->head.to_ns - 1);
    tile_paint(child, draft->raster, NULL);
    totals_add_tile(draft->lists[TILE_TOTALS], child);
    draft->head.events += child->head.events;
    draft->head.lacks_overhangs |= child->head.lacks_overhangs;
    TILE_EACH (struct overhang, overhang, child, TILE_OVERHANGS) {
        overhang_paint(overhang, draft->raster);
        draft_add_overhang(draft, *overhang);
    }
}

static void *append_zeros(GArray *list)
{
    g_array_set_size(list, list->len + 1);
    return list->data + (size_t)(list->len - 1) * g_array_get_element_size(list);
}

static void pack_strip(struct draft *draft, uint32_t band, const struct strip *strip)
{
    if (strip->points) {
        struct tile_plot *plot = append_zeros(draft->lists[TILE_PLOTS]);

        plot->band = band;
        plot->row = strip->row;
        for (int i = 0; i < TILE_COLUMNS; i++) {
            plot->lows[i] = strip->points[i].low;
            plot->highs[i] = strip->points[i].high;
            plot->lasts[i] = strip->points[i].last;
            plot->others[i] = strip->points[i].others;
        }
    } else {
        struct tile_cells *cells = append_zeros(draft->lists[TILE_CELLS]);

        cells->band = band;
        cells->row = strip->row;
        cells->has_end = strip->has_end;
        for (int i = 0; i < TILE_COLUMNS; i++) {
            cells->names[i] = strip->cells[i].name;
            cells->shades[i] = raster_shade(draft->raster, &strip->cells[i]);
        }
    }
}

static void pack_totals(GArray *totals)
{
    uint32_t kept = 0;

    for (uint32_t name = 0; name < totals->len; name++) {
        struct name_total total = *totals_at(totals, name);

        total.name = name;
        if (total.bars || total.ticks || total.spans || total.total_ns || total.self_ns)
            *totals_at(totals, kept++) = total;
    }
    g_array_set_size(totals, kept);
}

struct tile *draft_finish(struct draft *draft, int64_t to_ns)
{
    struct tile start = {.head = draft->head};

    start.head.to_ns = to_ns;
    start.head.shift = draft->raster->shift;
    memcpy(start.events, draft->raster->events, sizeof(start.events));
    for (uint32_t band = 0; band < draft->raster->strips->len; band++) {
        if (draft->raster->strips->pdata[band])
            pack_strip(draft, band, draft->raster->strips->pdata[band]);
    }
    pack_totals(draft->lists[TILE_TOTALS]);
    for (int list = 0; list < TILE_LISTS; list++)
        start.counts[list] = draft->lists[list]->len;

    struct tile *tile = g_malloc(tile_size(&start));
    *tile = start;
    for (int list = 0; list < TILE_LISTS; list++) {
        if (tile->counts[list])
            memcpy((char *)tile + offset_of(tile, list), draft->lists[list]->data,
                   tile->counts[list] * item_sizes[list]);
    }
    draft_clear(draft);
    return tile;
}

static bool is_time(int64_t time_ns)
{
    return time_ns >= 0 && time_ns <= TILE_MAX_TIME_NS;
}

bool tile_head_is_valid(const struct tile_head *head)
{
    return is_time(head->from_ns) && is_time(head->to_ns) && head->from_ns < head->to_ns &&
           head->shift >= 0 && head->shift < 55;
}

bool tile_is_valid(const struct tile *tile, size_t size, struct legend_size legend)
{
    bool valid = size >= sizeof(*tile) && tile_head_is_valid(&tile->head);

    for (int list = 0; valid && list < TILE_LISTS; list++)
        valid = tile->counts[list] <= size;
    if (!valid || tile_size(tile) != size)
        return false;
    TILE_EACH (struct tile_cells, cells, tile, TILE_CELLS) {
        uint16_t highest = 0;

        for (int i = 0; i < TILE_COLUMNS; i++)
            highest = MAX(highest, cells->names[i]);
        valid &= cells->band < legend.bands && cells->row < legend.rows && highest < legend.names;
    }
    TILE_EACH (struct tile_plot, plot, tile, TILE_PLOTS)
        valid &= plot->band < legend.bands && plot->row < legend.rows;
    TILE_EACH (struct name_total, total, tile, TILE_TOTALS)
        valid &= total->name < legend.names;
    TILE_EACH (struct overhang, part, tile, TILE_OVERHANGS)
        valid &= part->band < legend.bands && part->row < legend.rows &&
                 part->name < legend.names && is_time(part->from_ns) && is_time(part->to_ns);
    TILE_EACH (struct arrow, arrow, tile, TILE_ARROWS)
        valid &= MAX(arrow->from_row, arrow->to_row) < legend.rows &&
                 MAX(arrow->name, arrow->from_name) < legend.names && arrow->kind < ARROW_KINDS;
    TILE_EACH (struct latest_value, value, tile, TILE_VALUES)
        valid &= value->band < legend.bands && value->row < legend.rows;
    return valid;
}

/* The times of the columns that a tile and a raster have in common, cut to the tile's own. */
struct overlap {
    int first, end;
    int64_t edges[TILE_COLUMNS + 1];
};

static void find_overlap(const struct tile *tile, const struct raster *raster,
                         struct overlap *overlap)
{
    const struct tile_head *head = &tile->head;

    overlap->first = overlap->end = 0;
    for (int i = 0; i <= TILE_COLUMNS; i++) {
        int64_t edge_ns = ((head->from_ns >> head->shift) + i) << head->shift;

        overlap->edges[i] = CLAMP(edge_ns, head->from_ns, head->to_ns);
        if (i < TILE_COLUMNS && edge_ns <= raster->from_ns)
            overlap->first = i;
        if (i < TILE_COLUMNS && edge_ns < MIN(raster->limit_ns, head->to_ns))
            overlap->end = i + 1;
    }
}

static void paint_cells(const struct tile *tile, const struct tile_cells *cells,
                        const struct overlap *overlap, struct raster *raster)
{
    struct strip *strip = raster_strip(raster, cells->band, cells->row, false);
    float ns_per_shade = (float)((int64_t)1 << tile->head.shift) / SHADE_FULL;

    strip->has_end |= cells->has_end;
    for (int i = overlap->first; i < overlap->end; i++) {
        int64_t from_ns = overlap->edges[i], to_ns = overlap->edges[i + 1];
        float density = (float)(cells->shades[i] & SHADE_FULL) * ns_per_shade / (to_ns - from_ns);

        if (cells->shades[i])
            raster_fill(raster, strip, from_ns, to_ns, cells->names[i], MIN(density, 1),
                        cells->shades[i] & SHADE_EDGE);
    }
}

void tile_paint(const struct tile *tile, struct raster *raster, const bool *rows)
{
    struct overlap overlap;

    find_overlap(tile, raster, &overlap);
    for (int i = overlap.first; i < overlap.end; i++)
        raster_count(raster, overlap.edges[i], overlap.edges[i + 1], tile->events[i]);
    TILE_EACH (struct tile_cells, cells, tile, TILE_CELLS) {
        if (!rows || rows[cells->row])
            paint_cells(tile, cells, &overlap, raster);
    }
    TILE_EACH (struct tile_plot, plot, tile, TILE_PLOTS) {
        if (rows && !rows[plot->row])
            continue;

        struct strip *strip = raster_strip(raster, plot->band, plot->row, true);
        for (int i = 0; i < overlap.end; i++)
            raster_plot(raster, strip,
                        (struct plot_point){plot->lows[i], plot->highs[i], plot->lasts[i],
                                            overlap.edges[i], plot->others[i]});
    }
}

void overhang_paint(const struct overhang *overhang, struct raster *raster)
{
    struct strip *strip =
        raster_strip(raster, overhang->band, overhang->row, overhang->kind == BAND_PLOT);

    if (overhang->kind == BAND_PLOT)
        raster_plot(raster, strip, plot_point_of(overhang->value, overhang->from_ns));
    else
        raster_fill(raster, strip, overhang->from_ns, MAX(overhang->to_ns, overhang->from_ns + 1),
                    overhang->name, overhang->kind == BAND_MARK ? RASTER_TICK_DENSITY : 1, true);
}
