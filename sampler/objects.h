/* The object files that the processes have loaded, each opened once. */
#ifndef SAMPLER_OBJECTS_H
#define SAMPLER_OBJECTS_H

#include "sampler/ranges.h"
#include "symbols/code.h"

struct object {
    struct range_owner owner;
    struct objects *objects;
    char *key, *path;
    struct code *code;
    GHashTable *sites; /* What chains.c remembers for each offset; NULL at first. */
    bool was_reported;
    GList unused; /* Its link in the queue of that name, while `data` is set. */
};

struct objects {
    GHashTable *by_key;
    GQueue unused; /* No process has these now, but the next one may. */
};

/* Executable memory, as the kernel describes it. */
struct mapping {
    uint64_t start, size, file_position;
    uint64_t inode; /* Only if there is no build id. */
    const uint8_t *build_id;
    uint8_t build_id_size;
    const char *path;
};

void objects_init(struct objects *objects);
void objects_free(struct objects *objects);

/* Enters what a process mapped at `time` in its ranges. Code that no file holds has no owner. */
void objects_map(struct objects *objects, GArray *ranges, int pid, uint64_t time,
                 const struct mapping *mapping);

/* Enters all that the process has now. */
void objects_map_all(struct objects *objects, GArray *ranges, int pid);

#endif
