/* corering export: writes a trace, or a part of it, in the format of another viewer. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "analysis/outliers.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "export/common/feed.h"
#include "libtrace/include/text.h"

enum { EVENTS_PER_STEP = 1 << 16 };

static const struct exporter *const exporters[] = {
    &perfetto_exporter,    &chrome_exporter,    &ctf_exporter, &paraver_exporter,
    &projections_exporter, &aftermath_exporter, &vms_exporter, &folded_exporter,
#ifdef HAVE_OTF2
    &otf2_exporter,
#endif
};

#define FORMATS "perfetto, chrome, otf2, ctf, paraver, projections, aftermath, vms or folded"

struct job {
    const char *trace;
    const char *format;
    const char *path;
    struct selection selection;
    bool outliers_only;
    struct outlier_options outliers;
    const struct exporter *exporter;
    struct output output;
    bool damaged;
};

static atomic_bool interrupted;
static volatile sig_atomic_t interrupting_signal;

static void on_signal(int number)
{
    interrupting_signal = number;
    atomic_store(&interrupted, true);
}

/* So that the unfinished files can be removed first. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = on_signal}, before;

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

static int parse_options(struct job *job, int argc, char **argv)
{
    static const struct option options[] = {
        {"to", required_argument, NULL, 't'},
        {"output", required_argument, NULL, 'o'},
        {"outliers", no_argument, NULL, 'k'},
        SELECTION_OPTIONS,
        OUTLIER_OPTIONS,
        {0},
    };

    for (int option, row; (option = getopt_long(argc, argv, "o:", options, &row)) != -1;) {
        g_autofree char *complaint = NULL;

        if (option == 't' && job->format)
            return command_misuse("--to is given twice; the end of a time window is --until");
        if (option == 't')
            job->format = optarg;
        else if (option == 'o')
            job->path = optarg;
        else if (option == SELECTION_OPTION)
            complaint = selection_set(&job->selection, options[row].name, optarg);
        else if (option == OUTLIER_OPTION)
            complaint = outliers_set(&job->outliers, options[row].name, optarg);
        else if (option != 'k')
            return command_misuse(NULL);
        if (complaint)
            return command_misuse("%s", complaint);
        job->outliers_only |= option == 'k' || option == OUTLIER_OPTION;
    }
    if (argc - optind != 1)
        return command_misuse("give one trace folder");
    job->trace = argv[optind];
    if (!job->format)
        return command_misuse("give a format with --to: " FORMATS);
    if (!job->path || !*job->path)
        return command_misuse("say where to write with -o");
    return EXIT_DONE;
}

static int choose_exporter(struct job *job)
{
    for (size_t i = 0; i < G_N_ELEMENTS(exporters); i++) {
        if (g_ascii_strcasecmp(exporters[i]->name, job->format) == 0) {
            job->exporter = exporters[i];
            return EXIT_DONE;
        }
    }
    if (g_ascii_strcasecmp(job->format, "otf2") == 0)
        return command_fail("this corering was built without libotf2");
    return command_misuse("unknown format '%s': choose " FORMATS "%s", job->format,
                          g_ascii_isdigit(job->format[0]) ? "; a time window ends at --until" : "");
}

static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    struct job *job = context;

    if (problem == TRACE_UNFINISHED)
        return;
    command_warn("%s", message);
    job->damaged |= problem == TRACE_DAMAGE;
}

static bool narrow_to_outliers(struct job *job)
{
    /* Damage is not reported here, since the export meets it again. */
    struct replay_options how = {.on_progress = progress_update, .cancel = &interrupted};
    char error[TRACE_ERROR_SIZE] = "";

    progress_start("finding outliers");
    if (outliers_narrow(job->trace, &how, &job->outliers, &job->selection, error) < 0)
        output_fail(&job->output, "%s", error);
    progress_clear();
    return output_is_sound(&job->output);
}

static void suggest_window(struct job *job, int64_t first_ns, int64_t last_ns)
{
    command_warn("this export passes %" PRIu64 " million events, which may be too many for %s; "
                 "a window that fits is --from %" PRId64 "us --until %" PRId64 "us",
                 job->exporter->viewer_events / 1000000, job->exporter->viewer, first_ns / 1000,
                 (last_ns + 999) / 1000);
}

static void replay_all(struct job *job, struct replay *replay, struct replay_totals *totals)
{
    uint64_t limit = job->exporter->viewer_events;
    int64_t fitting_ns = 0;

    for (bool more = true; more && output_is_sound(&job->output);) {
        struct trace_summary summary;

        more = replay_step(replay, EVENTS_PER_STEP) == REPLAY_MORE;
        replay_count(replay, totals);
        /* With a margin, since the suggestion is rounded. */
        if (totals->events <= limit - limit / 100)
            fitting_ns = totals->last_ns;
        if (limit && totals->events > limit) {
            suggest_window(job, totals->first_ns, MAX(fitting_ns, totals->first_ns));
            limit = 0;
        }
        trace_summarize(replay_reader(replay), &summary);

        int64_t end_ns =
            job->selection.has_to ? MIN(job->selection.to_ns, summary.end_ns) : summary.end_ns;
        progress_update(NULL, (double)(totals->last_ns - totals->first_ns) /
                                  (double)MAX(end_ns - totals->first_ns, 1));
    }
}

static void describe_result(const struct job *job, const struct replay_totals *totals)
{
    if (totals->dropped)
        command_warn("%" PRIu64 " events were dropped while recording", totals->dropped);
    if (totals->events == 0)
        command_warn("the export is empty: no event lies in the selected part of the trace");
    if (job->damaged)
        command_warn("the trace is damaged; the export holds all that could be read");
    if (job->output.stream < 0) {
        g_autofree char *shown = text_for_terminal(job->output.shown);

        printf("exported %" PRIu64 " events to %s\n", totals->events, shown);
    }
}

static void write_export(struct job *job)
{
    struct replay_options how = {
        .selection = &job->selection, .on_problem = on_problem, .context = job};
    struct replay_totals totals = {0};
    char error[TRACE_ERROR_SIZE];
    struct replay *replay = replay_open(job->trace, &how, error);

    if (!replay) {
        output_fail(&job->output, "%s", error);
        return;
    }

    struct feed *feed = feed_start(job->exporter, replay, &job->selection, &job->output);
    progress_start("exporting");
    replay_all(job, replay, &totals);
    progress_start("sorting");
    job->output.on_progress = progress_update;
    feed_finish(feed);
    progress_clear();
    replay_close(replay);
    if (output_is_sound(&job->output) && output_commit(&job->output))
        describe_result(job, &totals);
}

static int carry_out(struct job *job)
{
    const struct exporter *exporter = job->exporter;

    catch_signals();
    job->output.interrupted = &interrupted;
    if (output_open(&job->output, job->path, exporter->layout, exporter->main_file, job->trace) &&
        (!job->outliers_only || narrow_to_outliers(job)))
        write_export(job);

    int status = job->damaged || !output_is_sound(&job->output) ? EXIT_FAILED : EXIT_DONE;
    if (job->output.error && !interrupting_signal)
        command_fail("%s", job->output.error);
    output_close(&job->output);
    if (interrupting_signal) {
        signal(interrupting_signal, SIG_DFL);
        raise(interrupting_signal);
    }
    return status;
}

static int run_export(int argc, char **argv)
{
    struct job job = {0};
    int status = parse_options(&job, argc, argv);

    if (status == EXIT_DONE)
        status = choose_exporter(&job);
    if (status == EXIT_DONE && job.exporter)
        status = carry_out(&job);
    selection_clear(&job.selection);
    return status;
}

COMMAND(.name = "export", .summary = "Convert a trace for another viewer",
        .usage = "DIR --to FORMAT -o PATH [OPTION]...",
        .help =
            "  --to FORMAT          perfetto, chrome   the Perfetto UI (one file)\n"
            "                       otf2               Vampir, ViTE (a new folder)\n"
            "                       ctf                Trace Compass, babeltrace2 (a new folder)\n"
            "                       paraver            Paraver (PATH.prv, .pcf, .row)\n"
            "                       projections        Projections (PATH.sts, PATH.N.log)\n"
            "                       aftermath          Aftermath (one file, and PATH.names)\n"
            "                       vms                VMS/SSR's counter lines (one file)\n"
            "                       folded             stacks for flame graphs (one file)\n"
            "  -o, --output PATH    where to write; - is standard output\n" SELECTION_HELP
            "  --outliers           only the typical workers and the outliers; each option\n"
            "                       below implies it\n" OUTLIER_HELP,
        .run = run_export)
