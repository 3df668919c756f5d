/* Joins the MPI job that started this process. MPI is loaded only then. */
#ifndef CLI_MPI_CREW_H
#define CLI_MPI_CREW_H

#include "analysis/hosts/crew.h"

/* Returns NULL after saying why. If the process exits before it has left, it says where it ran. */
struct crew *mpi_crew_join(void);
void mpi_crew_leave(struct crew *crew);

#endif
