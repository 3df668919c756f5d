#include "cli/shared_options.h"

#include "analysis/outliers.h"
#include "cli/command.h"

static bool set_selection(void *selection, const char *name, const char *value,
                          char error[TRACE_ERROR_SIZE])
{
    char fault[TRACE_ERROR_SIZE];

    return selection_set(selection, name, value, fault) ||
           trace_fail(error, "--%s '%s': %s", name, value ?: "", fault);
}

bool resolve_selection(struct selection *selection, const char *directory)
{
    char error[TRACE_ERROR_SIZE];

    if (!selection_resolve(selection, directory, error)) {
        command_warn("%s", error);
        return false;
    }
    for (guint i = 0; selection->remarks && i < selection->remarks->len; i++)
        command_warn("%s", (const char *)selection->remarks->pdata[i]);
    return true;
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
        units_parse_duration(value, (uint64_t *)&options->threshold_ns, fault);
    else
        options->by_phase = true;
    if (!*fault && options->keep && options->keep < options->clusters)
        trace_fail(fault,
                   "--keep must be at least --clusters, since each cluster keeps one worker");
    return is_set && (!*fault || trace_fail(error, "--%s '%s': %s", name, value, fault));
}

const struct option_row job_options[] = {
    {"job", 0, "JOB", .set = set_selection,
     .help = "only this job: an id from `corering jobs`, the scheduler's id, last, or a glob for "
             "its program's name"},
    {"pid", 0, "LIST", .set = set_selection, .help = "only the processes with these ids"},
    {0},
};

const struct option_row window_options[] = {
    {"from", 0, "T", .set = set_selection,
     .help = "start at this time: 1.5s after the trace began, 03:12, '2026-12-29 03:12:05', "
             "ISO 8601 with a zone, or -10min"},
    {"until", 0, "T", .set = set_selection, .help = "end at this time"},
    {0},
};

const struct option_row selection_options[] = {
    {.include = job_options},
    {.include = window_options},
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
