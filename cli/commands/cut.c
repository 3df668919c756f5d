#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/shared_options.h"
#include "libtrace/include/cut.h"
#include "libtrace/include/text.h"

static struct {
    struct selection selection;
    const char *output;
    bool selects;
} given;

static atomic_bool cancelled;
static volatile sig_atomic_t caught;

static void on_signal(int number)
{
    caught = number;
    cancelled = true;
}

/* So that no half of a cut is left. A second signal ends the command at once. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_signal,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (signal(numbers[i], SIG_IGN) != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN);
}

/* Sets `*pins` if keep_size may delete files while they are read. */
static bool pin_if_live(const char *directory, struct pins **pins, char error[TRACE_ERROR_SIZE])
{
    struct trace_reader *reader = trace_open(directory, NULL, error);
    struct trace_summary summary;

    if (!reader)
        return false;
    trace_summarize(reader, &summary);
    trace_close(reader);
    return summary.complete || (*pins = pins_new(directory, g_get_tmp_dir(), 0, error));
}

static void sum_up(const struct cut_result *result)
{
    g_autofree char *name = text_for_terminal(given.output);

    printf("%s: %s", name, units_count(result->events, "event").text);
    if (result->samples)
        printf(", %s", units_count(result->samples, "sample").text);
    printf(", %s\n", units_size(result->bytes).text);
}

static int run(char **operands)
{
    const char *directory = operands[0];
    char error[TRACE_ERROR_SIZE];
    struct cut_result result;
    struct pins *pins = NULL;
    bool damaged = false;

    if (!given.output || !*given.output)
        return command_misuse("say with -o where the new trace goes");
    catch_signals();

    if (!pin_if_live(directory, &pins, error))
        return command_fail("%s", error);
    if (!resolve_selection(&given.selection, directory)) {
        pins_free(pins);
        return EXIT_FAILED;
    }
    if (pins)
        pins_renew(pins);

    bool is_done = cut_trace(directory, given.output,
                             &(struct cut_options){.selection = &given.selection,
                                                   .pins = pins,
                                                   .keep_free = {SPACE_BYTES, 0},
                                                   .cancel = &cancelled,
                                                   .on_problem = command_on_problem,
                                                   .context = &damaged},
                             &result, error);
    pins_free(pins);
    if (caught)
        return EXIT_BY_SIGNAL(caught);
    if (!is_done)
        return command_fail("%s", error);
    sum_up(&result);
    return damaged ? EXIT_FAILED : EXIT_DONE;
}

static const struct option_row cut_options[] = {
    {"output", 'o', "NEW", .text = &given.output, .help = "the folder of the new trace"},
    {.include = selection_options, .target = &given.selection, .flag = &given.selects},
    {.include = to_option, .target = &given.selection, .flag = &given.selects},
    {0},
};

COMMAND(
    "cut", run, .summary = "Write a part of a trace as a trace of its own",
    .details = "The new trace holds only what is selected, and keeps its times. DIR may be live.\n",
    .operands = ONE_TRACE, .options = cut_options)
