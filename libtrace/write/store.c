#include "libtrace/write/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtrace/write/place.h"
#include "libtrace/write/queue.h"
#include "libtrace/write/writer.h"

#define LOCK ".lock"
#define RESCUED ".rescued"
#define FOR_WRITING (O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW)

enum {
    SPARE_SIZE = 64 << 10,
    FLUSH_STEP = 2 << 20,
    LOCK_NAP_US = 5000,
    STREAM_LOCK_TRIES = 100,
    FILE_LOCK_TRIES = 6000,
};

/* A file system without locks is taken on trust. */
static bool try_lock(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && errno != EINTR);
}

struct store store_at(int place, const struct writer_client *client, char *directory)
{
    return (struct store){.place = place,
                          .client = client,
                          .directory = directory,
                          .lock_fd = -1,
                          .fd = -1,
                          .previous_fd = -1,
                          .copy.fd = -1};
}

bool store_lock(struct store *store)
{
    for (int tries = 0; tries < STREAM_LOCK_TRIES; tries++) {
        int fd = openat(store->place, LOCK, FOR_WRITING, 0666);

        if (fd < 0)
            return trace_fail(store->error, "cannot write in %s: %s", store->directory,
                              strerror(errno));
        if (try_lock(fd) && !file_is_removed(fd)) {
            store->lock_fd = fd;
            posix_fallocate(fd, 0, SPARE_SIZE);
            return true;
        }
        close(fd);
        usleep(LOCK_NAP_US);
    }
    return trace_fail(store->error, "another %s is writing to %s", store->client->program,
                      store->directory);
}

static void unlock(struct store *store)
{
    if (store->lock_fd >= 0) {
        /* Or the name may be another writer's by now. */
        if (!file_is_removed(store->lock_fd))
            unlinkat(store->place, LOCK, 0);
        close(store->lock_fd);
    }
    if (store->place >= 0)
        close(store->place);
    store->place = store->lock_fd = -1;
}

static bool open_file(struct store *store, uint32_t number, int flags)
{
    char name[PATH_MAX];

    folder_file_path(".", number, name);
    int fd = openat(store->place, name, FOR_WRITING | flags, 0666);
    if (fd < 0)
        return trace_fail(store->error, "cannot open file %u in %s: %s", number, store->directory,
                          strerror(errno));
    /* io_uring keeps a file, and so this lock, until its last write has ended. */
    for (int tries = 0; !try_lock(fd); tries++) {
        if (tries == FILE_LOCK_TRIES) {
            close(fd);
            return trace_fail(store->error, "an earlier %s's writes to %s have not ended",
                              store->client->program, store->directory);
        }
        usleep(LOCK_NAP_US);
    }
    store->fd = fd;
    store->file = number;
    store->end = store->flushed = store->seen = 0;
    return true;
}

bool store_open_file(struct store *store, uint32_t number)
{
    return open_file(store, number, 0);
}

bool store_cut(struct store *store, uint64_t end)
{
    store->end = store->flushed = store->seen = end;
    if (ftruncate(store->fd, (off_t)end) != 0)
        return trace_fail(store->error, "cannot cut the unfinished end off %s: %s",
                          store->directory, strerror(errno));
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

bool store_is_removed(struct store *store, uint64_t written)
{
    if (file_is_removed(store->fd))
        return true;
    store->seen = written;
    return false;
}

bool store_folder_has_changed(struct store *store)
{
    const int64_t before = store->changed_ns;
    struct stat status;

    if (fstat(store->place, &status) == 0)
        store->changed_ns = status.st_mtim.tv_sec * 1000000000ll + status.st_mtim.tv_nsec;
    return store->changed_ns != before;
}

static void punch(int fd, uint64_t end)
{
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)end);
}

/* The old file shrinks as the new one grows, since the disk may have no room for both. */
static int move_chunks(const struct chunk_file *from, struct store_copy *copy)
{
    struct chunk chunk = {0};
    struct queue queue;
    int error = 0;

    queue_init(&queue, false);
    while (!error && chunk_file_read(from, copy->start + copy->end, &chunk) == CHUNK_INTACT) {
        chunk.header.offset -= copy->start;
        chunk.header.key_offset -= copy->start;
        chunk.stored.size -= sizeof chunk.header.checksum;
        chunk_seal(&chunk.stored, &chunk.header);

        struct write write = {.data = chunk.stored, .fd = copy->fd, .offset = copy->end};
        queue_start(&queue, &write);
        error = write.error;
        if (!error) {
            copy->end += chunk.stored.size;
            punch(from->fd, copy->start + copy->end);
        }
    }
    bytes_free(&chunk.stored);
    return error;
}

/* Reading what has come since the file was last seen starts here. */
static uint64_t key_before_unseen(const struct store *store)
{
    struct chunk_header header;

    return chunk_file_find_before(&(struct chunk_file){store->fd, store->end}, store->seen + 1,
                                  &header)
               ? header.key_offset
               : 0;
}

void store_shed(struct store *store)
{
    drop_previous_file(store);
    punch(store->fd, key_before_unseen(store));
}

/* Without our lock, the folder is on its way out, or may be another writer's by now. */
static int leave_removed_folder(struct store *store, const char *session)
{
    if (!file_is_removed(store->lock_fd))
        return 0;
    int place = store->client->find_place ? store->client->find_place(store->client->context) : -1;
    if (place < 0)
        place = place_make_substitute(store->directory, store->client->suffix, session);
    if (place < 0)
        return errno;
    struct store fresh = store_at(place, store->client, store->directory);
    if (!store_lock(&fresh)) {
        unlock(&fresh);
        return EIO;
    }
    unlock(store);
    store->place = fresh.place;
    store->lock_fd = fresh.lock_fd;
    store->kept = 0;
    place_directory(place, store->client->suffix, store->directory);
    return 0;
}

static int begin_copy(struct store *store, const char *session, uint64_t whole_up_to)
{
    const struct chunk_file old = {store->fd, store->end};
    struct store_copy *copy = &store->copy;
    struct chunk_header first;

    if (old.size <= whole_up_to && chunk_file_find_after(&old, 0, &first) && first.offset == 0)
        copy->start = 0;
    else
        copy->start = store->seen == old.size ? old.size : key_before_unseen(store);
    copy->end = 0;
    drop_previous_file(store);
    punch(old.fd, copy->start);
    int error = leave_removed_folder(store, session);
    if (error)
        return error;
    copy->fd = openat(store->place, RESCUED, FOR_WRITING | O_TRUNC, 0666);
    if (copy->fd < 0)
        return errno;
    try_lock(copy->fd);
    return 0;
}

int store_rescue(struct store *store, const char *session, uint64_t whole_up_to,
                 uint64_t *key_offset)
{
    struct store_copy *copy = &store->copy;
    char name[PATH_MAX];
    int error = copy->fd < 0 ? begin_copy(store, session, whole_up_to) : 0;

    if (error || (error = move_chunks(&(struct chunk_file){store->fd, store->end}, copy)))
        return error;
    /* To a follower, the same number means the same offsets. */
    const uint32_t number = store->file + (copy->start != 0);
    folder_file_path(".", number, name);
    /* A copy that has been deleted in its turn will be found out like any other file. */
    if (renameat(store->place, RESCUED, store->place, name) != 0 && !file_is_removed(copy->fd))
        return errno;
    close(store->fd);
    store->fd = copy->fd;
    store->file = number;
    store->end = copy->end;
    store->flushed = store->seen = 0;
    *key_offset = copy->end ? *key_offset - copy->start : 0;
    copy->fd = -1;
    return 0;
}

bool store_retain(struct store *store, uint64_t room)
{
    struct file_list files = {0};
    size_t oldest_kept;
    bool fine = true;

    store->kept = 0;
    folder_list_at(store->place, ".", &files);
    for (oldest_kept = files.count; oldest_kept > 0; oldest_kept--) {
        uint32_t number = files.numbers[oldest_kept - 1];
        uint64_t size = number < store->file ? folder_file_size_at(store->place, ".", number) : 0;

        if (store->kept + size > room)
            break;
        store->kept += size;
    }
    /* Oldest first, so that being killed here leaves no hole. */
    for (size_t i = 0; fine && i < oldest_kept; i++) {
        char name[PATH_MAX];

        /* Its room comes free only once it is closed. */
        if (files.numbers[i] == store->file - 1)
            drop_previous_file(store);
        folder_file_path(".", files.numbers[i], name);
        if (unlinkat(store->place, name, 0) != 0 && errno != ENOENT)
            fine = trace_fail(store->error, "cannot delete file %u in %s: %s", files.numbers[i],
                              store->directory, strerror(errno));
    }
    free(files.numbers);
    return fine;
}

void store_written(struct store *store, struct queue *queue, uint64_t offset)
{
    if (offset < store->flushed + FLUSH_STEP)
        return;
    drop_previous_file(store);
    queue_write_back(queue, store->fd, store->flushed, offset);
    store->flushed = offset;
}

bool store_spend_spare(struct store *store)
{
    return ftruncate(store->lock_fd, 0) == 0 ||
           trace_fail(store->error, "cannot free the spare room in %s: %s", store->directory,
                      strerror(errno));
}

bool store_sync(struct store *store)
{
    return store->fd < 0 || fdatasync(store->fd) == 0 || errno == EINVAL ||
           trace_fail(store->error, "cannot sync the trace in %s: %s", store->directory,
                      strerror(errno));
}

void store_close(struct store *store)
{
    drop_previous_file(store);
    if (store->fd >= 0)
        close(store->fd);
    if (store->copy.fd >= 0)
        close(store->copy.fd);
    unlock(store);
}
