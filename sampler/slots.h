/* Gives the sampler's processes and threads their ids in the stream, and describes them there. */
#ifndef SAMPLER_SLOTS_H
#define SAMPLER_SLOTS_H

#include <glib.h>

#include "libtrace/write/writer.h"
#include "sampler/sink.h"

struct process_slot {
    uint16_t id;
    uint32_t users; /* Its threads that have a slot, and `by_pid`. */
    GQueue threads; /* Those that are alive. */
    int pid;        /* As the sampler sees it. */
    bool awaits_exec;
    struct description description;
    char name[16];
};

struct thread_slot {
    uint16_t id;
    struct process_slot *process;
    struct sink_thread *source;
    GList link;
    uint64_t identity;
    int tid;
    char name[16];
    enum sink_state state, written_state;
    bool has_baseline;
    struct sink_totals totals; /* As far as they have been written. */
};

struct slots {
    GPtrArray *processes, *threads;        /* By id. 0 is the sampler itself. */
    GArray *free_processes, *free_threads; /* Ids. */
    GHashTable *by_pid;
    int expected_pid; /* The next process with it belongs to `expected_job`. */
    uint32_t expected_job;
    uint64_t next_identity, own_identity, own_namespace;
};

void slots_init(struct slots *slots);
void slots_clear(struct slots *slots);

/* These two return NULL when all ids are taken. A new process takes the place of one with its pid.
 */
struct process_slot *slots_add_process(struct slots *slots, const struct sink_process *process);
struct thread_slot *slots_add_thread(struct slots *slots, struct sink_thread *thread);
struct process_slot *slots_find_process(const struct slots *slots, int pid);
GPtrArray *slots_living_threads(const struct slots *slots); /* The caller frees the array. */

/* A thread ends at once, but keeps its id until its last event has been written. */
void slots_end_thread(struct slots *slots, struct thread_slot *thread);
void slots_free_thread(struct slots *slots, struct thread_slot *thread);

void slots_describe(const struct slots *slots, struct description *description);

#endif
