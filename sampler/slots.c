#include "sampler/slots.h"

#include "shm-layout/namespaces.h"

void slots_init(struct slots *slots)
{
    *slots = (struct slots){.processes = g_ptr_array_new_with_free_func(g_free),
                            .threads = g_ptr_array_new_with_free_func(g_free),
                            .free_processes = g_array_new(false, false, sizeof(uint16_t)),
                            .free_threads = g_array_new(false, false, sizeof(uint16_t)),
                            .by_pid = g_hash_table_new(NULL, NULL),
                            .own_identity = (uint64_t)g_random_int() << 24,
                            .own_namespace = shm_pid_namespace()};
    slots->next_identity = slots->own_identity + 1;
    g_ptr_array_add(slots->processes, NULL);
    g_ptr_array_add(slots->threads, NULL);
}

void slots_clear(struct slots *slots)
{
    g_ptr_array_unref(slots->processes);
    g_ptr_array_unref(slots->threads);
    g_array_unref(slots->free_processes);
    g_array_unref(slots->free_threads);
    g_hash_table_unref(slots->by_pid);
}

/* Returns 0 if there is none. */
static uint16_t take_id(GPtrArray *all, GArray *free_ids, size_t size)
{
    if (free_ids->len) {
        const uint16_t id = g_array_index(free_ids, uint16_t, free_ids->len - 1);

        g_array_set_size(free_ids, free_ids->len - 1);
        return id;
    }
    if (all->len == FORMAT_MAX_IDS)
        return 0;
    g_ptr_array_add(all, g_malloc(size));
    return all->len - 1;
}

static void let_go(struct slots *slots, struct process_slot *process)
{
    if (--process->users == 0)
        g_array_append_val(slots->free_processes, process->id);
}

struct process_slot *slots_find_process(const struct slots *slots, int pid)
{
    return g_hash_table_lookup(slots->by_pid, GINT_TO_POINTER(pid));
}

static void forget_pid(struct slots *slots, int pid)
{
    struct process_slot *process = slots_find_process(slots, pid);

    if (process) {
        g_hash_table_remove(slots->by_pid, GINT_TO_POINTER(pid));
        let_go(slots, process);
    }
}

/* A new rank starts a launch of its own, which readers tell from its parents. */
static uint32_t take_job(struct slots *slots, const struct sink_process *process)
{
    const struct process_slot *origin =
        slots_find_process(slots, process->pid) ?: slots_find_process(slots, process->parent);

    if (process->pid == slots->expected_pid) {
        slots->expected_pid = 0;
        return slots->expected_job;
    }
    return origin && origin->description.definition.process.rank == process->rank
               ? origin->description.job
               : 0;
}

struct process_slot *slots_add_process(struct slots *slots, const struct sink_process *process)
{
    const uint32_t job = take_job(slots, process);

    forget_pid(slots, process->pid);
    const uint16_t id =
        take_id(slots->processes, slots->free_processes, sizeof(struct process_slot));
    if (!id)
        return NULL;

    struct process_slot *slot = slots->processes->pdata[id];
    *slot = (struct process_slot){
        .id = id,
        .users = 1,
        .pid = process->pid,
        .description = {
            .definition = {DEFINES_PROCESS, id, slot->name,
                           .process = {slots->next_identity++, process->own_pid ?: process->pid,
                                       process->parent, process->rank}},
            .job = job,
            .pid_namespace =
                process->pid_namespace == slots->own_namespace ? 0 : process->pid_namespace}};
    /* Not its command line: arguments can hold secrets. */
    g_strlcpy(slot->name, process->name, sizeof slot->name);
    g_hash_table_insert(slots->by_pid, GINT_TO_POINTER(process->pid), slot);
    return slot;
}

struct thread_slot *slots_add_thread(struct slots *slots, struct sink_thread *thread)
{
    struct process_slot *process = slots_find_process(slots, thread->pid);
    const uint16_t id =
        process ? take_id(slots->threads, slots->free_threads, sizeof(struct thread_slot)) : 0;

    if (!id)
        return NULL;
    struct thread_slot *slot = slots->threads->pdata[id];
    *slot = (struct thread_slot){.id = id,
                                 .process = process,
                                 .source = thread,
                                 .link.data = slot,
                                 .identity = slots->next_identity++,
                                 .tid = thread->own_tid ?: thread->tid};
    strcpy(slot->name, process->name);
    g_queue_push_tail_link(&process->threads, &slot->link);
    process->users++;
    return slot;
}

GPtrArray *slots_living_threads(const struct slots *slots)
{
    GPtrArray *threads = g_ptr_array_new();

    for (guint id = 1; id < slots->processes->len; id++) {
        const struct process_slot *process = slots->processes->pdata[id];

        for (const GList *link = process->threads.head; link; link = link->next)
            g_ptr_array_add(threads, link->data);
    }
    return threads;
}

void slots_end_thread(struct slots *slots, struct thread_slot *thread)
{
    struct process_slot *process = thread->process;

    g_queue_unlink(&process->threads, &thread->link);
    if (g_queue_is_empty(&process->threads) && slots_find_process(slots, process->pid) == process)
        forget_pid(slots, process->pid);
}

void slots_free_thread(struct slots *slots, struct thread_slot *thread)
{
    let_go(slots, thread->process);
    g_array_append_val(slots->free_threads, thread->id);
}

void slots_describe(const struct slots *slots, struct description *description)
{
    struct definition *definition = &description->definition;
    const uint32_t id = definition->id;

    if (definition->type == DEFINES_PROCESS && id) {
        *description = ((const struct process_slot *)slots->processes->pdata[id])->description;
    } else if (definition->type == DEFINES_PROCESS) {
        *definition = (struct definition){DEFINES_PROCESS, 0, "sampler",
                                          .process = {.identity = slots->own_identity, .rank = -1}};
    } else if (id) {
        const struct thread_slot *thread = slots->threads->pdata[id];

        *definition =
            (struct definition){DEFINES_THREAD, id, thread->name,
                                .thread = {thread->identity, thread->process->id, thread->tid, -1}};
    } else {
        *definition =
            (struct definition){DEFINES_THREAD, 0, "sampler",
                                .thread = {.identity = slots->own_identity, .worker = -1}};
    }
}
