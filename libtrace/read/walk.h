/* Goes through the intact chunks of one stream in order, and accounts for what lies between. */
#ifndef LIBTRACE_READ_WALK_H
#define LIBTRACE_READ_WALK_H

#include "libtrace/include/reader.h"
#include "libtrace/read/inventory.h"

struct walk_place {
    uint32_t file;
    uint64_t offset;
    uint64_t sequence; /* Of the chunk expected there, or UINT64_MAX for any. */
};

struct walk {
    int base; /* The trace's folder, in which `folder` lies. */
    const char *folder;
    const char *shown_folder; /* As the user named it. */
    struct inventory inventory;
    struct walk_place place;
    uint32_t refused_file; /* The last that was reported as a whole. */
    uint32_t polls;
    bool after_damage;         /* Set here; cleared by the caller. */
    bool overtaken;            /* Likewise: the oldest files were deleted before their turn. */
    bool lacks_file;           /* The one at `place` is not there, nor a later one. */
    bool is_gone;              /* The folder was deleted, or holds another trace now. */
    uint64_t unfinished_bytes; /* At `place`, when the last call found no chunk. */
    void (*on_problem)(void *context, enum trace_problem problem, const char *message);
    void *context;
};

/* False if there is no further chunk for now. */
bool walk_next(struct walk *walk, struct chunk *chunk);

/* Moves to the key chunk from which time `ns` of the stream is reached soonest. */
void walk_seek(struct walk *walk, int64_t ns);

void walk_report(struct walk *walk, enum trace_problem problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
