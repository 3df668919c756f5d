#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/interruption.h"
#include "cli/shared_options.h"
#include "libtrace/include/cut.h"
#include "libtrace/include/newest.h"
#include "libtrace/include/text.h"

static struct {
    struct selection selection;
    const char *output;
    bool selects;
} given;

/* Sets `*pins` if keep_size may delete files while they are read. */
static bool pin_if_live(const char *directory, struct pins **pins, char error[TRACE_ERROR_SIZE])
{
    struct trace_summary summary;

    if (!newest_summary(directory, &summary, error))
        return false;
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

    const atomic_bool *interrupted = interruption_catch();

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
                                                   .cancel = interrupted,
                                                   .on_problem = command_on_problem,
                                                   .context = &damaged},
                             &result, error);
    pins_free(pins);
    if (*interrupted)
        return interruption_status();
    if (!is_done)
        return command_fail("%s", error);
    sum_up(&result);
    return damaged ? EXIT_FAILED : EXIT_DONE;
}

static const struct option_row cut_options[] = {
    {"output", 'o', "NEW", .is_required = true, .text = &given.output,
     .help = "the folder of the new trace"},
    {.include = selection_options, .target = &given.selection, .flag = &given.selects},
    {.include = to_option, .target = &given.selection, .flag = &given.selects},
    {0},
};

COMMAND(
    "cut", run, .summary = "Write a part of a trace as a trace of its own",
    .details = "The new trace holds only what is selected, and keeps its times. DIR may be live.\n",
    .operands = ONE_TRACE, .options = cut_options)
