/* Gives names to the code that programs have entered by its address. See shm-layout/code.h. */
#ifndef COLLECTORD_SEGMENT_NAMING_H
#define COLLECTORD_SEGMENT_NAMING_H

#include "collectord/segment/namer.h"
#include "libtrace/format/origin.h"
#include "shm-layout/code.h"

struct naming {
    const struct shm_segment *segment;
    void (*notice)(void *context, const char *text);
    void *context;
    struct namer namer;
    bool cannot_start;
    bool was_asked; /* Since naming_tend(). A short program comes and goes between two calls. */
    uint64_t busy_ns;
    uint32_t scanned; /* The ids below are settled, unfinished or waiting. */
    uint32_t unfinished_count, first_waiting, waiting_end;
    uint32_t asked;         /* Of the first that are waiting. */
    uint32_t silent_slices; /* Since the last answer. */
    uint16_t unfinished[SHM_MAX_NAMES], waiting[SHM_MAX_NAMES];
    uint8_t object_faults[SHM_MAX_NAMES];
    struct name_owners *owners;
};

void naming_init(struct naming *naming, const struct shm_segment *segment,
                 void (*notice)(void *context, const char *text), void *context);

/* Also starts afresh, for a table that has been emptied. */
void naming_free(struct naming *naming);

/* Returns true once all that was entered before the call has its name. Otherwise it has waited for
 * a tenth of a second. An object that gives no answer in ten seconds is given up. */
bool naming_catch_up(struct naming *naming);

/* Lets go of the objects' files after a minute without programs or questions. */
void naming_tend(struct naming *naming, bool has_programs, uint64_t now_ns);

/* The origin's file name points into `object`. */
struct origin naming_origin(const struct shm_segment *segment, uint32_t id,
                            const struct shm_name *name, struct shm_object *object);

#endif
