/* The folder of what triggers have kept. Each cut in it has a file that says why it was made. */
#ifndef TRIGGERS_SHELF_H
#define TRIGGERS_SHELF_H

#include <stdbool.h>
#include <stdint.h>

/* A path that is free, such as SHELF/2026-12-29_03-12-05_mark, to g_free(). */
char *shelf_name(const char *shelf, int64_t realtime_ns, const char *kind);

bool shelf_label(const char *cut, const char *why);

/* Deletes the oldest cuts until the rest fit. Whatever has no label is not ours, and stays. */
void shelf_trim(const char *shelf, uint64_t keep_size);

#endif
