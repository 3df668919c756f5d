#include "cli/shared_options.h"

#include "analysis/outliers.h"

static bool set_selection(void *selection, const char *name, const char *value,
                          char error[TRACE_ERROR_SIZE])
{
    g_autofree char *fault = selection_set(selection, name, value);

    return !fault || trace_fail(error, "%s", fault);
}

static bool set_outliers(void *outliers, const char *name, const char *value,
                         char error[TRACE_ERROR_SIZE])
{
    g_autofree char *fault = outliers_set(outliers, name, value);

    return !fault || trace_fail(error, "%s", fault);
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
