#include "export/common/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtrace/include/files.h"

#define HIDDEN_NAME ".corering-export-XXXXXX"

void output_fail(struct output *output, const char *format, ...)
{
    va_list arguments;

    if (output->error)
        return;
    va_start(arguments, format);
    output->error = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void output_warn(const struct output *output, const char *message)
{
    if (output->on_warning && output_is_sound(output))
        output->on_warning(output->context, message);
}

void output_progress(const struct output *output, double fraction)
{
    if (output->on_progress)
        output->on_progress(output->context, fraction);
}

bool output_cannot_write(struct output *output, const char *path)
{
    output_fail(output, "cannot write %s: %s", path, g_strerror(errno));
    return false;
}

static bool is_empty_folder(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

    return folder && !g_dir_read_name(folder);
}

/* By identity, so that no link or bind mount hides it. `folder` is absolute and resolved. */
static bool lies_within(const char *folder, const char *outer)
{
    g_autofree char *path = g_strdup(folder);
    struct stat wanted, found;

    if (stat(outer, &wanted) != 0)
        return false;
    for (char *cut = path + strlen(path); cut; cut = strrchr(path, '/')) {
        *cut = '\0';
        if (stat(*path ? path : "/", &found) == 0 && found.st_dev == wanted.st_dev &&
            found.st_ino == wanted.st_ino)
            return true;
    }
    return false;
}

static bool open_stream(struct output *output, const char *path, bool is_stdout)
{
    if (output->layout == OUTPUT_SIBLINGS || output->layout == OUTPUT_FOLDER) {
        output_fail(output, "this format has several files, so it cannot go to %s",
                    is_stdout ? "standard output" : path);
        return false;
    }
    output->stream = is_stdout ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (output->stream < 0)
        return output_cannot_write(output, path);
    if (output->layout == OUTPUT_BINARY && isatty(output->stream))
        output_fail(output, "this format is binary: give a file, not the terminal");
    return !output->error;
}

/* Sets the parent and the base. A link to the one file or folder of a format is followed. */
static bool locate(struct output *output, const char *path)
{
    g_autofree char *whole = output->layout == OUTPUT_SIBLINGS ? NULL : realpath(path, NULL);
    g_autofree char *trimmed = g_strdup(whole ? whole : path);

    if (whole && g_file_test(whole, G_FILE_TEST_IS_DIR)) {
        output->parent = g_strdup(whole);
        return true;
    }
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/'; length--)
        trimmed[length - 1] = '\0';

    g_autofree char *parent = g_path_get_dirname(trimmed);
    output->base = g_path_get_basename(trimmed);
    output->parent = realpath(parent, NULL);
    return output->parent || output_cannot_write(output, path);
}

static bool may_replace(struct output *output, const char *path)
{
    struct stat found;

    if (lstat(path, &found) != 0)
        return errno == ENOENT || output_cannot_write(output, path);
    if (output->layout == OUTPUT_FOLDER)
        output_fail(output, "%s exists, and this format needs a new or empty folder", path);
    else if (!S_ISREG(found.st_mode))
        output_fail(output, "%s exists and is not a plain file", path);
    else if (g_str_has_suffix(path, ".crt"))
        output_fail(output, "%s is named like a file of a trace, so it is not replaced", path);
    else if (access(path, W_OK) != 0)
        output_cannot_write(output, path);
    return !output->error;
}

static bool check_place(struct output *output, const char *path, const char *main_file,
                        const char *trace)
{
    if (lies_within(output->parent, trace)) {
        output_fail(output, "%s is in the trace itself: give a path outside it", path);
        return false;
    }
    if (!output->base) {
        if (!is_empty_folder(output->parent))
            output_fail(output, "%s is not empty, and this format needs a new or empty folder",
                        path);
        return !output->error;
    }

    g_autofree char *target = g_strconcat(output->parent, "/", output->base,
                                          output->layout == OUTPUT_SIBLINGS ? main_file : "", NULL);
    return may_replace(output, target);
}

static bool stage(struct output *output, const char *path)
{
    g_autofree char *staging = g_build_filename(output->parent, HIDDEN_NAME, NULL);

    if (!mkdtemp(staging))
        return output_cannot_write(output, path);
    output->staging = g_steal_pointer(&staging);
    if (output->layout != OUTPUT_FOLDER || !output->base) {
        output->content = g_strdup(output->staging);
        return true;
    }
    output->content = g_build_filename(output->staging, output->base, NULL);
    return mkdir(output->content, 0777) == 0 || output_cannot_write(output, path);
}

bool output_open(struct output *output, const char *path, enum output_layout layout,
                 const char *main_file, const char *trace)
{
    bool is_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    struct stat found = {.st_mode = S_IFREG};

    output->layout = layout;
    output->shown = g_strdup(is_stdout ? "standard output" : path);
    if (is_stdout ||
        (stat(path, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode)))
        return open_stream(output, path, is_stdout);

    bool names_folder = S_ISDIR(found.st_mode) || g_str_has_suffix(path, "/");
    if (layout != OUTPUT_FOLDER && names_folder) {
        g_autofree char *example = g_build_filename(path, "run", NULL);

        output_fail(output, "%s is a folder: give a file name, such as %s%s", path, example,
                    main_file);
        return false;
    }

    g_autofree char *stem = g_strdup(path);
    if (layout == OUTPUT_SIBLINGS) {
        if (g_str_has_suffix(stem, main_file))
            stem[strlen(stem) - strlen(main_file)] = '\0';
        if (!*stem || g_str_has_suffix(stem, "/")) {
            output_fail(output, "%s has no name before its extension", path);
            return false;
        }
    }
    if (layout == OUTPUT_SIBLINGS || layout == OUTPUT_FOLDER) {
        g_free(output->shown);
        output->shown = layout == OUTPUT_SIBLINGS ? g_strconcat(stem, main_file, NULL)
                                                  : g_build_filename(stem, main_file, NULL);
    }
    return locate(output, stem) && check_place(output, path, main_file, trace) &&
           stage(output, path);
}

int output_create(struct output *output, const char *name)
{
    int file;

    if (output->staging) {
        g_autofree char *path = g_strconcat(
            output->content, "/", output->layout == OUTPUT_FOLDER ? "" : output->base, name, NULL);

        file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } else {
        file = dup(output->stream);
    }
    if (file < 0)
        output_cannot_write(output, output->shown);
    return file;
}

int output_create_scratch(struct output *output)
{
    const char *folder = output->staging ? output->staging : g_get_tmp_dir();
    g_autofree char *path = g_build_filename(folder, HIDDEN_NAME, NULL);
    int file = mkostemp(path, O_CLOEXEC);

    if (file < 0)
        output_fail(output, "cannot make a temporary file in %s: %s", folder, g_strerror(errno));
    else
        unlink(path);
    return file;
}

static bool move_into_place(struct output *output, const char *name)
{
    g_autofree char *from = g_build_filename(output->staging, name, NULL);
    g_autofree char *to = g_build_filename(output->parent, name, NULL);
    struct stat replaced;

    /* What the user had made private stays private. */
    if (stat(to, &replaced) == 0 && S_ISREG(replaced.st_mode))
        chmod(from, replaced.st_mode & 0777);
    return rename(from, to) == 0 || output_cannot_write(output, to);
}

bool output_commit(struct output *output)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    if (!output->staging)
        return true;

    g_autoptr(GDir) folder = g_dir_open(output->staging, 0, NULL);
    if (!folder)
        return output_cannot_write(output, output->shown);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *target = g_build_filename(output->parent, name, NULL);

        if (!may_replace(output, target))
            return false;
        g_ptr_array_add(names, g_strdup(name));
    }
    for (guint i = 0; i < names->len; i++) {
        if (!move_into_place(output, names->pdata[i]))
            return false;
    }
    return true;
}

void output_close(struct output *output)
{
    if (output->staging)
        files_remove_tree(output->staging);
    if (output->stream >= 0)
        close(output->stream);
    g_free(output->shown);
    g_free(output->parent);
    g_free(output->base);
    g_free(output->staging);
    g_free(output->content);
    g_free(output->error);
}
