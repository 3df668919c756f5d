/* The files of a stream as a reader finds them, and which of them do not belong there. */
#ifndef LIBTRACE_READ_INVENTORY_H
#define LIBTRACE_READ_INVENTORY_H

#include "libtrace/format/folder.h"

struct inventory {
    struct file_list own;    /* Also those that are empty or cannot be read. */
    struct file_list strays; /* Of another trace, or copies under the wrong number. */
    uint32_t oldest, newest; /* Of both lists, or 0. */
    int64_t origin_ns;       /* That of most files, or -1. */
    uint64_t bytes, newest_bytes;
};

/* Reads the first header of each file. False, with errno, if the folder cannot be read. */
bool inventory_take(struct inventory *inventory, int base, const char *folder);
void inventory_free(struct inventory *inventory);

#endif
