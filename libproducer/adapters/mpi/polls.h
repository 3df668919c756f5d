/* Folds this thread's empty polls into one interval for each name. */
#ifndef MPI_ADAPTER_POLLS_H
#define MPI_ADAPTER_POLLS_H

#include <corering.h>
#include <stdbool.h>

bool polls_running(cr_name name);

/* Counts a poll that has just returned. `began` matters only for the first of a run. */
void polls_add(cr_name name, cr_time began);

/* Records the runs so far. */
void polls_flush(void);

#endif
