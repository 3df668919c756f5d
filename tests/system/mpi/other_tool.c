/* A profiling tool of the usual kind. Its handles are words, so that it fits any MPI. */
#include <stdio.h>

typedef int send_function(const void *data, int count, long type, int peer, int tag, long comm);

send_function MPI_Send;
__attribute__((weak)) send_function PMPI_Send;

int MPI_Send(const void *data, int count, long type, int peer, int tag, long comm)
{
    fputs("the tool saw a send\n", stdout);
    return PMPI_Send(data, count, type, peer, tag, comm);
}
