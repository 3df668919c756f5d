/*
 * The folder of a stream. It is held by a descriptor, since its path may come to mean
 * another folder or none. Functions that return a descriptor return -1 for none.
 */
#ifndef LIBTRACE_WRITE_PLACE_H
#define LIBTRACE_WRITE_PLACE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "libtrace/include/error.h"

/* A stream is named after its host. A suffix, such as ".samples", tells those of one host apart. */
#define PLACE_MAX_SUFFIX 32

/* Opens DIRECTORY/HOST, and makes it if need be. */
int place_make(const char *directory, const char *suffix, char error[TRACE_ERROR_SIZE]);

/* Makes DIRECTORY.recovered-SESSION/HOST, which is new, or else the like in the nearest folder that
 * allows it. The hosts of one job choose the same name. */
int place_make_substitute(const char *directory, const char *suffix, const char *session);

/* Sets `directory` to what readers must be given now. False, and no change, if that is unknown. */
bool place_directory(int place, const char *suffix, char directory[PATH_MAX]);

/* ---- Finding a stream without a suffix again ---- */

/* Opens the stream of this host in a trace folder, or the folder itself if it is a stream. */
int place_open(const char *directory);

/* Opens the folder with this inode, which was that of `directory` and may have been renamed. */
int place_open_renamed(const char *directory, uint64_t inode);

/* The id of the segment that the stream was last written from, or 0 if it is empty. */
uint64_t place_segment_id(int place);

uint64_t place_inode(int place);
bool place_is_in(int place, const char *directory);

#endif
