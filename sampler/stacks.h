/* Turns a copy of a stack into the id of its named frames. */
#ifndef SAMPLER_STACKS_H
#define SAMPLER_STACKS_H

#include "sampler/objects.h"
#include "sampler/tasks.h"
#include "symbols/unwind.h"

struct stacks {
    struct tasks *tasks;
    struct objects *objects;
    GHashTable *frame_ids, *stack_ids;
    uint32_t generation; /* Of the ids. */
    size_t site_count;
    struct unwind_rule *frame_pointer;
};

void stacks_init(struct stacks *stacks, struct tasks *tasks, struct objects *objects);
void stacks_free(struct stacks *stacks);
void stacks_forget(struct stacks *stacks);

/* `end` says why the walk ended. */
uint32_t stacks_unwind(struct stacks *stacks, struct process *process, struct unwinder *unwinder,
                       enum unwind_result *end);
uint32_t stacks_kernel(struct stacks *stacks);

#endif
