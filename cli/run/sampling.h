/* Has the job's sampler watch a process. */
#ifndef CLI_RUN_SAMPLING_H
#define CLI_RUN_SAMPLING_H

#include "cli/run/lease.h"

bool sampling_is_installed(void);

/* Why stacks cannot be sampled on this host, or in one of these processes. NULL if they can; else
 * to g_free(). The list ends with NULL. */
char *sampling_obstacle(char *const *pids);

enum sampling_outcome { SAMPLING_WITH_STACKS, SAMPLING_WITHOUT_STACKS, SAMPLING_FAILED };

/* Has the sampler start, so that sampling_add() need not wait so long for it. */
void sampling_prepare(struct lease *lease, enum shm_command command);

/* `command` is SHM_SAMPLE_AT_EXEC or SHM_SAMPLE_TREE, and `job` may be 0. For all but the first
 * outcome, `why` gets the reason, to g_free(). */
enum sampling_outcome sampling_add(struct lease *lease, enum shm_command command, pid_t pid,
                                   uint32_t job, bool needs_stacks, char **why);

/* Whether any process that it watches was alive at its last look. */
bool sampling_has_programs(const struct lease *lease);

/* Makes it look now. */
void sampling_catch_up(struct lease *lease);

#endif
