/* Durations in buckets of 1/64 of their size, which gives any percentile within 0.8%. */
#ifndef CLI_ANALYSIS_HISTOGRAM_H
#define CLI_ANALYSIS_HISTOGRAM_H

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

enum {
    HISTOGRAM_BITS = 6,
    HISTOGRAM_ROW_SIZE = 1 << HISTOGRAM_BITS,
    HISTOGRAM_ROWS = 64 - HISTOGRAM_BITS,
};

/* All zeros is empty. */
struct histogram {
    uint64_t count;
    int64_t min, max;
    uint64_t *rows[HISTOGRAM_ROWS]; /* One for each power of two that occurs. */
};

static inline void histogram_add(struct histogram *histogram, int64_t duration)
{
    int64_t value = MAX(duration, 0);
    int shift = 63 - HISTOGRAM_BITS - __builtin_clzll((uint64_t)value | HISTOGRAM_ROW_SIZE);
    int64_t bucket = ((int64_t)shift << HISTOGRAM_BITS) + (value >> shift);
    uint64_t **row = &histogram->rows[bucket >> HISTOGRAM_BITS];

    if (G_UNLIKELY(!*row)) {
        *row = g_new0(uint64_t, HISTOGRAM_ROW_SIZE);
        histogram->min = histogram->count ? histogram->min : value;
    }
    (*row)[bucket % HISTOGRAM_ROW_SIZE]++;
    histogram->count++;
    histogram->min = MIN(histogram->min, value);
    histogram->max = MAX(histogram->max, value);
}

/* The smallest value that at least `percent` of them do not exceed; 0 if there are none. */
int64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

/* Sets min_ns, p50_ns, p90_ns, p99_ns and max_ns. */
void histogram_describe(const struct histogram *histogram, json_t *object);

void histogram_clear(struct histogram *histogram);

#endif
