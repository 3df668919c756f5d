/* The processes and threads that are alive, and what the sink has been told about them. */
#ifndef SAMPLER_TASKS_H
#define SAMPLER_TASKS_H

#include "sampler/jit.h"
#include "sampler/proc.h"

struct process {
    struct sink_process facts;
    char name[PROC_NAME_SIZE], *command;
    unsigned thread_count;
    GArray *ranges;  /* Its executable memory; see objects.h. */
    bool needs_maps; /* It may have mapped something unseen. */
    struct jit jit;
    uint64_t first_child_ticks; /* For polling: children that started earlier are not followed. */
};

struct thread {
    struct sink_thread facts;
    struct process *process;
    char name[PROC_NAME_SIZE];
    enum sink_state state;
    int cpu;
    uint64_t start_ticks;
    struct sink_totals totals;
    bool may_have_changed; /* Its totals, or its being alive. */
    uint64_t gone_at;      /* When /proc was first found without it, or 0. */

    /* The rest belongs to records.c. */
    uint64_t counted_until, timer_id;
    uint64_t stack_end; /* As given to rings_trim_stacks(); UINT64_MAX once that has failed. */
    bool wants_deep, is_deep;
    uint64_t event_ids[]; /* For each CPU, the event whose records count; or 0. */
};

struct tasks {
    const struct sink *sink;
    bool tells_states;
    int cpu_count;
    uint64_t now; /* The time of every fact that is told. */
    GHashTable *processes, *threads;
    bool hides_totals; /* During a pause. */
};

void tasks_init(struct tasks *tasks, const struct sink *sink, bool tells_states, int cpu_count);
void tasks_free(struct tasks *tasks); /* Detaches from the threads that remain. */

static inline struct process *tasks_process(const struct tasks *tasks, int pid)
{
    return g_hash_table_lookup(tasks->processes, GINT_TO_POINTER(pid));
}

static inline struct thread *tasks_thread(const struct tasks *tasks, int tid)
{
    return g_hash_table_lookup(tasks->threads, GINT_TO_POINTER(tid));
}

/* A list that stays valid while its threads are ended. The caller frees it. */
GList *tasks_threads(const struct tasks *tasks);

/* Adds the thread, and its process if need be. `creator` is NULL unless it is being born. */
struct thread *tasks_start(struct tasks *tasks, int pid, int tid, const struct thread *creator);
void tasks_end(struct tasks *tasks, struct thread *thread);
void tasks_exec(struct tasks *tasks, struct thread *thread, const char *name);
void tasks_rename(struct tasks *tasks, struct thread *thread, const char *name);
void tasks_set_state(struct tasks *tasks, struct thread *thread, enum sink_state state, int cpu);

/* Tells the thread's totals if they have changed. Returns false if it has ended. */
bool tasks_read_totals(struct tasks *tasks, struct thread *thread, struct proc_thread *seen);

void tasks_notice(struct tasks *tasks, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
