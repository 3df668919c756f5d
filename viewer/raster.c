#include "viewer/raster.h"

#include <math.h>

static const struct plot_point no_point = {NAN, NAN, NAN, INT64_MIN, 0};

int raster_shift_for(int64_t from_ns, int64_t to_ns, uint32_t columns)
{
    int shift = 0;

    while (((to_ns - 1) >> shift) - (from_ns >> shift) >= columns)
        shift++;
    return shift;
}

static void set_shift(struct raster *raster, int shift)
{
    raster->shift = shift;
    raster->origin_ns = raster->from_ns >> shift << shift;
    raster->limit_ns = raster->origin_ns + ((int64_t)raster->columns << shift);
}

struct raster *raster_new(int64_t from_ns, int shift, uint32_t columns)
{
    struct raster *raster = g_new(struct raster, 1);

    raster->from_ns = from_ns;
    raster->columns = columns;
    raster->events = g_new0(float, columns);
    raster->strips = g_ptr_array_new_with_free_func(g_free);
    set_shift(raster, shift);
    return raster;
}

void raster_free(struct raster *raster)
{
    g_ptr_array_unref(raster->strips);
    g_free(raster->events);
    g_free(raster);
}

struct strip *raster_add_strip(struct raster *raster, uint32_t band, uint32_t row, bool plot)
{
    size_t column_size = plot ? sizeof(struct plot_point) : sizeof(struct raster_cell);
    struct strip *strip = g_malloc0(sizeof(*strip) + raster->columns * column_size);

    strip->row = row;
    strip->before = NAN;
    strip->before_ns = INT64_MIN;
    if (plot) {
        strip->points = (struct plot_point *)(strip + 1);
        for (uint32_t i = 0; i < raster->columns; i++)
            strip->points[i] = no_point;
    }
    return *pointer_at(raster->strips, band) = strip;
}

/* A name that fills more than half of what is filled is sure to win. */
static inline void vote(struct raster_cell *cell, uint32_t name, float weight)
{
    float lead = cell->name == name ? cell->lead + weight : cell->lead - weight;

    cell->filled += weight;
    cell->name = lead < 0 ? name : cell->name;
    cell->lead = fabsf(lead);
}

static inline void add_point(struct plot_point *point, struct plot_point later)
{
    if (isnan(later.last))
        return;
    if (!isnan(later.low)) {
        /* Written so that a NaN gives way. */
        point->low = point->low < later.low ? point->low : later.low;
        point->high = point->high > later.high ? point->high : later.high;
    }
    point->others |= later.others;
    if (later.last_ns >= point->last_ns) {
        point->last = later.last;
        point->last_ns = later.last_ns;
    }
}

static void merge_strip(struct strip *strip, uint32_t columns, uint32_t skipped)
{
    for (uint32_t i = 1; i < columns; i++) {
        uint32_t to = (i + skipped) / 2;

        if (to == i)
            continue;
        if (strip->points) {
            add_point(&strip->points[to], strip->points[i]);
            strip->points[i] = no_point;
        } else if (strip->cells[i].filled > 0) {
            vote(&strip->cells[to], strip->cells[i].name, strip->cells[i].filled);
            strip->cells[to].edge |= strip->cells[i].edge;
            strip->cells[i] = (struct raster_cell){0};
        }
    }
}

void raster_widen(struct raster *raster, int64_t time_ns)
{
    while (time_ns >= raster->limit_ns) {
        uint32_t skipped = (raster->origin_ns >> raster->shift) & 1;

        for (uint32_t band = 0; band < raster->strips->len; band++) {
            if (raster->strips->pdata[band])
                merge_strip(raster->strips->pdata[band], raster->columns, skipped);
        }
        for (uint32_t i = 1; i < raster->columns; i++) {
            float events = raster->events[i];

            raster->events[i] = 0;
            raster->events[(i + skipped) / 2] += events;
        }
        set_shift(raster, raster->shift + 1);
    }
}

static inline uint32_t column_at(const struct raster *raster, int64_t time_ns)
{
    return (time_ns - raster->origin_ns) >> raster->shift;
}

/* Where the column that holds from_ns ends, or to_ns if that is sooner. */
static inline int64_t step(const struct raster *raster, int64_t from_ns, int64_t to_ns)
{
    return MIN(to_ns, ((from_ns >> raster->shift) + 1) << raster->shift);
}

inline void raster_fill(struct raster *raster, struct strip *strip, int64_t from_ns, int64_t to_ns,
                        uint32_t name, float density, bool edge)
{
    if (G_UNLIKELY(from_ns < raster->from_ns)) {
        from_ns = raster->from_ns;
        edge = false;
    }
    to_ns = MIN(to_ns, raster->limit_ns);
    if (from_ns >= to_ns || strip->points)
        return;

    struct raster_cell *cell = &strip->cells[column_at(raster, from_ns)];
    cell->edge |= edge;
    for (int64_t next_ns; from_ns < to_ns; from_ns = next_ns) {
        next_ns = step(raster, from_ns, to_ns);
        vote(cell++, name, (float)(next_ns - from_ns) * density);
    }
}

void raster_plot(struct raster *raster, struct strip *strip, struct plot_point point)
{
    if (!strip->points || isnan(point.last) || point.last_ns >= raster->limit_ns)
        return;
    if (point.last_ns >= raster->from_ns) {
        add_point(&strip->points[column_at(raster, point.last_ns)], point);
    } else if (point.last_ns >= strip->before_ns) {
        strip->before = point.last;
        strip->before_ns = point.last_ns;
    }
}

void raster_count(struct raster *raster, int64_t from_ns, int64_t to_ns, float events)
{
    float rate = events / (float)(to_ns - from_ns);

    to_ns = MIN(to_ns, raster->limit_ns);
    for (int64_t at_ns = MAX(from_ns, raster->from_ns), next_ns; at_ns < to_ns; at_ns = next_ns) {
        next_ns = step(raster, at_ns, to_ns);
        raster->events[column_at(raster, at_ns)] += rate * (float)(next_ns - at_ns);
    }
}

/* Intervals may overlap. Of those that cover a whole column, the shortest gets the largest lead. */
static void put_shortest_on_top(struct raster *raster, struct strip *strip,
                                const struct figure *interval)
{
    int64_t width_ns = (int64_t)1 << raster->shift, length_ns = interval->to_ns - interval->from_ns;
    int64_t from_ns = MAX(interval->from_ns, raster->origin_ns) + width_ns - 1;
    int64_t to_ns = MIN(interval->to_ns, raster->limit_ns);

    if (length_ns < width_ns || from_ns >= to_ns || strip->points)
        return;

    float lead = (float)width_ns * 1024 * (64 - log2f((float)length_ns));
    for (uint32_t i = column_at(raster, from_ns); i < column_at(raster, to_ns); i++) {
        if (lead > strip->cells[i].lead) {
            strip->cells[i].lead = lead;
            strip->cells[i].name = interval->name;
        }
    }
}

void raster_paint(struct raster *raster, const struct figure *figure)
{
    if (figure->band == LEGEND_NONE)
        return;

    struct strip *strip =
        raster_strip(raster, figure->band, figure->row, figure->kind == BAND_PLOT);
    strip->has_end |= figure->ends;
    if (figure->kind == BAND_PLOT) {
        raster_plot(raster, strip, plot_point_of(figure_value(figure), figure->from_ns));
    } else if (figure->kind == BAND_MARK) {
        raster_fill(raster, strip, figure->from_ns, figure->from_ns + 1, figure->name,
                    RASTER_TICK_DENSITY, true);
    } else {
        raster_fill(raster, strip, figure->from_ns,
                    MAX(figure->to_ns, figure->from_ns + figure->begins), figure->name, 1,
                    figure->begins);
    }
    if (figure->kind == BAND_INTERVAL)
        put_shortest_on_top(raster, strip, figure);
}

uint8_t raster_shade(const struct raster *raster, const struct raster_cell *cell)
{
    float level = cell->filled * SHADE_FULL / (float)((int64_t)1 << raster->shift) + 0.5f;

    if (cell->filled <= 0)
        return 0;
    return (uint8_t)CLAMP(level, 1, SHADE_FULL) | (cell->edge ? SHADE_EDGE : 0);
}
