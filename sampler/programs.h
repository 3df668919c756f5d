/* Which programs are sampled: those asked for, those that attach, and those of a killed sampler. */
#ifndef SAMPLER_PROGRAMS_H
#define SAMPLER_PROGRAMS_H

#include "sampler/sampler.h"
#include "shm-layout/segment.h"

struct programs {
    struct sampler *sampler;
    struct shm_segment *segment;
    int segment_fd;
    void (*on_refusal)(const char *text);  /* For a program that nobody waits to hear about. */
    uint64_t pid_namespace;                /* Ours. */
    uint64_t tried_ids[SHM_MAX_PROCESSES]; /* Of the last process in each slot. */
};

/* Returns 0 or a negative errno, with a sentence in `error`. */
int programs_add_asked(struct programs *programs, const struct shm_request *request,
                       enum sampler_target target, char error[SAMPLER_ERROR_SIZE]);

/* Returns whether there was a new one. */
bool programs_add_attached(struct programs *programs);

/* Notes the living ones in the segment, from where the next sampler takes them up. */
void programs_remember(struct programs *programs);
void programs_take_up(struct programs *programs);

#endif
