/* A pin is an open file, and a link to its descriptor in a folder that mirrors the trace's. */
#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "libtrace/format/folder.h"
#include "libtrace/include/cut.h"
#include "libtrace/include/files.h"

enum { SPARE_DESCRIPTORS = 64, CLOCK_SLACK_S = 2 };

struct pins {
    char *directory, *folder;
    GArray *descriptors;
    rlim_t most_descriptors;
    time_t since;
};

/* Once descriptors run out, a file is only linked to. If it then goes, the cut reports that. */
static void pin_file(struct pins *pins, const char *path, const char *link)
{
    if (g_file_test(link, G_FILE_TEST_IS_SYMLINK))
        return;
    const bool has_room = pins->descriptors->len + SPARE_DESCRIPTORS < pins->most_descriptors;
    const int fd = has_room ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (fd < 0 && has_room && errno == ENOENT)
        return;
    g_autofree char *target = fd < 0 ? g_strdup(path) : g_strdup_printf("/proc/self/fd/%d", fd);
    if (symlink(target, link) == 0 && fd >= 0)
        g_array_append_val(pins->descriptors, fd);
    else if (fd >= 0)
        close(fd);
}

/* From the newest back, so that what keep_size takes meanwhile leaves no hole. */
static void pin_stream(struct pins *pins, const char *name)
{
    g_autofree char *source = g_build_filename(pins->directory, name, NULL);
    g_autofree char *mirror = g_build_filename(pins->folder, name, NULL);
    struct file_list files = {0};

    if (folder_list_at(AT_FDCWD, source, &files)) {
        g_mkdir(mirror, 0700);
    } else if (errno != ENOTDIR && symlink(source, mirror) != 0) {
        /* With the link, the reader would have said what is wrong with it. */
        files.count = 0;
    }
    for (size_t i = files.count; i-- > 0;) {
        char path[PATH_MAX], link[PATH_MAX];
        struct stat status;

        folder_file_path(source, files.numbers[i], path);
        folder_file_path(mirror, files.numbers[i], link);
        if (i + 1 < files.count && stat(path, &status) == 0 && status.st_mtime < pins->since)
            break;
        pin_file(pins, path, link);
    }
    free(files.numbers);
}

uint64_t pins_renew(struct pins *pins)
{
    g_autoptr(GDir) listing = g_dir_open(pins->directory, 0, NULL);
    uint64_t deleted_bytes = 0;

    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (*name != '.')
            pin_stream(pins, name);
    if (listing)
        pin_stream(pins, ".");
    for (guint i = 0; i < pins->descriptors->len; i++) {
        struct stat status;

        if (fstat(g_array_index(pins->descriptors, int, i), &status) == 0 && status.st_nlink == 0)
            deleted_bytes += status.st_size;
    }
    return deleted_bytes;
}

struct pins *pins_new(const char *directory, const char *scratch, int64_t since_realtime_ns,
                      char error[TRACE_ERROR_SIZE])
{
    char path[PATH_MAX];

    if (!realpath(directory, path)) {
        trace_fail(error, "cannot read the trace folder %s: %s", directory, strerror(errno));
        return NULL;
    }
    char *folder = g_build_filename(scratch, ".corering-pins-XXXXXX", NULL);
    if (g_mkdir_with_parents(scratch, 0777) != 0 || !g_mkdtemp(folder)) {
        trace_fail(error, "cannot make a temporary folder in %s: %s", scratch, strerror(errno));
        g_free(folder);
        return NULL;
    }

    struct pins *pins = g_new(struct pins, 1);
    *pins = (struct pins){g_strdup(path), folder, g_array_new(FALSE, FALSE, sizeof(int)),
                          files_raise_limit(), since_realtime_ns / 1000000000 - CLOCK_SLACK_S};
    pins_renew(pins);
    return pins;
}

const char *pins_folder(const struct pins *pins)
{
    return pins->folder;
}

void pins_free(struct pins *pins)
{
    if (!pins)
        return;
    files_remove_tree(pins->folder);
    for (guint i = 0; i < pins->descriptors->len; i++)
        close(g_array_index(pins->descriptors, int, i));
    g_array_unref(pins->descriptors);
    g_free(pins->directory);
    g_free(pins->folder);
    g_free(pins);
}
