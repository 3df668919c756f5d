#include "analysis/kmeans.h"

#include <math.h>
#include <string.h>

#include "libtrace/include/compare.h"

enum { ATTEMPTS = 4, MAX_ROUNDS = 50 };

double kmeans_squared_distance(const double *a, const double *b, guint dimensions)
{
    double sum = 0;

    for (guint i = 0; i < dimensions; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

static const double *point_at(const struct kmeans_points *points, guint index)
{
    return points->values + (size_t)index * points->dimensions;
}

static double *centre_at(const struct kmeans *result, const struct kmeans_points *points,
                         guint cluster)
{
    return result->centres + (size_t)cluster * points->dimensions;
}

/* k-means++: each further centre is a point drawn by its squared distance from those before. */
static void choose_centres(struct kmeans *result, const struct kmeans_points *points,
                           guint clusters, GRand *random)
{
    double *distances = g_new0(double, points->count);
    guint chosen = (guint)g_rand_int_range(random, 0, (gint32)points->count);
    double sum = 1;

    for (result->count = 0; result->count < clusters && sum > 0; result->count++) {
        memcpy(centre_at(result, points, result->count), point_at(points, chosen),
               points->dimensions * sizeof(double));
        sum = 0;
        for (guint i = 0; i < points->count; i++) {
            double distance = kmeans_squared_distance(point_at(points, i), point_at(points, chosen),
                                                      points->dimensions);

            distances[i] = result->count ? MIN(distances[i], distance) : distance;
            sum += distances[i];
        }

        double draw = g_rand_double(random) * sum;
        for (chosen = 0; chosen + 1 < points->count && draw >= distances[chosen]; chosen++)
            draw -= distances[chosen];
    }
    g_free(distances);
}

/* Returns the sum of squared distances. */
static double assign(struct kmeans *result, const struct kmeans_points *points)
{
    double error = 0;

    for (guint i = 0; i < points->count; i++) {
        double nearest = INFINITY;

        for (guint cluster = 0; cluster < result->count; cluster++) {
            double distance = kmeans_squared_distance(
                point_at(points, i), centre_at(result, points, cluster), points->dimensions);

            if (distance < nearest) {
                nearest = distance;
                result->members[i] = cluster;
            }
        }
        error += nearest;
    }
    return error;
}

static int compare_sizes(const void *left, const void *right, void *sizes)
{
    guint a = ((guint *)sizes)[*(const guint *)left], b = ((guint *)sizes)[*(const guint *)right];

    return COMPARE(b, a);
}

/* Numbers the clusters by size, drops the empty ones, and moves each centre to its members' mean.
 */
static void recentre(struct kmeans *result, const struct kmeans_points *points)
{
    guint sizes[KMEANS_MAX_CLUSTERS] = {0}, order[KMEANS_MAX_CLUSTERS],
          numbers[KMEANS_MAX_CLUSTERS] = {0};
    guint before = result->count;

    for (guint i = 0; i < points->count; i++)
        sizes[result->members[i]]++;
    for (guint cluster = 0; cluster < before; cluster++)
        order[cluster] = cluster;
    g_qsort_with_data(order, (int)before, sizeof(order[0]), compare_sizes, sizes);
    for (result->count = 0; result->count < before && sizes[order[result->count]];
         result->count++) {
        numbers[order[result->count]] = result->count;
        result->sizes[result->count] = sizes[order[result->count]];
    }

    memset(result->centres, 0, (size_t)result->count * points->dimensions * sizeof(double));
    for (guint i = 0; i < points->count; i++) {
        guint cluster = result->members[i] = numbers[result->members[i]];

        for (guint axis = 0; axis < points->dimensions; axis++)
            centre_at(result, points, cluster)[axis] +=
                point_at(points, i)[axis] / result->sizes[cluster];
    }
}

static double attempt(struct kmeans *result, const struct kmeans_points *points, guint clusters,
                      GRand *random)
{
    double error = INFINITY;

    result->members = g_new0(guint, points->count);
    result->centres = g_new0(double, (size_t)clusters * points->dimensions + 1);
    choose_centres(result, points, clusters, random);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        double before = error;

        error = assign(result, points);
        recentre(result, points);
        if (error >= before)
            break;
    }
    return error;
}

void kmeans_run(struct kmeans *result, const struct kmeans_points *points, guint clusters,
                guint32 seed)
{
    GRand *random = g_rand_new_with_seed(seed);
    struct kmeans attempts[ATTEMPTS] = {0};
    double errors[ATTEMPTS];
    int best = 0;

    for (int i = 0; i < ATTEMPTS; i++) {
        errors[i] = attempt(&attempts[i], points, clusters, random);
        best = errors[i] < errors[best] ? i : best;
    }
    *result = attempts[best];
    for (int i = 0; i < ATTEMPTS; i++) {
        if (i != best)
            kmeans_clear(&attempts[i]);
    }
    g_rand_free(random);
}

void kmeans_clear(struct kmeans *result)
{
    g_free(result->members);
    g_free(result->centres);
}
