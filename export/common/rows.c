#include "export/common/rows.h"

#include <inttypes.h>

#include "libtrace/include/compare.h"

static void free_row(void *pointer)
{
    struct row *row = pointer;

    g_free(row->stack);
    g_free(row);
}

void rows_init(struct rows *rows, struct pool *pool, size_t own_size)
{
    *rows = (struct rows){
        .all = POOL_POINTERS(pool, free_row),
        .groups = POOL_POINTERS(pool, g_free),
        .arranged = POOL_POINTERS(pool, NULL),
        .by_thread = POOL_POINTERS(pool, NULL),
        .by_process = POOL_POINTERS(pool, NULL),
        .own_size = own_size,
    };
}

static struct row_group *group_of(struct rows *rows, const struct cr_trace_process *process)
{
    void **slot = pointer_at(rows->by_process, process->index);

    if (!*slot) {
        struct row_group group = {.process = process, .index = rows->groups->len};

        *slot = g_memdup2(&group, sizeof(group));
        g_ptr_array_add(rows->groups, *slot);
    }
    return *slot;
}

struct row *rows_add(struct rows *rows, enum row_kind kind, const struct cr_trace_process *process,
                     const struct cr_trace_thread *thread)
{
    struct row *row = g_malloc0(sizeof(*row) + rows->own_size);

    row->kind = kind;
    row->group = group_of(rows, process);
    row->thread = thread;
    row->index = rows->all->len;
    row->capacity = 2;
    row->stack = g_new0(struct frame, row->capacity);
    row->cpu = -1;
    g_ptr_array_add(rows->all, row);
    if (kind == ROW_THREAD)
        *pointer_at(rows->by_thread, thread->index) = row;
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    const struct cr_trace_process *p = a->group->process, *q = b->group->process;

    if (p->shown_job != q->shown_job)
        return COMPARE(p->shown_job - 1, q->shown_job - 1);
    /* As unsigned numbers, a rank or worker of -1 comes last. */
    if (p->rank != q->rank)
        return COMPARE((uint32_t)p->rank, (uint32_t)q->rank);
    if (p != q)
        return (p->pid == 0) != (q->pid == 0) ? COMPARE(q->pid, p->pid)
                                              : COMPARE(a->group->index, b->group->index);
    if (a->kind == b->kind && row_is_gpu(a) != row_is_gpu(b))
        return COMPARE(row_is_gpu(a), row_is_gpu(b));
    if (row_is_gpu(a) && row_is_gpu(b))
        return COMPARE(a->track, b->track);
    if (a->kind != ROW_THREAD || b->kind != ROW_THREAD)
        return COMPARE(a->kind, b->kind);
    if (a->thread->worker != b->thread->worker)
        return COMPARE((uint32_t)a->thread->worker, (uint32_t)b->thread->worker);
    return COMPARE(a->thread->tid != p->pid, b->thread->tid != p->pid);
}

void rows_arrange(struct rows *rows)
{
    uint32_t groups = 0;

    g_ptr_array_extend(rows->arranged, rows->all, NULL, NULL);
    g_ptr_array_sort(rows->arranged, compare_rows);
    for (guint i = 0; i < rows->arranged->len; i++) {
        struct row *row = rows->arranged->pdata[i];

        if (row->group->row_count == 0)
            row->group->position = groups++;
        row->position = i;
        row->group_position = row->group->row_count++;
    }
}

static void append_thread(GString *name, const struct cr_trace_thread *thread)
{
    g_string_append(name, thread->name[0] ? thread->name : "thread");
    if (thread->worker >= 0)
        g_string_append_printf(name, " (worker %d)", thread->worker);
}

char *row_name(const struct row *row)
{
    GString *name = g_string_new(NULL);

    if (row->kind == ROW_THREAD) {
        append_thread(name, row->thread);
    } else if (row->kind == ROW_PHASES) {
        g_string_append(name, "phases");
    } else if (row_is_gpu(row)) {
        g_string_printf(name, row->band ? "%s (%" PRIu32 ")" : "%s", row->gpu.text, row->band + 1);
    } else {
        g_string_append(name, row->kind == ROW_STATES       ? "states of "
                              : row->kind == ROW_CPU_STATES ? "CPU state of "
                                                            : "intervals of ");
        if (row->thread)
            g_string_append_printf(name, "thread %d", row->thread->tid);
        else if (row->track)
            g_string_append_printf(name, "track %" PRIu64, row->track);
        else
            g_string_append(name, "other tracks");
        if (row->band > 0)
            g_string_append_printf(name, " (%" PRIu32 ")", row->band + 1);
    }
    return g_string_free(name, FALSE);
}

char *row_group_name(const struct row_group *group)
{
    const struct cr_trace_process *process = group->process;

    if (process->rank >= 0 && process->shown_job)
        return g_strdup_printf("job %08x rank %d: %s on %s", process->shown_job, process->rank,
                               process->command, process->stream->host);
    if (process->rank >= 0)
        return g_strdup_printf("rank %d: %s on %s", process->rank, process->command,
                               process->stream->host);
    return g_strdup_printf("%s on %s",
                           process->pid || *process->command ? process->command : "collectord",
                           process->stream->host);
}
