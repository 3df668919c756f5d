#include "cli/shared_options.h"

#include "analysis/outliers.h"

static bool parse_time(const char *text, int64_t *ns, char error[TRACE_ERROR_SIZE])
{
    return units_parse_duration(text, (uint64_t *)ns, error); /* At most INT64_MAX. */
}

static bool parse_numbers(const char *text, struct selection_numbers *numbers,
                          char error[TRACE_ERROR_SIZE])
{
    size_t count;

    if (!units_parse_ranges(text, numbers->ranges + numbers->count,
                            SELECTION_MAX_RANGES - numbers->count, &count, error))
        return false;
    numbers->count += count;
    return true;
}

static bool parse_selection(struct selection *selection, const char *name, const char *value,
                            char error[TRACE_ERROR_SIZE])
{
    if (g_str_equal(name, "measured")) {
        selection->measured = true;
        if (value && *value && !parse_numbers(value, &selection->intervals, error))
            return false;
        return !units_ranges_hold(selection->intervals.ranges, selection->intervals.count, 0) ||
               trace_fail(error, "measurement intervals count from 1");
    }
    if (g_str_equal(name, "from"))
        return parse_time(value, &selection->from_ns, error);
    if (g_str_equal(name, "last"))
        return parse_time(value, &selection->last_ns, error) &&
               (selection->last_ns || trace_fail(error, "expected more than 0"));
    if (g_str_equal(name, "ranks"))
        return parse_numbers(value, &selection->ranks, error);
    if (g_str_equal(name, "threads"))
        return parse_numbers(value, &selection->tids, error);
    if (g_str_equal(name, "phase")) {
        selection->phases = selection->phases ?: g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(selection->phases, g_strdup(value));
        return true;
    }
    selection->has_to = true;
    return parse_time(value, &selection->to_ns, error);
}

static bool check_window(const struct selection *selection, char error[TRACE_ERROR_SIZE])
{
    if (selection->has_to && selection->to_ns < selection->from_ns)
        return trace_fail(error, "the window would end before it starts");
    return !selection->last_ns || !selection->from_ns ||
           trace_fail(error, "give --from or --last, not both");
}

static bool set_selection(void *selection, const char *name, const char *value,
                          char error[TRACE_ERROR_SIZE])
{
    char fault[TRACE_ERROR_SIZE];

    return (parse_selection(selection, name, value, fault) && check_window(selection, fault)) ||
           trace_fail(error, "--%s '%s': %s", name, value ?: "", fault);
}

bool set_count(uint32_t *count, uint32_t least, uint32_t most, const char *name, const char *value,
               char error[TRACE_ERROR_SIZE])
{
    guint64 number;

    if (!g_ascii_string_to_unsigned(value, 10, least, most, &number, NULL))
        return trace_fail(error, "--%s '%s': expected a whole number from %u to %u", name, value,
                          least, most);
    *count = (uint32_t)number;
    return true;
}

static bool set_outliers(void *target, const char *name, const char *value,
                         char error[TRACE_ERROR_SIZE])
{
    struct outlier_options *options = target;
    char fault[TRACE_ERROR_SIZE] = "";
    bool is_set = true;

    if (g_str_equal(name, "clusters"))
        is_set = set_count(&options->clusters, 1, OUTLIERS_MAX_CLUSTERS, name, value, error);
    else if (g_str_equal(name, "keep"))
        is_set = set_count(&options->keep, 1, UINT32_MAX, name, value, error);
    else if (g_str_equal(name, "seed"))
        is_set = set_count(&options->seed, 0, UINT32_MAX, name, value, error);
    else if (g_str_equal(name, "threshold"))
        parse_time(value, &options->threshold_ns, fault);
    else
        options->by_phase = true;
    if (!*fault && options->keep && options->keep < options->clusters)
        trace_fail(fault,
                   "--keep must be at least --clusters, since each cluster keeps one worker");
    return is_set && (!*fault || trace_fail(error, "--%s '%s': %s", name, value, fault));
}

const struct option_row selection_options[] = {
    {"from", 0, "T", .set = set_selection,
     .help = "start at this time since the trace began, such as 1.5s"},
    {"until", 0, "T", .set = set_selection, .help = "end at this time"},
    {"last", 0, "T", .set = set_selection, .help = "only the newest T of the trace"},
    {"ranks", 0, "LIST", .set = set_selection, .help = "only these ranks, such as 0,4-7"},
    {"threads", 0, "LIST", .set = set_selection, .help = "only the threads with these ids"},
    {"phase", 0, "GLOB", .set = set_selection,
     .help = "only phases with this name; may be repeated"},
    {"measured", 0, "LIST", .value_is_optional = true, .set = set_selection,
     .help = "only the measurement intervals, or those with these numbers (from 1)"},
    {0},
};

const struct option_row to_option[] = {
    {"to", 0, "T", .set = set_selection, .help = "the same as --until"},
    {0},
};

const struct option_row outlier_options[] = {
    {"clusters", 0, "N", .set = set_outliers,
     .help = "group the workers into at most N clusters (default: up to 5)"},
    {"keep", 0, "N", .set = set_outliers,
     .help = "keep N workers: a typical one of each cluster, then outliers"},
    {"threshold", 0, "T", .set = set_outliers,
     .help = "compare only spans in which some worker spends at least T"},
    {"by-phase", .set = set_outliers, .help = "compare each phase's times separately"},
    {"seed", 0, "N", .set = set_outliers, .help = "seed the clustering with N (default: 0)"},
    {0},
};
