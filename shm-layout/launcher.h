/* What the launcher of a parallel job has told this process. `corering run` asks too, so that the
 * sampler gives a command the job that libcorering finds inside it. */
#ifndef SHM_LAYOUT_LAUNCHER_H
#define SHM_LAYOUT_LAUNCHER_H

#include <stdint.h>

/* -1 if there is none. The second is for another process's environment. */
int launcher_rank(void);
int launcher_rank_in(const char *(*value_of)(const char *variable, void *context), void *context);

/* The same in all ranks of one MPI_COMM_WORLD, on every host. 0 if there is none. */
uint32_t launcher_job(void);

#endif
