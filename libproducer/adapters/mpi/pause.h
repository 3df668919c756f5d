/* Sleeps that grow, for waiting on other ranks without taking the core they may need. */
#ifndef MPI_ADAPTER_PAUSE_H
#define MPI_ADAPTER_PAUSE_H

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct pause {
    long next_ns;
    long longest_ns; /* Below a second. */
};

static inline void pause_longer(struct pause *pause)
{
    /* Out of sight of the pthread adapter, which records sleeps. */
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = pause->next_ns}, NULL);
    pause->next_ns += pause->next_ns / 4;
    if (pause->next_ns > pause->longest_ns)
        pause->next_ns = pause->longest_ns;
}

#endif
