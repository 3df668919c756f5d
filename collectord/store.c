#include "collectord/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectord/say.h"

enum {
    RESERVE_SIZE = 64 << 10,
    FLUSH_STEP = 2 << 20,
    LOCK_NAP_US = 5000,
    STREAM_LOCK_TRIES = 100,
    FILE_LOCK_TRIES = 6000,
};

void store_stream_folder(const char *directory, char folder[PATH_MAX])
{
    char host[HOST_NAME_MAX + 1];

    folder_host_name(host);
    snprintf(folder, PATH_MAX, "%.*s/%s", PATH_MAX - 128, directory, host);
}

static bool make_folders(char *path)
{
    for (char *slash = path; slash;) {
        slash = strchr(slash + 1, '/');
        if (slash)
            *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST && access(path, F_OK) != 0)
            return say("cannot create %s: %s", path, strerror(errno));
        if (slash)
            *slash = '/';
    }
    return true;
}

/* A file system without locks is taken on trust. */
static bool try_lock(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && errno != EINTR);
}

static void lock_path(const struct store *store, char path[PATH_MAX + 8])
{
    snprintf(path, PATH_MAX + 8, "%s/.lock", store->folder);
}

bool store_lock(struct store *store, const char *directory)
{
    char path[PATH_MAX + 8];
    struct stat status;

    *store = (struct store){.lock_fd = -1, .fd = -1, .previous_fd = -1};
    store_stream_folder(directory, store->folder);
    if (!make_folders(store->folder))
        return false;
    lock_path(store, path);
    for (int tries = 0; tries < STREAM_LOCK_TRIES; tries++) {
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);

        if (fd < 0)
            return say("cannot write in %s: %s", store->folder, strerror(errno));
        if (try_lock(fd) && fstat(fd, &status) == 0 && status.st_nlink) {
            store->lock_fd = fd;
            posix_fallocate(fd, 0, RESERVE_SIZE);
            return true;
        }
        close(fd);
        usleep(LOCK_NAP_US);
    }
    return say("another collectord is writing to %s", store->folder);
}

static bool open_file(struct store *store, uint32_t number, int flags)
{
    char path[PATH_MAX];

    folder_file_path(store->folder, number, path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, 0666);
    if (fd < 0)
        return say("cannot open %s: %s", path, strerror(errno));
    /* io_uring keeps a file, and so this lock, until its last write has ended. */
    for (int tries = 0; !try_lock(fd); tries++) {
        if (tries == FILE_LOCK_TRIES) {
            close(fd);
            return say("an earlier collectord's writes to %s have not ended", path);
        }
        usleep(LOCK_NAP_US);
    }
    store->fd = fd;
    store->file = number;
    store->end = store->flushed = 0;
    return true;
}

bool store_open_file(struct store *store, uint32_t number)
{
    return open_file(store, number, 0);
}

bool store_cut(struct store *store, uint64_t end)
{
    store->end = store->flushed = end;
    if (ftruncate(store->fd, (off_t)end) != 0)
        return say("cannot cut the unfinished end off %s: %s", store->folder, strerror(errno));
    return true;
}

/* Its write-back began a file or a step ago, so this seldom waits. */
static void drop_previous_file(struct store *store)
{
    if (store->previous_fd < 0)
        return;
    sync_file_range(store->previous_fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE);
    posix_fadvise(store->previous_fd, 0, 0, POSIX_FADV_DONTNEED);
    close(store->previous_fd);
    store->previous_fd = -1;
}

bool store_rotate(struct store *store)
{
    int finished = store->fd;

    if (!open_file(store, store->file + 1, O_EXCL))
        return false;
    drop_previous_file(store);
    sync_file_range(finished, 0, 0, SYNC_FILE_RANGE_WRITE);
    store->previous_fd = finished;
    return true;
}

void store_retain(struct store *store, uint64_t room)
{
    struct file_list files = {0};
    uint64_t total = 0;
    size_t oldest_kept;

    folder_list(store->folder, &files);
    for (oldest_kept = files.count; oldest_kept > 0; oldest_kept--) {
        uint32_t number = files.numbers[oldest_kept - 1];

        if (number < store->file && (total += folder_file_size(store->folder, number)) > room)
            break;
    }
    /* Oldest first, so that being killed here leaves no hole. */
    for (size_t i = 0; i < oldest_kept; i++) {
        char path[PATH_MAX];

        folder_file_path(store->folder, files.numbers[i], path);
        if (unlink(path) != 0 && errno != ENOENT) {
            say("cannot delete %s: %s", path, strerror(errno));
            break;
        }
    }
    free(files.numbers);
}

void store_written(struct store *store, uint64_t offset)
{
    if (offset < store->flushed + FLUSH_STEP)
        return;
    drop_previous_file(store);
    /* Pages that are still being written are passed over, and go next time. */
    if (store->flushed)
        posix_fadvise(store->fd, 0, (off_t)store->flushed, POSIX_FADV_DONTNEED);
    sync_file_range(store->fd, (off_t)store->flushed, (off_t)(offset - store->flushed),
                    SYNC_FILE_RANGE_WRITE);
    store->flushed = offset;
}

void store_spend_reserve(struct store *store)
{
    if (ftruncate(store->lock_fd, 0) != 0)
        say("cannot free the reserve in %s: %s", store->folder, strerror(errno));
}

bool store_close(struct store *store)
{
    char path[PATH_MAX + 8];
    bool synced = true;

    drop_previous_file(store);
    if (store->fd >= 0) {
        if (fdatasync(store->fd) != 0 && errno != EINVAL)
            synced = say("cannot sync the trace in %s: %s", store->folder, strerror(errno));
        close(store->fd);
    }
    if (store->lock_fd >= 0) {
        lock_path(store, path);
        unlink(path);
        close(store->lock_fd);
    }
    store->fd = store->lock_fd = -1;
    return synced;
}
