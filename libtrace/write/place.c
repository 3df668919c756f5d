#include "libtrace/write/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtrace/format/folder.h"

#define AS_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define SUBSTITUTE ".recovered-"

enum { MAX_SUBSTITUTES = 1000, MAX_STEM = 100 };

static void stream_name(const char *suffix, char name[NAME_MAX + 1])
{
    folder_host_name(name);
    strncat(name, suffix, PLACE_MAX_SUFFIX);
}

static void stream_path(const char *directory, const char *suffix, char path[PATH_MAX])
{
    char name[NAME_MAX + 1];

    stream_name(suffix, name);
    snprintf(path, PATH_MAX, "%.*s/%.126s", PATH_MAX - 128, directory, name);
}

/* Leaves the parent in `path`, and returns the last name. */
static char *split(char *path)
{
    char *slash = strrchr(path, '/');

    if (!slash)
        return NULL;
    *slash = '\0';
    return slash + 1;
}

int place_make(const char *directory, const char *suffix, char error[TRACE_ERROR_SIZE])
{
    char path[PATH_MAX];

    stream_path(directory, suffix, path);
    for (char *slash = path; slash;) {
        slash = strchr(slash + 1, '/');
        if (slash)
            *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST && access(path, F_OK) != 0) {
            trace_fail(error, "cannot create %s: %s", path, strerror(errno));
            return -1;
        }
        if (slash)
            *slash = '/';
    }
    int place = open(path, AS_FOLDER);
    if (place < 0)
        trace_fail(error, "cannot write in %s: %s", path, strerror(errno));
    return place;
}

/* Fails with EEXIST if the name is taken: by an earlier stream of this host, or by a stranger. */
static int make_new_stream(int parent, const char *name, const char *stream)
{
    bool is_new = mkdirat(parent, name, 0777) == 0;
    struct stat status;

    if (!is_new && errno != EEXIST)
        return -1;
    int trace = openat(parent, name, AS_FOLDER | O_NOFOLLOW), place = -1, error = EEXIST;
    if (trace >= 0 && (is_new || (fstat(trace, &status) == 0 && status.st_uid == geteuid()))) {
        if (mkdirat(trace, stream, 0777) == 0)
            place = openat(trace, stream, AS_FOLDER | O_NOFOLLOW);
        error = errno;
    }
    if (trace >= 0)
        close(trace);
    errno = error;
    return place;
}

static int make_substitute_in(const char *folder, const char *stem, const char *session,
                              const char *stream)
{
    const char *earlier = strstr(stem, SUBSTITUTE);
    const int length = (int)strnlen(stem, earlier ? (size_t)(earlier - stem) : MAX_STEM);
    int parent = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), place = -1;

    if (parent < 0)
        return -1;
    for (int number = 1; number <= MAX_SUBSTITUTES; number++) {
        char name[NAME_MAX + 1], suffix[16] = "";

        if (number > 1)
            snprintf(suffix, sizeof suffix, "-%d", number);
        snprintf(name, sizeof name, "%.*s" SUBSTITUTE "%.100s%s", length, stem, session, suffix);
        if ((place = make_new_stream(parent, name, stream)) >= 0 || errno != EEXIST)
            break;
    }
    close(parent);
    return place;
}

int place_make_substitute(const char *directory, const char *suffix, const char *session)
{
    char path[PATH_MAX], stream[NAME_MAX + 1];
    const char *stem;
    int place = -1;

    stream_name(suffix, stream);
    snprintf(path, sizeof path, "%s", directory);
    while ((stem = split(path)) && !*stem)
        continue;
    for (bool more = stem; more && *path && place < 0; more = split(path))
        place = make_substitute_in(path, stem, session, stream);
    return place >= 0 ? place
                      : make_substitute_in(getenv("TMPDIR") ?: "/var/tmp", stem ?: "trace", session,
                                           stream);
}

int place_open(const char *directory)
{
    char path[PATH_MAX];

    stream_path(directory, "", path);
    int place = open(path, AS_FOLDER);
    return place >= 0 ? place : open(directory, AS_FOLDER);
}

static int open_with_inode(const char *directory, uint64_t inode)
{
    int place = place_open(directory);

    if (place < 0 || place_inode(place) == inode)
        return place;
    close(place);
    return -1;
}

static int search_folder(const char *folder, uint64_t inode)
{
    DIR *entries = opendir(folder);
    int place = -1;

    if (!entries)
        return -1;
    for (const struct dirent *entry; place < 0 && (entry = readdir(entries));) {
        char path[PATH_MAX];

        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            snprintf(path, sizeof path, "%s/%s", folder, entry->d_name) < PATH_MAX)
            place = open_with_inode(path, inode);
    }
    closedir(entries);
    return place;
}

int place_open_renamed(const char *directory, uint64_t inode)
{
    char parent[PATH_MAX];
    int place = open_with_inode(directory, inode);

    snprintf(parent, sizeof parent, "%s", directory);
    if (place < 0)
        place = search_folder(directory, inode);
    if (place < 0 && split(parent))
        place = search_folder(*parent ? parent : "/", inode);
    return place;
}

uint64_t place_segment_id(int place)
{
    struct file_list files = {0};
    struct chunk chunk = {0};
    bool found =
        folder_list_at(place, ".", &files) && folder_read_last_at(place, ".", &files, &chunk);

    free(files.numbers);
    bytes_free(&chunk.stored);
    return found ? chunk.header.segment_id : 0;
}

uint64_t place_inode(int place)
{
    struct stat status;

    return fstat(place, &status) == 0 ? status.st_ino : 0;
}

static bool is_at(int place, const char *path)
{
    struct stat held, named;

    return fstat(place, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

bool place_is_in(int place, const char *directory)
{
    char path[PATH_MAX];

    stream_path(directory, "", path);
    return is_at(place, path);
}

bool place_directory(int place, const char *suffix, char directory[PATH_MAX])
{
    char path[PATH_MAX], name[NAME_MAX + 1];

    if (!folder_path_of(place, path))
        return false;
    char *slash = strrchr(path, '/');
    stream_name(suffix, name);
    if (strcmp(slash + 1, name) == 0)
        slash[slash == path] = '\0';
    strcpy(directory, path);
    return true;
}
