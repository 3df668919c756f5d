#include "analysis/phrasing.h"

#include <string.h>

#include "libtrace/include/units.h"

static void append_figure(GString *text, const json_t *figures, const char *key)
{
    static const char *const moments[] = {"at_ns",   "until_ns", "first_ns",
                                          "last_ns", "whole_ns", NULL};
    const json_t *value = json_object_get(figures, key);

    if (json_is_object(value))
        value = json_object_get(value, "label");
    if (json_is_string(value))
        g_string_append(text, json_string_value(value));
    else if (!json_is_number(value))
        g_string_append_printf(text, "{%s}", key);
    else if (g_strv_contains(moments, key))
        g_string_append(text, units_moment(sum_from_json(value)).text);
    else if (g_str_has_suffix(key, "_ns"))
        g_string_append(text, units_duration(sum_from_json(value)).text);
    else if (g_str_has_suffix(key, "_bytes"))
        g_string_append(text, units_size(sum_from_json(value)).text);
    else if (g_str_has_suffix(key, "_share"))
        g_string_append_printf(text, "%.0f%%", 100 * json_number_value(value));
    else if (json_is_integer(value))
        g_string_append_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        g_string_append_printf(text, "%.1f", json_real_value(value));
}

void say(GString *text, const json_t *figures, const char *sentence)
{
    g_auto(GStrv) parts = g_strsplit_set(sentence, "{}", -1);
    const char *key = "";

    for (size_t i = 0; parts[i]; i++) {
        const char *bar = strchr(parts[i], '|');

        if (i % 2 == 0)
            g_string_append(text, parts[i]);
        else if (!bar)
            append_figure(text, figures, key = parts[i]);
        else if (sum_at(figures, key) == 1)
            g_string_append_len(text, parts[i], bar - parts[i]);
        else
            g_string_append(text, bar + 1);
    }
}
