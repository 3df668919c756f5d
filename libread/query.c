#include "libread/query.h"

#include <string.h>

#include "libtrace/include/name_glob.h"

bool globs_match(const struct globs *globs, const char *text)
{
    for (guint i = 0; globs->patterns && i < globs->patterns->len; i++) {
        if (name_matches(globs->patterns->pdata[i], text))
            return true;
    }
    return !globs->patterns;
}

static void add_glob(struct globs *globs, const char *pattern)
{
    if (!globs->patterns)
        *globs = (struct globs){g_ptr_array_new_with_free_func(g_free), ZEROED_ARRAY(uint8_t)};
    g_ptr_array_add(globs->patterns, g_strdup(pattern));
}

static void clear_globs(struct globs *globs)
{
    g_clear_pointer(&globs->patterns, g_ptr_array_unref);
    g_clear_pointer(&globs->verdicts, g_array_unref);
}

static bool parse_time(const char *text, int64_t *ns, char error[TRACE_ERROR_SIZE])
{
    return units_parse_duration(text, (uint64_t *)ns, error) &&
           (*ns < INT64_MAX || trace_fail(error, "that is too long"));
}

static bool parse_part(struct query *query, const char *text, char error[TRACE_ERROR_SIZE])
{
    g_auto(GStrv) ends = g_strsplit(text, "..", 2);

    if (g_strv_length(ends) != 2)
        return trace_fail(error, "expected two times, such as 1s..2s; either may be left out");
    if ((*ends[0] && !parse_time(ends[0], &query->part_from_ns, error)) ||
        (*ends[1] && !parse_time(ends[1], &query->next_part_ns, error)))
        return false;
    return !*ends[1] || query->next_part_ns > query->part_from_ns ||
           trace_fail(error, "the part would be empty");
}

static bool parse_yes(const char *text, bool *flag, char error[TRACE_ERROR_SIZE])
{
    *flag = !*text || g_str_equal(text, "yes");
    return *flag || g_str_equal(text, "no") || trace_fail(error, "expected yes or no");
}

static bool set(struct query *query, const char *name, const char *value,
                char error[TRACE_ERROR_SIZE])
{
    if (g_str_equal(name, "name") || g_str_equal(name, "host")) {
        add_glob(g_str_equal(name, "name") ? &query->names : &query->hosts, value);
        return true;
    }
    if (g_str_equal(name, "columns")) {
        g_strfreev(query->columns);
        query->columns = g_strsplit(value, ",", -1);
        return *value || trace_fail(error, "expected the names of columns");
    }
    if (g_str_equal(name, "longer-than")) {
        if (!parse_time(value, &query->shortest_ns, error))
            return false;
        query->shortest_ns++;
        return true;
    }
    if (g_str_equal(name, "part"))
        return parse_part(query, value, error);
    if (g_str_equal(name, "follow"))
        return parse_yes(value, &query->follow, error);
    if (g_str_equal(name, "salvage"))
        return parse_yes(value, &query->skips_damage, error);
    return selection_set(&query->selection, name, value, error);
}

bool query_set(struct query *query, const char *option, char error[TRACE_ERROR_SIZE])
{
    size_t length = strcspn(option, "=");
    g_autofree char *name = g_strndup(option, length);
    char fault[TRACE_ERROR_SIZE];

    return set(query, name, option + length + (option[length] == '='), fault) ||
           trace_fail(error, "%s: %s", option, fault);
}

void query_clear(struct query *query)
{
    selection_clear(&query->selection);
    clear_globs(&query->names);
    clear_globs(&query->hosts);
    g_strfreev(query->columns);
}
