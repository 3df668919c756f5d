/* Makes a cut under a hidden name beside its target, and renames it once it is whole. */
#include "libtrace/include/cut.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "libtrace/cut/copy.h"
#include "libtrace/include/files.h"
#include "libtrace/include/units.h"

struct problems {
    const char *directory;
    const struct cut_options *options;
    bool are_muted;
};

/* The user knows the trace by its own name, and not by that of its pins. */
static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    const struct problems *problems = context;
    const struct cut_options *options = problems->options;
    const char *pinned = options->pins ? pins_folder(options->pins) : "";
    const bool is_pinned = *pinned && g_str_has_prefix(message, pinned);
    g_autofree char *text = g_strconcat(is_pinned ? problems->directory : "",
                                        message + (is_pinned ? strlen(pinned) : 0), NULL);

    if (options->on_problem && !problems->are_muted)
        options->on_problem(options->context, problem, text);
}

static int make_place(const char *folder, const struct stream *source, char error[TRACE_ERROR_SIZE])
{
    g_autofree char *path = g_build_filename(folder, source->folder, NULL);
    const int place = g_mkdir(path, 0777) == 0 || errno == EEXIST
                          ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                          : -1;

    if (place < 0)
        trace_fail(error, "cannot make %s: %s", path, strerror(errno));
    return place;
}

/* A host without anything selected keeps an empty stream, since it has a say in the clocks. */
static bool copy_streams(const struct plan *plan, const char *folder,
                         const struct cut_options *options, struct cut_result *result,
                         char error[TRACE_ERROR_SIZE])
{
    const struct trace_reader *reader = replay_reader(plan->replay);
    struct trace_summary summary;

    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++) {
        const struct stream *source = stream_of(trace_stream_at(reader, i));

        if (!source->surveyed_end.file)
            continue;
        const int place = make_place(folder, source, error);
        if (place < 0 || !copy_stream(plan, source, place, options, result, error))
            return false;
        result->is_too_large = options->most_bytes && result->bytes > options->most_bytes;
        if (result->is_too_large)
            return trace_fail(error, "the cut would be larger than %s",
                              units_size(options->most_bytes).text);
    }

    const struct trace_processes *jobs = &plan->selection->processes;
    const int64_t first_ns = MAX(summary.first_ns, jobs->are_wanted ? jobs->first_ns : 0);
    return result->has_threads ||
           trace_fail(error, "nothing is selected; the %s reaches from %s to %s",
                      jobs->are_wanted ? "job" : "trace", units_moment(first_ns).text,
                      units_moment(summary.end_ns).text);
}

static bool write_into(const char *directory, const char *folder, const struct cut_options *options,
                       struct cut_result *result, char error[TRACE_ERROR_SIZE])
{
    struct problems problems = {directory, options, false};
    struct cut_options own = *options;
    struct plan plan;

    own.on_problem = on_problem;
    own.context = &problems;
    bool is_done = plan_make(&plan, options->pins ? pins_folder(options->pins) : directory,
                             &(struct replay_options){.selection = options->selection,
                                                      .with_cpu = true,
                                                      .without_matching = true,
                                                      .as_recorded = true,
                                                      .cancel = options->cancel,
                                                      .on_problem = on_problem,
                                                      .context = &problems},
                             error);
    /* The copy meets the same damage again. */
    problems.are_muted = true;
    is_done = is_done && (plan_find_edges(&plan) || trace_fail(error, "cancelled"));
    problems.are_muted = false;
    is_done = is_done && copy_streams(&plan, folder, &own, result, error);
    plan_free(&plan);
    return is_done;
}

static bool is_free(const char *target)
{
    g_autoptr(GDir) listing = g_dir_open(target, 0, NULL);

    return listing ? !g_dir_read_name(listing)
                   : !g_file_test(target, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK);
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;

    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool cut_trace(const char *directory, const char *target, const struct cut_options *options,
               struct cut_result *result, char error[TRACE_ERROR_SIZE])
{
    g_autofree char *beside = g_build_filename(target, ".", NULL);
    g_autofree char *own = g_path_get_dirname(beside), *parent = g_path_get_dirname(own);
    g_autofree char *folder = g_build_filename(parent, CUT_UNFINISHED_PREFIX "XXXXXX", NULL);

    *result = (struct cut_result){0};
    if (!is_free(target))
        return trace_fail(error, "%s exists already: choose another name, or delete it", target);
    if (g_mkdir_with_parents(parent, 0777) != 0 || !g_mkdtemp_full(folder, 0777))
        return trace_fail(error, "cannot write in %s: %s", parent, strerror(errno));

    bool is_done =
        !is_same_file(parent, directory) ||
        trace_fail(error, "%s would lie in the trace, and pass for one of its hosts", target);
    is_done = is_done && write_into(directory, folder, options, result, error) &&
              (g_rename(folder, own) == 0 ||
               trace_fail(error, "cannot make %s: %s", target, strerror(errno)));
    if (!is_done)
        files_remove_tree(folder);
    return is_done;
}
