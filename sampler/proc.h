/* What /proc says about a process. Any of it can be gone at any moment. */
#ifndef SAMPLER_PROC_H
#define SAMPLER_PROC_H

#include <glib.h>

#include "sampler/sink.h"

enum { PROC_NAME_SIZE = 16 };

struct proc_thread {
    char name[PROC_NAME_SIZE], state;
    bool is_exiting;
    int parent;
    uint64_t start_ticks;
    struct sink_totals totals; /* Without what proc_read_schedule() adds. */
};

bool proc_read_thread(int pid, int tid, struct proc_thread *thread);
bool proc_read_schedule(int pid, int tid, struct sink_totals *totals);
uint64_t proc_ticks_to_ns(uint64_t ticks);

/* The last number in a line of the thread's status, such as "NSpid". -1 if there is none. */
int64_t proc_status(int pid, int tid, const char *key);

/* 0 if the process is gone, or not ours to look at. */
uint64_t proc_pid_namespace(int pid);

/* NULL while the process has none: during exec, and at its end. The caller frees it. */
char *proc_command(int pid);

/* Leaves `rank` alone if the environment cannot be read. */
void proc_read_rank(int pid, int *rank);

/* Arrays of int, which the caller frees. */
GArray *proc_threads(int pid);
GArray *proc_children(int pid, int tid);

#endif
