#include "triggers/shelf.h"

#include <glib/gstdio.h>

#include "libtrace/include/compare.h"
#include "libtrace/include/cut.h"
#include "libtrace/include/files.h"

#define LABEL "why.txt"
#define NAME_PATTERN "^\\d{4}(-\\d\\d){2}_\\d\\d(-\\d\\d){2}_"

enum { ABANDONED_S = 3600 };

struct entry {
    char *path;
    struct timespec made;
    uint64_t bytes;
};

char *shelf_name(const char *shelf, int64_t realtime_ns, const char *kind)
{
    const time_t seconds = realtime_ns / 1000000000;
    char when[64];
    struct tm local;

    strftime(when, sizeof when, "%Y-%m-%d_%H-%M-%S", localtime_r(&seconds, &local));

    char *path = g_strdup_printf("%s/%s_%s", shelf, when, kind);
    for (unsigned number = 2; g_file_test(path, G_FILE_TEST_EXISTS); number++) {
        g_free(path);
        path = g_strdup_printf("%s/%s_%s.%u", shelf, when, kind, number);
    }
    return path;
}

bool shelf_label(const char *cut, const char *why)
{
    g_autofree char *path = g_build_filename(cut, LABEL, NULL);

    return g_file_set_contents(path, why, -1, NULL);
}

static uint64_t size_of(const char *path)
{
    struct stat status;
    uint64_t bytes = 0;

    if (lstat(path, &status) != 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return (uint64_t)status.st_size;
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);

        bytes += size_of(inner);
    }
    return bytes;
}

static int compare_ages(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return COMPARE(a->made.tv_sec, b->made.tv_sec)
               ?: COMPARE(a->made.tv_nsec, b->made.tv_nsec) ?: strcmp(a->path, b->path);
}

void shelf_trim(const char *shelf, uint64_t keep_size)
{
    g_autoptr(GDir) listing = g_dir_open(shelf, 0, NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    uint64_t total = 0;

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(shelf, name, NULL);
        g_autofree char *label = g_build_filename(path, LABEL, NULL);
        struct stat status;

        if (g_str_has_prefix(name, CUT_UNFINISHED_PREFIX) && lstat(path, &status) == 0 &&
            time(NULL) - status.st_mtime > ABANDONED_S)
            files_remove_tree(path);
        if (!g_regex_match_simple(NAME_PATTERN, name, G_REGEX_RAW, 0) || stat(label, &status) != 0)
            continue;
        const struct entry entry = {g_strdup(path), status.st_mtim, size_of(path)};
        g_array_append_val(entries, entry);
        total += entry.bytes;
    }
    g_array_sort(entries, compare_ages);
    for (guint i = 0; i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);

        if (total > keep_size) {
            files_remove_tree(entry->path);
            total -= entry->bytes;
        }
        g_free(entry->path);
    }
}
