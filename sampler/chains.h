/* Turns a copy of a stack into the id of its named frames. */
#ifndef SAMPLER_CHAINS_H
#define SAMPLER_CHAINS_H

#include "sampler/objects.h"
#include "sampler/tasks.h"
#include "symbols/unwind.h"

struct chains {
    struct tasks *tasks;
    struct objects *objects;
    GHashTable *frame_ids, *stack_ids;
    uint32_t generation; /* Of the ids. */
    size_t site_count;
    struct unwind_rule *frame_pointer;
};

void chains_init(struct chains *chains, struct tasks *tasks, struct objects *objects);
void chains_free(struct chains *chains);
void chains_forget(struct chains *chains);

/* `end` says why the walk ended. */
uint32_t chains_unwind(struct chains *chains, struct process *process, struct unwinder *unwinder,
                       enum unwind_result *end);
uint32_t chains_kernel(struct chains *chains);

#endif
