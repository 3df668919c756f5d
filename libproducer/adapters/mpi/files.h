/* Reads and writes of files. A span's end says how many bytes really moved. */
#ifndef MPI_ADAPTER_FILES_H
#define MPI_ADAPTER_FILES_H

#include "call.h"

void file_begin(struct call *call, MPI_Count count, MPI_Datatype type);

/* These return the status to give to MPI. The second is for the end of a split collective. */
MPI_Status *file_status(struct call *call, MPI_Status *status);
MPI_Status *file_resume(struct call *call, MPI_Status *status);

void file_end(struct call *call, int error, const MPI_Status *status);
void file_posted(struct call *call, int error, const MPI_Request *handle);

#endif
