#include "cli/shared_options.h"

#include "analysis/outliers.h"

/* The parsers return NULL, or a phrase that says what is wrong, as those of units.h do. */
static const char *parse_time(const char *text, int64_t *ns)
{
    uint64_t value = 0;
    const char *fault = units_parse_duration(text, &value);

    *ns = (int64_t)MIN(value, (uint64_t)INT64_MAX);
    return fault;
}

static const char *parse_numbers(const char *text, struct selection_numbers *numbers)
{
    size_t count = 0;
    const char *fault = units_parse_ranges(text, numbers->ranges + numbers->count,
                                           SELECTION_MAX_RANGES - numbers->count, &count);

    if (!fault)
        numbers->count += count;
    return fault;
}

static const char *parse_selection(struct selection *selection, const char *name, const char *value)
{
    if (g_str_equal(name, "measured")) {
        selection->measured = true;
        const char *fault = value && *value ? parse_numbers(value, &selection->intervals) : NULL;
        if (!fault && units_ranges_hold(selection->intervals.ranges, selection->intervals.count, 0))
            return "measurement intervals count from 1";
        return fault;
    }
    if (g_str_equal(name, "from"))
        return parse_time(value, &selection->from_ns);
    if (g_str_equal(name, "last"))
        return parse_time(value, &selection->last_ns)
                   ?: selection->last_ns ? NULL
                                         : "expected more than 0";
    if (g_str_equal(name, "ranks"))
        return parse_numbers(value, &selection->ranks);
    if (g_str_equal(name, "phase")) {
        selection->phases = selection->phases ?: g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(selection->phases, g_strdup(value));
        return NULL;
    }
    selection->has_to = true;
    return parse_time(value, &selection->to_ns);
}

static bool set_selection(void *target, const char *name, const char *value,
                          char error[TRACE_ERROR_SIZE])
{
    struct selection *selection = target;
    const char *fault = parse_selection(selection, name, value);

    if (!fault && selection->has_to && selection->to_ns < selection->from_ns)
        fault = "the window would end before it starts";
    if (!fault && selection->last_ns && selection->from_ns)
        fault = "give --from or --last, not both";
    return !fault || trace_fail(error, "--%s '%s': %s", name, value ?: "", fault);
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
    const char *fault = NULL;
    bool is_set = true;

    if (g_str_equal(name, "clusters"))
        is_set = set_count(&options->clusters, 1, OUTLIERS_MAX_CLUSTERS, name, value, error);
    else if (g_str_equal(name, "keep"))
        is_set = set_count(&options->keep, 1, UINT32_MAX, name, value, error);
    else if (g_str_equal(name, "seed"))
        is_set = set_count(&options->seed, 0, UINT32_MAX, name, value, error);
    else if (g_str_equal(name, "threshold"))
        fault = parse_time(value, &options->threshold_ns);
    else
        options->by_phase = true;
    if (!fault && options->keep && options->keep < options->clusters)
        fault = "--keep must be at least --clusters, since each cluster keeps one worker";
    return is_set && (!fault || trace_fail(error, "--%s '%s': %s", name, value, fault));
}

const struct option_row selection_options[] = {
    {"from", 0, "T", .set = set_selection,
     .help = "start at this time since the trace began, such as 1.5s"},
    {"until", 0, "T", .set = set_selection, .help = "end at this time"},
    {"last", 0, "T", .set = set_selection, .help = "only the newest T of the trace"},
    {"ranks", 0, "LIST", .set = set_selection, .help = "only these ranks, such as 0,4-7"},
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
