#include "libtrace/include/units.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SECOND 1000000000ull
#define MAX_DECIMALS 18

#define SIZE_HINT "expected a size such as 64MiB, 1.5G or 4096"
#define DURATION_HINT "expected a duration such as 200ms, 0.2s or 5min"
#define RANGES_HINT "expected numbers and ranges such as 0,10,20-30"

struct unit {
    uint64_t scale;
    const char *spellings[6];
};

static const struct unit size_units[] = {
    {1, {"B", "byte", "bytes"}},
    {1ull << 10, {"KiB", "K", "KB", "Ki"}},
    {1ull << 20, {"MiB", "M", "MB", "Mi"}},
    {1ull << 30, {"GiB", "G", "GB", "Gi"}},
    {1ull << 40, {"TiB", "T", "TB", "Ti"}},
    {1ull << 50, {"PiB", "P", "PB", "Pi"}},
};

static const struct unit duration_units[] = {
    {1, {"ns", "nsec"}},
    {1000, {"us", "usec", "\u00b5s", "\u03bcs"}}, /* The micro sign, and the Greek letter. */
    {1000000, {"ms", "msec", "millisecond", "milliseconds"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {60 * SECOND, {"min", "m", "mins", "minute", "minutes"}},
    {3600 * SECOND, {"h", "hr", "hour", "hours"}},
    {86400 * SECOND, {"d", "day", "days"}},
};

enum fault { NO_FAULT, MALFORMED, NEGATIVE, SEPARATOR, NO_UNIT, UNKNOWN_UNIT, TOO_LARGE, TOO_FINE };

static bool explain(enum fault fault, const char *hint, char error[TRACE_ERROR_SIZE])
{
    static const char *const phrases[] = {
        [MALFORMED] = "",
        [NEGATIVE] = "it cannot be negative; ",
        [SEPARATOR] = "write decimals with a dot, and do not group digits; ",
        [NO_UNIT] = "it needs a unit; ",
        [UNKNOWN_UNIT] = "the unit is unknown; ",
        [TOO_LARGE] = "it is too large; ",
        [TOO_FINE] = "it is too close to zero; ",
    };

    return fault == NO_FAULT || trace_fail(error, "%s%s", phrases[fault], hint);
}

/* Text pasted from a page or a document often has no-break spaces. */
static const char *skip_blanks(const char *text)
{
    for (;;) {
        if (isspace((unsigned char)*text))
            text++;
        else if (strncmp(text, "\u00a0", 2) == 0)
            text += 2;
        else if (strncmp(text, "\u202f", 3) == 0)
            text += 3;
        else
            return text;
    }
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Saturates, so that any overflow reads as too large. */
static uint64_t read_digits(const char **text)
{
    uint64_t value = 0;

    for (; is_digit(**text); ++*text)
        value = value > INT64_MAX / 10 ? UINT64_MAX : value * 10 + (uint64_t)(**text - '0');
    return value;
}

static uint64_t scale_of(const char *text, const struct unit *units, size_t count)
{
    for (const struct unit *unit = units; unit < units + count; unit++)
        for (const char *const *spelling = unit->spellings; *spelling; spelling++) {
            size_t length = strlen(*spelling);

            if (strncasecmp(text, *spelling, length) == 0 && !*skip_blanks(text + length))
                return unit->scale;
        }
    return 0;
}

/* Integer arithmetic throughout: 0.2s is exactly 200ms, in any locale. */
static enum fault parse_quantity(const char *text, const struct unit *units, size_t count,
                                 bool needs_unit, uint64_t *result)
{
    uint64_t fraction = 0, denominator = 1, scale = 1;
    bool has_fraction = false;

    text = skip_blanks(text);
    if (*text == '-')
        return NEGATIVE;
    text += *text == '+';
    if (!is_digit(text[0]) && !(text[0] == '.' && is_digit(text[1])))
        return MALFORMED;
    uint64_t whole = read_digits(&text);
    if (*text == '.')
        for (int decimals = 0; is_digit(*++text); decimals++) {
            has_fraction |= *text != '0';
            if (decimals < MAX_DECIMALS) {
                fraction = fraction * 10 + (uint64_t)(*text - '0');
                denominator *= 10;
            }
        }
    if (*text && strchr(",_.' ", *text) && is_digit(text[1]))
        return SEPARATOR;

    text = skip_blanks(text);
    if (*text)
        scale = scale_of(text, units, count);
    else if (has_fraction || (needs_unit && whole))
        return NO_UNIT;
    if (!scale)
        return strpbrk(text, "0123456789") ? MALFORMED : UNKNOWN_UNIT;

    unsigned __int128 total = (unsigned __int128)whole * scale +
                              ((unsigned __int128)fraction * scale + denominator / 2) / denominator;
    if (total > INT64_MAX)
        return TOO_LARGE;
    if (total == 0 && has_fraction)
        return TOO_FINE;
    *result = (uint64_t)total;
    return NO_FAULT;
}

bool units_parse_size(const char *text, uint64_t *bytes, char error[TRACE_ERROR_SIZE])
{
    return explain(parse_quantity(text, size_units, COUNT_OF(size_units), false, bytes), SIZE_HINT,
                   error);
}

/* Where the next part of "3 min 5 s" starts, or the end of the text. */
static const char *next_part(const char *text)
{
    for (bool has_unit = false; *text && !(has_unit && (is_digit(*text) || *text == '.')); text++)
        has_unit |= isalpha((unsigned char)*text) != 0;
    return text;
}

static enum fault parse_duration(const char *text, uint64_t *ns)
{
    uint64_t sum = 0, value = 0;
    char part[64];

    if (!*next_part(text))
        return parse_quantity(text, duration_units, COUNT_OF(duration_units), true, ns);
    if (strlen(text) >= sizeof part)
        return MALFORMED;
    for (; *text; text = next_part(text)) {
        snprintf(part, sizeof part, "%.*s", (int)(next_part(text) - text), text);

        enum fault fault =
            parse_quantity(part, duration_units, COUNT_OF(duration_units), true, &value);
        if (fault || (sum += value) > INT64_MAX)
            return fault ?: TOO_LARGE;
    }
    *ns = sum;
    return NO_FAULT;
}

bool units_parse_duration(const char *text, uint64_t *ns, char error[TRACE_ERROR_SIZE])
{
    return explain(parse_duration(text, ns), DURATION_HINT, error);
}

static bool read_range_end(const char **text, uint32_t *number, char error[TRACE_ERROR_SIZE])
{
    *text = skip_blanks(*text);
    if (!is_digit(**text))
        return trace_fail(error, RANGES_HINT);
    uint64_t value = read_digits(text);
    *number = (uint32_t)value;
    *text = skip_blanks(*text);
    return value <= INT32_MAX || trace_fail(error, "a number is too large; " RANGES_HINT);
}

bool units_parse_ranges(const char *text, struct units_range *ranges, size_t capacity,
                        size_t *count, char error[TRACE_ERROR_SIZE])
{
    for (*count = 0;; text++) {
        struct units_range range = {0};

        if (!read_range_end(&text, &range.first, error))
            return false;
        range.last = range.first;
        if (*text == '-') {
            text++;
            if (!read_range_end(&text, &range.last, error))
                return false;
        }
        if (range.last < range.first)
            return trace_fail(error, "a range runs backwards; " RANGES_HINT);
        if (*count == capacity)
            return trace_fail(error,
                              "the list is too long; join neighbours into ranges such as 20-30");
        ranges[(*count)++] = range;
        if (*text != ',')
            return !*text || trace_fail(error, RANGES_HINT);
    }
}

bool units_ranges_hold(const struct units_range *ranges, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++)
        if (ranges[i].first <= number && number <= ranges[i].last)
            return true;
    return false;
}

/* Three significant digits, in the largest unit that the rounded value reaches. */
static struct units_text rounded(const char *sign, trace_sum value, const struct unit *units,
                                 size_t count)
{
    struct units_text result;
    const struct unit *unit = units;

    while (unit + 1 < units + count && value >= unit[1].scale - unit->scale / 2)
        unit++;
    double scaled = (double)value / (double)unit->scale;
    snprintf(result.text, sizeof result.text,
             scaled < 999.5 || scaled >= 1e15 ? "%s%.3g %s" : "%s%.0f %s", sign,
             scaled < 1 && value ? 1 : scaled, unit->spellings[0]);
    return result;
}

struct units_text units_size(trace_sum bytes)
{
    return rounded("", bytes, size_units, COUNT_OF(size_units));
}

/* Seconds up to two minutes. Beyond, at most `parts` whole units, as in "3 h 12 min". */
static struct units_text in_parts(trace_sum ns, size_t parts)
{
    const char *sign = ns < 0 ? "-" : "";
    const struct unit *second = &duration_units[3], *first = second;
    const struct unit *const end = duration_units + COUNT_OF(duration_units);
    struct units_text result;
    size_t length = 0;

    ns = ns < 0 ? -ns : ns;
    if (ns < 120 * SECOND - SECOND / 2)
        return rounded(sign, ns, duration_units, (size_t)(second - duration_units) + 1);
    if (ns > INT64_MAX)
        return rounded(sign, ns, duration_units, COUNT_OF(duration_units));
    while (first + 1 < end && ns >= first[1].scale)
        first++;

    const struct unit *last = (size_t)(first - second) < parts ? second : first - (parts - 1);
    uint64_t left = (uint64_t)ns + last->scale / 2;

    for (const struct unit *unit = end - 1; unit >= last; left %= unit->scale, unit--) {
        if (left >= unit->scale)
            length += (size_t)snprintf(
                result.text + length, sizeof result.text - length, "%s%llu %s", length ? " " : sign,
                (unsigned long long)(left / unit->scale), unit->spellings[0]);
    }
    return result;
}

struct units_text units_duration(trace_sum ns)
{
    return in_parts(ns, 2);
}

struct units_text units_moment(trace_sum ns)
{
    return in_parts(ns, COUNT_OF(duration_units));
}

struct units_text units_count(uint64_t count, const char *noun)
{
    struct units_text result;

    snprintf(result.text, sizeof result.text, "%llu %s%s", (unsigned long long)count, noun,
             count == 1 ? "" : "s");
    return result;
}

static struct units_text exact(uint64_t value, const struct unit *units, size_t count)
{
    struct units_text result = {"0"};

    while (value % units[count - 1].scale)
        count--;
    if (value)
        snprintf(result.text, sizeof result.text, "%llu%s",
                 (unsigned long long)(value / units[count - 1].scale),
                 units[count - 1].spellings[0]);
    return result;
}

struct units_text units_exact_size(uint64_t bytes)
{
    return exact(bytes, size_units, COUNT_OF(size_units));
}

struct units_text units_exact_duration(uint64_t ns)
{
    return exact(ns, duration_units, COUNT_OF(duration_units));
}
