/* Text, sums and ratios into JSON objects and out of them. */
#ifndef ANALYSIS_JSON_H
#define ANALYSIS_JSON_H

#include <glib.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "libtrace/include/sum.h"

/* More than any trace holds, and so far below a sum's range that a saved report cannot fill it. */
#define SUM_MAX_READ 0x1p100

/* A JSON string, with U+FFFD for invalid UTF-8. */
static inline json_t *text_to_json(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return json_string(valid);
}

/* An exact integer while it fits 64 bits, and a number with an exponent beyond. */
static inline json_t *sum_to_json(trace_sum sum)
{
    return sum == (json_int_t)sum ? json_integer((json_int_t)sum) : json_real((double)sum);
}

/* 0 for what is no number. */
static inline trace_sum sum_from_json(const json_t *value)
{
    return json_is_real(value)
               ? (trace_sum)CLAMP(json_real_value(value), -SUM_MAX_READ, SUM_MAX_READ)
               : json_integer_value(value);
}

static inline trace_sum sum_at(const json_t *object, const char *key)
{
    return sum_from_json(json_object_get(object, key));
}

static inline double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* NULL for what is no string. */
static inline const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static inline bool string_is(const json_t *object, const char *key, const char *value)
{
    return g_strcmp0(string_at(object, key), value) == 0;
}

static inline void put_bool(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

/* The key is there only if the flag is set. */
static inline void put_flag(json_t *object, const char *key, bool is_set)
{
    if (is_set)
        put_bool(object, key, true);
}

static inline void put_int(json_t *object, const char *key, trace_sum value)
{
    json_object_set_new(object, key, sum_to_json(value));
}

static inline void put_if_known(json_t *object, const char *key, bool is_known, trace_sum value)
{
    json_object_set_new(object, key, is_known ? sum_to_json(value) : json_null());
}

/* null unless it is finite. */
static inline void put_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

/* null for NULL. */
static inline void put_string(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, text ? text_to_json(text) : json_null());
}

#endif
