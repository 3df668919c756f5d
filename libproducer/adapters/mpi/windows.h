/* One-sided transfers. A window keeps its communicator's ranks, so that targets are world ranks. */
#ifndef MPI_ADAPTER_WINDOWS_H
#define MPI_ADAPTER_WINDOWS_H

#include "call.h"

void windows_start(void);
void windows_stop(void);
void window_made(MPI_Win window, MPI_Comm comm);
void access_begin(struct call *call, MPI_Win window, int target, MPI_Count count,
                  MPI_Datatype type);

#endif
