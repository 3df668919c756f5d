/* What the launcher of a parallel job has told this process. */
#ifndef LIBPRODUCER_LAUNCHER_H
#define LIBPRODUCER_LAUNCHER_H

#include <stdint.h>

/* -1 if there is none. */
int launcher_rank(void);

/* The same in all ranks of one MPI_COMM_WORLD, on every host. 0 if there is none. */
uint32_t launcher_job(void);

#endif
