/* Seeded k-means: the same points and seed always give the same clusters. */
#ifndef ANALYSIS_KMEANS_H
#define ANALYSIS_KMEANS_H

#include <glib.h>

#define KMEANS_MAX_CLUSTERS 100

struct kmeans_points {
    const double *values; /* One point after another. */
    guint count;
    guint dimensions;
};

struct kmeans {
    guint count;    /* No cluster is empty, so there may be fewer than asked for. */
    guint *members; /* Each point's cluster. The largest is 0. */
    guint sizes[KMEANS_MAX_CLUSTERS];
    double *centres;
};

/* There must be at least one point and one cluster. */
void kmeans_run(struct kmeans *result, const struct kmeans_points *points, guint clusters,
                guint32 seed);
void kmeans_clear(struct kmeans *result);

double kmeans_squared_distance(const double *a, const double *b, guint dimensions);

#endif
