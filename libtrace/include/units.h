/* Sizes, durations and lists of numbers, as people type and read them. */
#ifndef LIBTRACE_INCLUDE_UNITS_H
#define LIBTRACE_INCLUDE_UNITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libtrace/include/error.h"
#include "libtrace/include/sum.h"

struct units_range {
    uint32_t first;
    uint32_t last;
};

/* An error says what is wrong and what was expected. The caller adds whose text it was. */
bool units_parse_size(const char *text, uint64_t *bytes, char error[TRACE_ERROR_SIZE]);
/* Only 0 needs no unit. Several parts add up, as in "3 min 5 s". */
bool units_parse_duration(const char *text, uint64_t *ns, char error[TRACE_ERROR_SIZE]);
bool units_parse_ranges(const char *text, struct units_range *ranges, size_t capacity,
                        size_t *count, char error[TRACE_ERROR_SIZE]); /* "0,10,20-30" */

bool units_ranges_hold(const struct units_range *ranges, size_t count, uint32_t number);

/* Returned by value, so that several can be arguments of one printf. */
struct units_text {
    char text[40];
};

struct units_text units_size(trace_sum bytes);  /* "8 MiB", "1.25 GiB" */
struct units_text units_duration(trace_sum ns); /* "200 ms", "82.7 s", "3 h 12 min" */

/* A time since the trace began. It keeps its seconds, so that --from finds the place. */
struct units_text units_moment(trace_sum ns); /* "82.7 s", "3 h 12 min 5 s" */

struct units_text units_count(uint64_t count, const char *noun); /* "1 event", "2 events" */

/* These parse back to the same number: "8MiB", "1500ms". */
struct units_text units_exact_size(uint64_t bytes);
struct units_text units_exact_duration(uint64_t ns);

#endif
