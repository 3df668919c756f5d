/* Goes through the intact chunks of one stream in order, and accounts for what lies between. */
#ifndef LIBTRACE_WALK_H
#define LIBTRACE_WALK_H

#include "libtrace/folder.h"
#include "libtrace/reader.h"

struct walk_place {
    uint32_t file;
    uint64_t offset;
    uint64_t sequence; /* Of the chunk expected there, or UINT64_MAX for any. */
};

struct walk {
    const char *folder;
    struct walk_place place;
    uint32_t newest_file;      /* That is known to exist. */
    bool after_damage;         /* Set here; cleared by the caller. */
    uint64_t unfinished_bytes; /* At `place`, when the last call found no chunk. */
    void (*on_problem)(void *context, enum trace_problem problem, const char *message);
    void *context;
};

/* False if there is no further chunk for now. */
bool walk_next(struct walk *walk, struct chunk *chunk);

/* Moves to the key chunk from which time `ns` of the stream is reached soonest. */
void walk_seek(struct walk *walk, const struct file_list *files, int64_t ns);

void walk_report(struct walk *walk, enum trace_problem problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
