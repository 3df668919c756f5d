/* corering export: writes a trace, or a part of it, in the format of another viewer. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/outliers.h"
#include "cli/command.h"
#include "cli/interruption.h"
#include "cli/parquet.h"
#include "cli/progress.h"
#include "cli/shared_options.h"
#include "export/export.h"
#include "libtrace/include/text.h"

static struct {
    const char *format, *path;
    struct selection selection;
    bool samples, outliers_only;
    struct outlier_options outliers;
} given;

static bool damaged;
static const atomic_bool *interrupted;

static void on_warning(void *context, const char *message)
{
    (void)context;
    command_warn("%s", message);
}

static void on_problem(void *context, enum cr_read_status status, const char *message)
{
    command_on_problem(context, status == CR_READ_DAMAGE ? TRACE_DAMAGE : TRACE_MISSED, message);
}

static void on_too_many(void *context, const struct exporter *format, int64_t from_ns,
                        int64_t to_ns)
{
    (void)context;
    command_warn("this export passes %" PRIu64 " million events, which may be too many for %s; "
                 "a window that fits is --from %" PRId64 "us --until %" PRId64 "us",
                 format->viewer_events / 1000000, format->viewer, from_ns / 1000,
                 (to_ns + 999) / 1000);
}

static void on_stage(void *context, const char *stage)
{
    (void)context;
    progress_start(stage);
}

static bool narrow_to_outliers(const char *trace, char error[TRACE_ERROR_SIZE])
{
    /* Damage is not reported here, since the export meets it again. */
    struct replay_options how = {.on_progress = progress_update, .cancel = interrupted};

    progress_start("finding outliers");
    return outliers_narrow(trace, &how, &given.outliers, &given.selection, error);
}

/* To g_strfreev(). */
static char **reader_options(void)
{
    const GPtrArray *words = given.selection.words;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    for (guint i = 0; words && i < words->len; i++)
        g_strv_builder_add(builder, words->pdata[i]);
    return g_strv_builder_end(builder);
}

static void conclude(const struct output *output, const char *what)
{
    if (damaged)
        command_warn("the trace is damaged; the export holds all that could be read");
    if (output->stream < 0) {
        g_autofree char *shown = text_for_terminal(output->shown);

        printf("exported %s to %s\n", what, shown);
    }
}

static void describe_result(const struct export_request *request, const struct output *output,
                            struct cr_summary totals)
{
    bool only_samples = request->variant != request->format;
    bool has_states = request->has_sampler && request->format->stack_sample;
    g_autoptr(GString) what = g_string_new(NULL);

    if (totals.lost_samples)
        command_warn("%" PRIu64 " %s lost while recording", totals.lost_samples,
                     totals.lost_samples == 1 ? "sample or context switch was"
                                              : "samples or context switches were");
    if (totals.dropped && !only_samples)
        command_warn("%s %s dropped while recording", units_count(totals.dropped, "event").text,
                     totals.dropped == 1 ? "was" : "were");
    if (!totals.samples && (only_samples || !totals.events))
        command_warn("the export %s: no %s lies in the selected part of the trace",
                     totals.selected_ns && has_states ? "has only CPU states" : "is empty",
                     only_samples ? "sample" : "event");
    if (!only_samples)
        g_string_printf(what, "%" PRIu64 " events", totals.events);
    if (only_samples || totals.samples)
        g_string_append_printf(what, "%s%" PRIu64 " samples", what->len ? " and " : "",
                               totals.samples);
    conclude(output, what->str);
}

static int write_export(const struct exporter *format, const char *trace)
{
    struct output output = {.interrupted = interrupted,
                            .on_warning = on_warning,
                            .on_stage = on_stage,
                            .on_progress = progress_update,
                            .context = &damaged};
    struct export_request request = {
        .format = format, .trace = trace, .on_problem = on_problem, .on_too_many = on_too_many};
    struct cr_summary totals = {0};
    char error[TRACE_ERROR_SIZE] = "";

    bool done = export_open(&request, given.path, &output, error);
    if (format != &parquet_exporter)
        done = done && export_choose(&request, given.samples, &output, error) &&
               (!given.outliers_only || narrow_to_outliers(trace, error));

    g_auto(GStrv) selecting = reader_options();
    request.options = (const char *const *)selecting;
    done = done && (format == &parquet_exporter ? parquet_write(&request, &output, &damaged, error)
                                                : export_write(&request, &output, &totals, error));
    progress_clear();
    if (done && format == &parquet_exporter)
        conclude(&output, "the tables");
    else if (done)
        describe_result(&request, &output, totals);
    else if (!*interrupted)
        command_warn("%s", error);
    output_close(&output);
    if (*interrupted)
        return interruption_status();
    return done && !damaged ? EXIT_DONE : EXIT_FAILED;
}

static struct choice formats(size_t index)
{
    const struct exporter *format = export_formats[index];

    return format ? (struct choice){format->name, format->purpose} : (struct choice){0};
}

static int run_export(char **operands)
{
    if (!given.format)
        return command_misuse("give a format with --to: %s", choices_list(formats, "or").text);
    if (!given.path || !*given.path)
        return command_misuse("say where to write with -o");

    int index = choices_find(formats, given.format);
    if (index < 0)
        return command_misuse(
            "unknown format '%s': choose %s%s", given.format, choices_list(formats, "or").text,
            g_ascii_isdigit(given.format[0]) ? "; a time window ends at --until" : "");

    const struct exporter *format = export_formats[index];
    if (format == &parquet_exporter && given.outliers_only)
        return command_misuse("parquet takes no --outliers; choose with --ranks or --threads");
    if (given.samples && !format->stack_sample && !format->of_samples &&
        format != &parquet_exporter)
        return command_misuse("%s cannot hold samples; perfetto, pprof and folded can",
                              format->name);
    if (!resolve_selection(&given.selection, operands[0]))
        return EXIT_FAILED;
    interrupted = interruption_catch();
    return write_export(format, operands[0]);
}

static bool set_format(void *format, const char *name, const char *value,
                       char error[TRACE_ERROR_SIZE])
{
    if (*(const char **)format)
        return trace_fail(error, "--%s is given twice; the end of a time window is --until", name);
    *(const char **)format = value;
    return true;
}

static const struct option_row options[] = {
    {"to", 0, "FORMAT", .is_required = true, .set = set_format, .target = &given.format,
     .choices = formats, .help = "the format to write, which is one of these:"},
    {"output", 'o', "PATH", .is_required = true, .text = &given.path,
     .help = "where to write; - is standard output"},
    {"samples", .flag = &given.samples,
     .help = "for folded: the stacks of the samples, in place of those of the spans"},
    {.include = selection_options, .target = &given.selection},
    {"outliers", .flag = &given.outliers_only,
     .help = "only the typical workers and the outliers; each option below implies it"},
    {.include = outlier_options, .target = &given.outliers, .flag = &given.outliers_only},
    {0},
};

COMMAND("export", run_export, .summary = "Convert a trace for another viewer",
        .operands = ONE_TRACE, .options = options)
