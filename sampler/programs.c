#include "sampler/programs.h"

#include <errno.h>
#include <stdio.h>

#include "sampler/proc.h"

/* The time of its start tells a process from a later one with its pid, and sorts parents first. */
static uint64_t identity_of(int pid, uint64_t start_ticks)
{
    return start_ticks << SHM_PID_BITS | (uint64_t)pid;
}

int programs_add_asked(struct programs *programs, const struct shm_request *request,
                       enum sampler_target target, char error[SAMPLER_ERROR_SIZE])
{
    const int pid = SHM_ONCE(request->pid);

    /* The number would mean some other process here. */
    if (SHM_ONCE(request->pid_namespace) != programs->pid_namespace) {
        snprintf(error, SAMPLER_ERROR_SIZE,
                 "cannot watch process %d: it is in another pid namespace than the job's sampler",
                 pid);
        return -ESRCH;
    }
    if (target == SAMPLER_TREE && sampler_has(programs->sampler, pid))
        return 0;
    const int status = sampler_add(programs->sampler, pid, target, error);
    programs_remember(programs);
    return status;
}

static void add_unasked(struct programs *programs, int pid, enum sampler_target target)
{
    char error[SAMPLER_ERROR_SIZE];
    struct proc_thread seen;

    if (!sampler_has(programs->sampler, pid) &&
        sampler_add(programs->sampler, pid, target, error) != 0 &&
        proc_read_thread(pid, pid, &seen) && !seen.is_exiting)
        programs->on_refusal(error);
}

bool programs_add_attached(struct programs *programs)
{
    const struct shm_segment *segment = programs->segment;
    const uint32_t used = atomic_load(&segment->header->processes_used);
    bool has_found = false;

    for (uint32_t slot = 1; slot < MIN(used, segment->process_capacity); slot++) {
        const struct shm_process *process = &segment->processes[slot];
        /* [process] Pairs with the producer's change of the slot to SHM_LIVE. */
        const uint64_t state = atomic_load(&process->state);

        if (SHM_STATE_OF(state) != SHM_LIVE || programs->tried_ids[slot] == process->id)
            continue;
        programs->tried_ids[slot] = process->id;
        /* Without the lock it has ended, and its pid may be another's. */
        if (!shm_is_locked_by_others(programs->segment_fd, SHM_LOCK_PROCESS + slot))
            continue;
        has_found = true;
        if (process->pid_namespace == programs->pid_namespace)
            add_unasked(programs, SHM_ID_OF(state), SAMPLER_RUNNING);
        else
            programs->on_refusal("cannot watch a program that is in another pid namespace");
    }
    return has_found;
}

static int compare_identities(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void list_process(void *identities, const struct sink_process *process)
{
    const uint64_t identity = identity_of(process->pid, process->start_ticks);

    g_array_append_val(identities, identity);
}

/* If there are too many, the oldest are kept, since most others descend from them. */
void programs_remember(struct programs *programs)
{
    _Atomic uint64_t *known = programs->segment->header->sampler.known;
    g_autoptr(GArray) identities = g_array_new(false, false, sizeof(uint64_t));

    sampler_list(programs->sampler, list_process, identities);
    g_array_sort(identities, compare_identities);
    for (unsigned i = 0; i < SHM_SAMPLER_KNOWN && (i < identities->len || known[i]); i++)
        known[i] = i < identities->len ? g_array_index(identities, uint64_t, i) : 0;
}

void programs_take_up(struct programs *programs)
{
    for (unsigned i = 0; i < SHM_SAMPLER_KNOWN; i++) {
        const uint64_t identity = programs->segment->header->sampler.known[i];
        const int pid = (int)(identity % (1u << SHM_PID_BITS));
        struct proc_thread seen;

        if (pid && proc_read_thread(pid, pid, &seen) &&
            identity_of(pid, seen.start_ticks) == identity)
            add_unasked(programs, pid, SAMPLER_TREE);
    }
}
