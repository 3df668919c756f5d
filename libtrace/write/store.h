/* A stream on disk: its lock, its files, their retention, and the page cache. */
#ifndef LIBTRACE_WRITE_STORE_H
#define LIBTRACE_WRITE_STORE_H

#include "libtrace/format/folder.h"
#include "libtrace/include/error.h"

struct queue;
struct writer_client;

struct store {
    int place; /* The stream's folder. Every file is reached through it. */
    const struct writer_client *client;
    char *directory;              /* That of struct stream_state. */
    char error[TRACE_ERROR_SIZE]; /* Why the last call that returned false has failed. */
    int lock_fd;
    int fd;
    uint32_t file;
    uint64_t end;       /* Where the next chunk goes. */
    uint64_t flushed;   /* Write-back has been started up to here. */
    uint64_t seen;      /* The file still had its name when it was written up to here. */
    uint64_t kept;      /* Bytes in the finished files, as of store_retain(). */
    int64_t changed_ns; /* The folder's time of change, when last asked. */
    int previous_fd;    /* Until its pages have been dropped. */
    /* While store_rescue() is held up: the chunks from `start` on, as far as they have got. */
    struct store_copy {
        int fd;
        uint64_t start, end;
    } copy;
};

/* Takes over `place`. */
struct store store_at(int place, const struct writer_client *client, char *directory);
bool store_lock(struct store *store);

/* Opens a file or creates it, and waits until a killed writer's writes to it have ended. */
bool store_open_file(struct store *store, uint32_t number);
bool store_cut(struct store *store, uint64_t end);

/* No write may be in flight. */
bool store_rotate(struct store *store);

/* Whether the file being written has been deleted. If not, it is safe up to `written`. */
bool store_is_removed(struct store *store, uint64_t written);
bool store_folder_has_changed(struct store *store); /* Since the last call. */

/* Gives back the room of a deleted file, but for what store_rescue() cannot do without. */
void store_shed(struct store *store);

/*
 * Goes on in a new file, which begins with what the deleted one got since it was last seen, or with
 * all of it if that is at most `whole_up_to` bytes. The file is in a new folder if the old one is
 * gone too. No write may be in flight. *key_offset follows its chunk. Returns 0 or an errno.
 */
int store_rescue(struct store *store, const char *session, uint64_t whole_up_to,
                 uint64_t *key_offset);

/* Deletes the oldest files until the finished ones take at most `room`. */
bool store_retain(struct store *store, uint64_t room);

/* Everything before `offset` has been written: starts syncing it, and drops older pages. */
void store_written(struct store *store, struct queue *queue, uint64_t offset);

/* Frees the little disk space kept for a last word. */
bool store_spend_spare(struct store *store);

/* Returns false if the data may not have reached the disk. */
bool store_sync(struct store *store);
void store_close(struct store *store);

#endif
