/*
 * MPI libraries differ in their binary interface, so the adapter has two halves. The preloaded one
 * (entry.c, library.c) exports the MPI symbols and knows no MPI type. It loads a backend, which is
 * the rest of this folder, built against one library's mpi.h.
 */
#ifndef MPI_ADAPTER_BACKEND_H
#define MPI_ADAPTER_BACKEND_H

#define EXPORTED __attribute__((visibility("default")))

/* The backend's wrapper of MPI_Send is this prefix and "Send". It has MPI_Send's own signature. */
#define WRAPPER_PREFIX "corering_mpi_"
#define WRAPPER(symbol) corering_mpi_##symbol

/* The traced calls that a thread is in. */
struct mpi_thread {
    void *real; /* The function that the next wrapper must call. */
    /* Inside any call, PMPI_ names are used by MPI, a profiling tool or the backend, and go
     * untraced. MPI_ names are used by the program's callbacks, but also by MPI's code for files.
     */
    int calls;
    int file_calls;
};

extern EXPORTED __thread struct mpi_thread corering_mpi_thread
    __attribute__((tls_model("initial-exec")));

#endif
