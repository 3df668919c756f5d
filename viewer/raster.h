/*
 * A stretch of time cut into columns, for any number of bands. A cell knows which name fills most
 * of it and how much of it is filled; a plot's point knows its lowest, highest and last value.
 *
 * Columns are 2^shift nanoseconds wide and start at multiples of their width. So the columns of any
 * two rasters nest, and the picture holds still when the view is panned.
 */
#ifndef VIEWER_RASTER_H
#define VIEWER_RASTER_H

#include <math.h>

#include "viewer/figures.h"

/* A cell's shade, as stored and sent: 0 is empty, 1 to SHADE_FULL its filled share. */
enum { SHADE_FULL = 15, SHADE_EDGE = 0x80 /* Something begins in it. */ };

/* A tick takes no time, and still fills its column however wide that becomes. */
#define RASTER_TICK_DENSITY 0x1p60f

struct raster_cell {
    float filled; /* In nanoseconds. */
    float lead;   /* Of `name`, in a vote weighted by time. */
    uint16_t name;
    bool edge;
};

enum { PLOT_HAS_NAN = 1, PLOT_HAS_MINUS_INFINITY = 2, PLOT_HAS_INFINITY = 4 };

struct plot_point {
    double low, high; /* Of the finite values; NaN if there is none. */
    double last;      /* Of all values; likewise. */
    int64_t last_ns;  /* Values with supplied times come in any order. */
    uint8_t others;   /* PLOT_HAS_* for the values that are not finite. */
};

/* Stands for a recorded NaN, since a NaN in a point means that there is no value. */
#define PLOT_NAN (-0x1.ffffffffffffep1023)

static inline struct plot_point plot_point_of(double value, int64_t time_ns)
{
    if (isnan(value) || value == PLOT_NAN)
        return (struct plot_point){NAN, NAN, PLOT_NAN, time_ns, PLOT_HAS_NAN};
    if (isinf(value))
        return (struct plot_point){NAN, NAN, value, time_ns,
                                   value < 0 ? PLOT_HAS_MINUS_INFINITY : PLOT_HAS_INFINITY};
    return (struct plot_point){value, value, value, time_ns, 0};
}

struct strip {
    uint32_t row;
    bool has_end;  /* Some figure ends in it. */
    double before; /* A plot's value before the first column, or NaN. */
    int64_t before_ns;
    struct plot_point *points; /* For plots; otherwise NULL. */
    struct raster_cell cells[];
};

struct raster {
    int64_t from_ns; /* Nothing earlier is painted. */
    int64_t origin_ns;
    int64_t limit_ns; /* The end of the last column. */
    int shift;
    uint32_t columns;
    float *events;     /* For each column. */
    GPtrArray *strips; /* By band; NULL where nothing was painted. */
};

/* The narrowest columns of which at most `columns` cover the times. */
int raster_shift_for(int64_t from_ns, int64_t to_ns, uint32_t columns);

struct raster *raster_new(int64_t from_ns, int shift, uint32_t columns);
void raster_free(struct raster *raster);

/* Doubles the columns' width until time_ns lies in one. */
void raster_widen(struct raster *raster, int64_t time_ns);

struct strip *raster_add_strip(struct raster *raster, uint32_t band, uint32_t row, bool plot);

static inline struct strip *raster_strip(struct raster *raster, uint32_t band, uint32_t row,
                                         bool plot)
{
    if (G_LIKELY(band < raster->strips->len && raster->strips->pdata[band]))
        return raster->strips->pdata[band];
    return raster_add_strip(raster, band, row, plot);
}

/* Each of these ignores what lies outside the raster. `density` is the share that is filled. */
void raster_fill(struct raster *raster, struct strip *strip, int64_t from_ns, int64_t to_ns,
                 uint32_t name, float density, bool edge);
void raster_plot(struct raster *raster, struct strip *strip, struct plot_point point);
void raster_count(struct raster *raster, int64_t from_ns, int64_t to_ns, float events);
void raster_paint(struct raster *raster, const struct figure *figure);

uint8_t raster_shade(const struct raster *raster, const struct raster_cell *cell);

#endif
