/*
 * MPI libraries differ in their binary interface, so the adapter has two halves. The preloaded one
 * (entry.c, library.c) exports the MPI symbols and knows no MPI type. It loads a backend, which is
 * the rest of this folder, built against one library's mpi.h.
 */
#ifndef MPI_ADAPTER_BACKEND_H
#define MPI_ADAPTER_BACKEND_H

#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* The backend's wrapper of MPI_Send is this prefix and "Send". It has MPI_Send's own signature. */
#define WRAPPER_PREFIX "corering_mpi_"
#define WRAPPER(symbol) corering_mpi_##symbol

/* The traced call that a thread is in. */
struct mpi_thread {
    void *real; /* The function that its wrapper must call. */
    /* Calls from deeper stack frames are made by MPI or the backend, and go untraced. Unlike a
     * flag, this recovers when an error handler throws or jumps. */
    uintptr_t frame;
};

extern EXPORTED __thread struct mpi_thread corering_mpi_thread
    __attribute__((tls_model("initial-exec")));

#endif
