#include "cli/report_html.h"

#include <signal.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/report_command.h"
#include "export/common/sink.h"
#include "viewer/saved.h"

static atomic_bool never;
static struct output output;

static bool open_output(const char *path, const char *directory)
{
    output = (struct output){.stream = -1, .interrupted = &never};
    return output_open(&output, path, OUTPUT_TEXT, ".html", directory);
}

static bool close_output(void)
{
    const bool is_sound = output_is_sound(&output);

    if (!is_sound)
        command_warn("%s", output.error);
    output_close(&output);
    output = (struct output){.stream = -1};
    return is_sound;
}

/* A pipe stays open, since its reader would take the close for the end. A file's hidden folder does
 * not, so that an interruption leaves nothing behind. */
bool report_html_check(const char *path, const char *directory)
{
    return (open_output(path, directory) && output.stream >= 0) || close_output();
}

bool report_html_write(const char *path, const char *directory, const json_t *report)
{
    char error[TRACE_ERROR_SIZE];

    progress_start("Drawing");
    g_autoptr(GString) page =
        saved_report(directory, report, &report_command.options.replay, error);
    progress_clear();
    if (!page) {
        command_warn("%s", error);
        return false;
    }
    signal(SIGXFSZ, SIG_IGN);
    if (output.stream >= 0 || open_output(path, directory)) {
        struct sink *sink = sink_open(&output, "");

        sink_write(sink, page->str, page->len);
        sink_close(sink);
        if (output_is_sound(&output))
            output_commit(&output);
    }
    return close_output();
}

bool report_html_is_stdout(const char *path)
{
    return g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout");
}
