/* Reads and writes times of day. wall.c finds them in a trace. */
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "libtrace/include/units.h"
#include "libtrace/include/wall.h"

#define SECOND INT64_C(1000000000)
#define DAY_SECONDS 86400
#define HINT                                                                                       \
    "expected a time such as 03:12, 'yesterday 03:12', '2026-12-29 03:12:05', "                    \
    "2026-12-29T03:12:05+01:00, -10min or 1.5s"

enum { FIRST_YEAR = 1970, LAST_YEAR = 2200 };

bool wall_is_meant(const char *text)
{
    text += strspn(text, " \t");
    return strpbrk(text, ":-") || g_ascii_isalpha(*text);
}

static bool take(const char **text, const char *word)
{
    bool is_there = g_ascii_strncasecmp(*text, word, strlen(word)) == 0;

    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static bool take_number(const char **text, int least_digits, int most_digits, int most, int *number)
{
    int digits = 0;

    for (*number = 0; digits < most_digits && g_ascii_isdigit(**text); digits++)
        *number = *number * 10 + *(*text)++ - '0';
    return digits >= least_digits && *number <= most;
}

static bool take_date(const char **text, struct wall_time *time)
{
    struct tm date = {0};
    int days_ago = take(text, "yesterday");

    if (days_ago || take(text, "today")) {
        localtime_r(&(time_t){g_get_real_time() / G_USEC_PER_SEC}, &date);
        date.tm_hour = date.tm_min = date.tm_sec = 0;
    } else if (strspn(*text, "0123456789") != 4) {
        return true;
    } else if (take_number(text, 4, 4, LAST_YEAR, &date.tm_year) && take(text, "-") &&
               take_number(text, 1, 2, 12, &date.tm_mon) && take(text, "-") &&
               take_number(text, 1, 2, 31, &date.tm_mday) && date.tm_year >= FIRST_YEAR &&
               g_date_valid_dmy(date.tm_mday, date.tm_mon, date.tm_year)) {
        date.tm_year -= 1900;
        date.tm_mon--;
    } else {
        return false;
    }
    time->sort = WALL_DATE;
    time->seconds = timegm(&date) - days_ago * DAY_SECONDS;
    time->precision_ns = DAY_SECONDS * SECOND;
    if (!take(text, "T"))
        *text += strspn(*text, " ");
    return true;
}

static bool take_time_of_day(const char **text, struct wall_time *time)
{
    int hour, minute, second = 0;

    if (!take_number(text, 1, 2, 23, &hour) || !take(text, ":") ||
        !take_number(text, 2, 2, 59, &minute))
        return false;
    time->precision_ns = 60 * SECOND;
    if (take(text, ":")) {
        if (!take_number(text, 2, 2, 60, &second))
            return false;
        time->precision_ns = SECOND;
        if (take(text, ".") || take(text, ","))
            for (; g_ascii_isdigit(**text); ++*text)
                time->ns += (**text - '0') * (time->precision_ns /= 10);
    }
    time->seconds += hour * 3600 + minute * 60 + second;
    return true;
}

static bool take_zone(const char **text, struct wall_time *time)
{
    int hours = 0, minutes = 0;

    *text += strspn(*text, " ");
    time->has_zone = **text;
    if (!time->has_zone || take(text, "Z") || take(text, "UTC"))
        return true;

    const int sign = take(text, "-") ? -1 : take(text, "+");
    if (!sign || !take_number(text, 2, 2, 23, &hours) ||
        ((take(text, ":") || **text) && !take_number(text, 2, 2, 59, &minutes)))
        return false;
    time->zone_seconds = sign * (hours * 3600 + minutes * 60);
    return true;
}

bool wall_parse(const char *text, struct wall_time *time, char error[TRACE_ERROR_SIZE])
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    const char *at = trimmed;

    tzset();
    *time = (struct wall_time){.sort = WALL_AGO};
    g_strlcpy(time->text, trimmed, sizeof time->text);
    if (g_ascii_strcasecmp(at, "now") == 0)
        return true;
    if (take(&at, "-"))
        return units_parse_duration(at, (uint64_t *)&time->ns, error);
    time->sort = WALL_TIME_OF_DAY;
    if (!take_date(&at, time))
        return trace_fail(error, "there is no such date; " HINT);
    if (time->sort == WALL_DATE && !*at)
        return true;
    return (take_time_of_day(&at, time) && take_zone(&at, time) && !*at) || trace_fail(error, HINT);
}

struct wall_text wall_format(int64_t realtime_ns, enum wall_style style)
{
    struct wall_text result;
    struct tm date = {0};

    realtime_ns = MAX(realtime_ns, 0);
    localtime_r(&(time_t){realtime_ns / SECOND}, &date);
    char *end = result.text + strftime(result.text, sizeof result.text / 2,
                                       style == WALL_EXACT ? "%FT%T" : "%F %T", &date);
    const int minutes = (int)(date.tm_gmtoff / 60);
    if (style == WALL_EXACT)
        end += sprintf(end, ".%09d", (int)(realtime_ns % SECOND));
    if (style != WALL_SECONDS)
        sprintf(end, "%c%02d:%02d", minutes < 0 ? '-' : '+', ABS(minutes) / 60, ABS(minutes) % 60);
    return result;
}

struct wall_text wall_range(struct wall_clock clock, struct trace_extent extent)
{
    struct wall_text result;

    g_snprintf(result.text, sizeof result.text, "from %s to %s",
               wall_format(wall_at(clock, extent.start_ns), WALL_ZONED).text,
               wall_format(wall_at(clock, extent.end_ns), WALL_ZONED).text);
    return result;
}
