/* Measures each host's clock against that of rank 0. Both calls are collective over the world. */
#ifndef MPI_ADAPTER_CLOCKS_H
#define MPI_ADAPTER_CLOCKS_H

void clocks_start(void);

/* Does nothing unless clocks_start() found several hosts. */
void clocks_stop(void);

#endif
