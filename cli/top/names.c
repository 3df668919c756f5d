#include "cli/top/names.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libtrace/include/compare.h"

struct ranked_name {
    const struct watched_name *name;
    const struct watched_values *values; /* NULL for its spans. */
    double self_ns;
};

static int hottest_first(const void *left, const void *right)
{
    const struct ranked_name *a = left, *b = right;

    return COMPARE(b->self_ns, a->self_ns) ?: strverscmp(a->name->text, b->name->text) ?: COMPARE(a->values, b->values);
}

GArray *names_rank(const char *filter, const struct watch *watch, bool values, double *all_ns)
{
    GArray *ranked = g_array_new(FALSE, FALSE, sizeof(struct ranked_name));
    GHashTableIter each;
    void *pointer;

    for (g_hash_table_iter_init(&each, watch->names);
         g_hash_table_iter_next(&each, NULL, &pointer);) {
        const struct watched_name *name = pointer;
        double self_ns = values ? 0 : recent_sum(&name->self_ns, watch->now_ns);
        const struct ranked_name entries[] = {
            {name, NULL, self_ns}, {name, &name->counter, 0}, {name, &name->gauge, 0}};

        *all_ns += self_ns;
        for (size_t i = 0; i < G_N_ELEMENTS(entries) && strcasestr(name->text, filter); i++) {
            if (entries[i].values ? values && entries[i].values->latest.count : self_ns > 0)
                g_array_append_val(ranked, entries[i]);
        }
    }
    g_array_sort(ranked, hottest_first);
    return ranked;
}

void names_draw_spans(const struct watch *watch, const GArray *spans, double all_ns, int room,
                      struct sheet *sheet)
{
    g_autofree char *headings =
        g_strdup_printf("SELF|SHARE|CALLS/S|HOTTEST SPANS OF THE LAST %s",
                        units_duration(watch->now_ns - watch_start(watch)).text);
    g_autoptr(GPtrArray) rows = sheet_new_table(headings);

    for (int i = 0; i < room; i++) {
        const struct ranked_name *span = &g_array_index(spans, struct ranked_name, i);
        double calls = recent_sum(&span->name->ended, watch->now_ns);

        SHEET_ADD_ROW(rows, g_strdup(units_duration((int64_t)span->self_ns).text),
                      g_strdup_printf("%.1f%%", 100 * span->self_ns / all_ns),
                      g_strdup(sheet_count(calls / watch_seconds(watch)).text),
                      g_strdup(span->name->text));
    }
    sheet_add(sheet, STYLE_PLAIN, "%s", "");
    sheet_add_table(sheet, rows, "rrrL");
}

static char *sparkline(struct trend trend, int64_t now_ns)
{
    static const char *const marks[2][8] = {{"_", ".", ",", "-", "=", "+", "*", "#"},
                                            {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    GString *text = g_string_new(NULL);
    double low = INFINITY, high = -INFINITY;

    if (trend.count > 0)
        trend_set(&trend, now_ns, trend.points[trend.count - 1]);
    for (int i = 0; i < trend.count; i++) {
        low = fmin(low, trend.points[i]);
        high = fmax(high, trend.points[i]);
    }
    for (int i = 0; i < trend.count; i++) {
        double level = 7 * (trend.points[i] - low) / (high - low);

        g_string_append(text, marks[g_get_charset(NULL)][isfinite(level) ? lround(level) : 3]);
    }
    return g_string_free(text, FALSE);
}

static char *format_value(double value)
{
    return g_strdup_printf(value == rint(value) && fabs(value) < 1e16 ? "%.0f" : "%.6g", value);
}

static void add_value(GPtrArray *rows, const struct ranked_name *ranked, int64_t now_ns)
{
    const struct watched_name *name = ranked->name;
    const char *kind = !name->counter.latest.count || !name->gauge.latest.count ? ""
                       : ranked->values == &name->gauge                         ? " (gauge)"
                                                                                : " (counter)";
    double low = NAN, high = NAN, sum = 0;
    uint32_t count = ranked->values->latest.count;
    g_autoptr(GList) values = records_list(&ranked->values->latest);

    for (const GList *link = values; link; link = link->next) {
        const struct watched_value *latest = link->data;

        low = fmin(low, latest->value);
        high = fmax(high, latest->value);
        sum += latest->value;
    }

    g_autofree char *lowest = format_value(low);
    g_autofree char *highest = format_value(high);
    SHEET_ADD_ROW(rows, g_strconcat(name->text, kind, NULL), format_value(sum / count),
                  sparkline(ranked->values->mean, now_ns),
                  count > 1 ? g_strdup_printf("%" PRIu32 ", %s to %s", count, lowest, highest)
                            : g_strdup(""));
}

void names_draw_values(const struct watch *watch, const GArray *values, int room,
                       struct sheet *sheet)
{
    g_autoptr(GPtrArray) rows = sheet_new_table("COUNTER OR GAUGE|VALUE|TREND|MEAN OF THREADS");

    for (int i = 0; i < room; i++)
        add_value(rows, &g_array_index(values, struct ranked_name, i), watch->now_ns);
    sheet_add(sheet, STYLE_PLAIN, "%s", "");
    sheet_add_table(sheet, rows, "LrlL");
}
