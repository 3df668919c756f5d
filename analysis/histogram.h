/* Durations in buckets of 1/64 of their size, which gives any percentile within 0.8%. */
#ifndef ANALYSIS_HISTOGRAM_H
#define ANALYSIS_HISTOGRAM_H

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

#define HISTOGRAM_BITS 6

/* All zeros is empty. It is kept small so that a thousand of them fit in the cache. */
struct histogram {
    uint64_t count;
    int64_t min, max;
    uint16_t *buckets; /* From number `first` on. */
    uint32_t first, size;
    GHashTable *carries; /* By bucket number: how often its count has wrapped. */
};

void histogram_widen(struct histogram *histogram, uint32_t bucket, int64_t value);
void histogram_carry(struct histogram *histogram, uint32_t bucket, size_t times);

static inline uint32_t histogram_bucket(uint64_t value)
{
    int shift = 63 - HISTOGRAM_BITS - __builtin_clzll(value | 1 << HISTOGRAM_BITS);

    return (uint32_t)((shift << HISTOGRAM_BITS) + (value >> shift));
}

/* An address to prefetch before adding `duration`. It need not be valid. */
static inline const void *histogram_place(const struct histogram *histogram, int64_t duration)
{
    uint32_t at = histogram_bucket((uint64_t)duration) - histogram->first;

    return (const void *)((uintptr_t)histogram->buckets + at * sizeof(*histogram->buckets));
}

static inline void histogram_add(struct histogram *histogram, int64_t duration)
{
    int64_t value = MAX(duration, 0);
    uint32_t bucket = histogram_bucket((uint64_t)value);

    if (G_UNLIKELY(bucket - histogram->first >= histogram->size))
        histogram_widen(histogram, bucket, value);
    if (G_UNLIKELY(++histogram->buckets[bucket - histogram->first] == 0))
        histogram_carry(histogram, bucket, 1);
    histogram->count++;
    histogram->min = MIN(histogram->min, value);
    histogram->max = MAX(histogram->max, value);
}

/* The smallest value that at least `percent` of them do not exceed; 0 if there are none. */
int64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

/* Sets min_ns, p50_ns, p90_ns, p99_ns, max_ns and deviation_ns. */
void histogram_describe(const struct histogram *histogram, json_t *object);

/* Sets `buckets`: [start, count] of each from the smallest value's to the one after the largest's.
 */
void histogram_list(const struct histogram *histogram, json_t *object);

void histogram_merge(struct histogram *sum, const struct histogram *part);
void histogram_clear(struct histogram *histogram);

#endif
