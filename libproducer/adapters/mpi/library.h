/* Finds the MPI library that the program uses, and the backend that fits it. */
#ifndef MPI_ADAPTER_LIBRARY_H
#define MPI_ADAPTER_LIBRARY_H

/* The definition that the program would reach without this adapter, or NULL. */
void *library_function(const char *symbol);

/* NULL if this process is not traced, or the backend has no such wrapper. */
void *library_wrapper(const char *symbol);

#endif
