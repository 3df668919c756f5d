#include "analysis/histogram.h"

#include <string.h>

#include "analysis/json.h"

enum { OCTAVE = 1 << HISTOGRAM_BITS };

void histogram_widen(struct histogram *histogram, uint32_t bucket, int64_t value)
{
    uint32_t first = bucket - bucket % OCTAVE, end = first + OCTAVE;

    if (histogram->buckets) {
        first = MIN(first, histogram->first);
        end = MAX(end, histogram->first + histogram->size);
    } else {
        histogram->min = value;
    }

    uint16_t *buckets = g_new0(uint16_t, end - first);
    if (histogram->buckets)
        memcpy(buckets + (histogram->first - first), histogram->buckets,
               histogram->size * sizeof(*buckets));
    g_free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first = first;
    histogram->size = end - first;
}

static size_t carries_of(const struct histogram *histogram, uint32_t bucket)
{
    if (!histogram->carries)
        return 0;
    return GPOINTER_TO_SIZE(g_hash_table_lookup(histogram->carries, GUINT_TO_POINTER(bucket)));
}

void histogram_carry(struct histogram *histogram, uint32_t bucket, size_t times)
{
    if (!histogram->carries)
        histogram->carries = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(histogram->carries, GUINT_TO_POINTER(bucket),
                        GSIZE_TO_POINTER(carries_of(histogram, bucket) + times));
}

void histogram_merge(struct histogram *sum, const struct histogram *part)
{
    if (part->count == 0)
        return;
    histogram_widen(sum, part->first, part->min);
    histogram_widen(sum, part->first + part->size - 1, part->min);
    for (uint32_t bucket = part->first; bucket < part->first + part->size; bucket++) {
        uint16_t *count = &sum->buckets[bucket - sum->first];
        size_t carries = carries_of(part, bucket) +
                         __builtin_add_overflow(*count, part->buckets[bucket - part->first], count);

        if (carries)
            histogram_carry(sum, bucket, carries);
    }
    sum->count += part->count;
    sum->min = MIN(sum->min, part->min);
    sum->max = MAX(sum->max, part->max);
}

static uint32_t shift_of(uint32_t bucket)
{
    return bucket < OCTAVE ? 0 : MIN(bucket / OCTAVE - 1, 62 - HISTOGRAM_BITS);
}

static int64_t start_of(uint32_t bucket)
{
    return bucket < OCTAVE ? bucket : (int64_t)(OCTAVE + bucket % OCTAVE) << shift_of(bucket);
}

static int64_t middle_of(uint32_t bucket)
{
    return start_of(bucket) + (INT64_C(1) << shift_of(bucket)) / 2;
}

static uint64_t count_in(const struct histogram *histogram, uint32_t bucket)
{
    return histogram->buckets[bucket - histogram->first] +
           (uint64_t)carries_of(histogram, bucket) * (UINT16_MAX + 1);
}

static int64_t value_in(const struct histogram *histogram, uint32_t bucket)
{
    return CLAMP(middle_of(bucket), histogram->min, histogram->max);
}

static double standard_deviation(const struct histogram *histogram)
{
    double sum = 0, squares = 0, count = (double)histogram->count;

    for (uint32_t at = 0; at < histogram->size; at++) {
        double calls = (double)count_in(histogram, histogram->first + at);
        double excess = (double)(value_in(histogram, histogram->first + at) - histogram->min);

        sum += calls * excess;
        squares += calls * excess * excess;
    }
    return count > 1 ? sqrt(fmax(squares - sum * sum / count, 0) / (count - 1)) : 0;
}

int64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t wanted = MAX((histogram->count * percent + 99) / 100, 1), seen = 0;

    for (uint32_t at = 0; at < histogram->size; at++) {
        uint32_t bucket = histogram->first + at;

        seen += count_in(histogram, bucket);
        if (seen >= wanted)
            return value_in(histogram, bucket);
    }
    return 0;
}

void histogram_describe(const struct histogram *histogram, json_t *object)
{
    put_int(object, "min_ns", histogram->min);
    put_int(object, "p50_ns", histogram_percentile(histogram, 50));
    put_int(object, "p90_ns", histogram_percentile(histogram, 90));
    put_int(object, "p99_ns", histogram_percentile(histogram, 99));
    put_int(object, "max_ns", histogram->max);
    put_int(object, "deviation_ns", (trace_sum)standard_deviation(histogram));
}

void histogram_list(const struct histogram *histogram, json_t *object)
{
    const uint32_t end = histogram_bucket((uint64_t)histogram->max) + 1;
    json_t *buckets = json_array();

    for (uint32_t at = histogram_bucket((uint64_t)histogram->min); histogram->count && at <= end;
         at++)
        json_array_append_new(buckets,
                              json_pack("[II]", (json_int_t)start_of(at),
                                        (json_int_t)(at < end ? count_in(histogram, at) : 0)));
    json_object_set_new(object, "buckets", buckets);
}

void histogram_clear(struct histogram *histogram)
{
    g_free(histogram->buckets);
    g_clear_pointer(&histogram->carries, g_hash_table_unref);
    *histogram = (struct histogram){0};
}
