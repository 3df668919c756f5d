/* The store of suspended tracks: the part of stacks.h that knows nothing of events. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/format/stacks.h"
#include "libtrace/include/compare.h"

static int compare_parked(const void *a, const void *b)
{
    const struct parked_track *left = a, *right = b;

    return COMPARE(left->process, right->process) ?: COMPARE(left->track, right->track);
}

struct parked_track *stacks_unpark(struct stacks *stacks, uint32_t process, uint64_t track)
{
    const struct parked_track key = {.process = process, .track = track};
    struct parked_track **found = tfind(&key, &stacks->parked, compare_parked);
    struct parked_track *parked = found ? *found : NULL;

    if (parked) {
        tdelete(&key, &stacks->parked, compare_parked);
        stacks->parked_count--;
        stacks->frame_count -= parked->count;
    }
    return parked;
}

bool stacks_park(struct stacks *stacks, uint32_t process, uint64_t track,
                 const struct frame *frames, uint32_t count)
{
    if (stacks->parked_count == STACKS_MAX_PARKED ||
        stacks->frame_count + count > STACKS_MAX_FRAMES)
        return false;
    struct parked_track *parked = must_allocate(sizeof *parked + count * sizeof *frames);
    *parked = (struct parked_track){process, count, track};
    memcpy(parked->frames, frames, count * sizeof *frames);

    struct parked_track **entered = tsearch(parked, &stacks->parked, compare_parked);
    if (!entered)
        out_of_memory();
    if (*entered != parked) {
        free(parked);
        return false;
    }
    stacks->parked_count++;
    stacks->frame_count += count;
    return true;
}

struct visitor {
    void (*visit)(void *context, struct parked_track *parked);
    void *context;
};

static void visit_node(const void *node, VISIT which, void *closure)
{
    const struct visitor *visitor = closure;

    if (which == postorder || which == leaf)
        visitor->visit(visitor->context, *(struct parked_track *const *)node);
}

void stacks_each_parked(const struct stacks *stacks,
                        void (*visit)(void *context, struct parked_track *parked), void *context)
{
    twalk_r(stacks->parked, visit_node, &(struct visitor){visit, context});
}

void stacks_drop_parked(struct stacks *stacks)
{
    tdestroy(stacks->parked, free);
    stacks->parked = NULL;
}
