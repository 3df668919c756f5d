/* Finds the MPI library that the program uses, and the backend that fits it. */
#ifndef MPI_ADAPTER_LIBRARY_H
#define MPI_ADAPTER_LIBRARY_H

/* A handle through which `symbol` can be found, or NULL. */
void *library_scope(const char *symbol);

/* The definition that the program would reach without this adapter, or NULL. */
void *library_function(void *scope, const char *symbol);

/* A handle, or NULL if this process is not traced or no backend fits. */
void *library_backend(void *scope);

#endif
