/* What the adapter does at MPI_Init and MPI_Finalize. */
#ifndef MPI_ADAPTER_WORLD_H
#define MPI_ADAPTER_WORLD_H

/* Called with the result of MPI_Init. It arranges for the rest. */
void world_start(int error);

/* Called just before MPI_Finalize. */
void world_finalizing(void);

#endif
