#include "cli/analysis/histogram.h"

static int64_t middle_of(int row, int column)
{
    if (row == 0)
        return column;

    int shift = row - 1;
    return ((int64_t)(HISTOGRAM_ROW_SIZE + column) << shift) + (INT64_C(1) << shift) / 2;
}

int64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t wanted = MAX((histogram->count * percent + 99) / 100, 1), seen = 0;

    for (int row = 0; row < HISTOGRAM_ROWS; row++) {
        for (int column = 0; histogram->rows[row] && column < HISTOGRAM_ROW_SIZE; column++) {
            seen += histogram->rows[row][column];
            if (seen >= wanted)
                return CLAMP(middle_of(row, column), histogram->min, histogram->max);
        }
    }
    return 0;
}

void histogram_describe(const struct histogram *histogram, json_t *object)
{
    json_object_set_new(object, "min_ns", json_integer(histogram->min));
    json_object_set_new(object, "p50_ns", json_integer(histogram_percentile(histogram, 50)));
    json_object_set_new(object, "p90_ns", json_integer(histogram_percentile(histogram, 90)));
    json_object_set_new(object, "p99_ns", json_integer(histogram_percentile(histogram, 99)));
    json_object_set_new(object, "max_ns", json_integer(histogram->max));
}

void histogram_clear(struct histogram *histogram)
{
    for (int row = 0; row < HISTOGRAM_ROWS; row++)
        g_free(histogram->rows[row]);
    *histogram = (struct histogram){0};
}
