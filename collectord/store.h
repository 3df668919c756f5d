/* This host's stream on disk: its lock, its files, their retention, and the page cache. */
#ifndef COLLECTORD_STORE_H
#define COLLECTORD_STORE_H

#include "libtrace/folder.h"

struct store {
    char folder[PATH_MAX];
    int lock_fd;
    int fd;
    uint32_t file;
    uint64_t end;     /* Where the next chunk goes. */
    uint64_t flushed; /* Write-back has been started up to here. */
    int previous_fd;  /* Until its pages have been dropped. */
};

void store_stream_folder(const char *directory, char folder[PATH_MAX]);

/* These say why when they fail. */
bool store_lock(struct store *store, const char *directory);

/* Opens a file or creates it, and waits until a killed collector's writes to it have ended. */
bool store_open_file(struct store *store, uint32_t number);
bool store_cut(struct store *store, uint64_t end);

/* No write may be in flight. */
bool store_rotate(struct store *store);

/* Deletes the oldest files until the finished ones take at most `room`. */
void store_retain(struct store *store, uint64_t room);

/* Everything before `offset` has been written: starts syncing it, and drops older pages. */
void store_written(struct store *store, uint64_t offset);

/* Frees the little disk space kept for a last word. */
void store_spend_reserve(struct store *store);

/* Syncs and unlocks. Returns false if the data may not have reached the disk. */
bool store_close(struct store *store);

#endif
