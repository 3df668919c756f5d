#include "export/common/stack_sums.h"

/* Past so many stacks of spans, the sums are written and begin anew. */
enum { MAX_STACKS = 1 << 19 };

void stack_sums_init(struct stack_sums *sums)
{
    struct pool *pool = &sums->export->pool;

    paths_init(POOL_OWN(pool, &sums->stacks, paths_clear), PATHS_FOLDED);
    sums->limit = MAX_STACKS;
    sums->streams = POOL_OWN(pool, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                             g_hash_table_unref);
}

void stack_sums_write(struct stack_sums *sums)
{
    struct paths *stacks = &sums->stacks;
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (uint32_t number = 1; number < stacks->list->len; number++) {
        if (paths_at(stacks, number)->self_ns == 0)
            continue;
        g_ptr_array_set_size(names, 0);
        for (uint32_t at = number; at; at = paths_at(stacks, at)->parent)
            g_ptr_array_add(names, (void *)paths_at(stacks, at)->name);
        sums->write(sums, names, paths_at(stacks, number)->self_ns);
    }
    paths_clear(stacks);
    paths_init(stacks, PATHS_FOLDED);
}

static void number_frame(struct stack_sums *sums, struct frame *frame)
{
    sums->next_name = MAX(sums->next_name, frame->name->index + 1);
    frame->mark = paths_child(&sums->stacks, frame[-1].mark, frame->name);
}

/* A GPU's time is not the host's, so its work lies below a frame with the name of its stream. Its
 * rows come last, when the trace's own names are all known. */
static void number_root(struct stack_sums *sums, struct row *row)
{
    if (!row_is_gpu(row))
        return;

    struct trace_name *name = g_hash_table_lookup(sums->streams, row->gpu.text);
    if (!name) {
        sums->next_name = MAX(sums->next_name, sums->export->interval_names);
        name = g_new(struct trace_name, 1);
        *name =
            (struct trace_name){row->gpu.text, strlen(row->gpu.text), .index = sums->next_name++};
        g_hash_table_insert(sums->streams, row->gpu.text, name);
    }
    row->stack[0].mark = paths_child(&sums->stacks, 0, name);
}

void stack_sums_open(void *self, struct row *row, int64_t time_ns, const struct trace_event *event)
{
    struct stack_sums *sums = self;
    const GPtrArray *rows = sums->export->rows.all;

    (void)time_ns, (void)event;
    if (sums->stacks.list->len <= sums->limit) {
        number_root(sums, row);
        number_frame(sums, row_top(row));
        return;
    }
    stack_sums_write(sums);
    number_root(sums, row);
    for (guint i = 0; i < rows->len; i++) {
        struct row *other = rows->pdata[i];

        for (uint32_t depth = 1; depth <= other->depth; depth++)
            number_frame(sums, &other->stack[depth]);
    }
    sums->limit = sums->stacks.list->len + MAX_STACKS;
}

void stack_sums_close(void *self, struct row *row, int64_t time_ns, const struct trace_event *event)
{
    struct stack_sums *sums = self;

    (void)time_ns, (void)event;
    paths_at(&sums->stacks, row_top(row)->mark)->self_ns += row_top(row)->self_ns;
}

void stack_sums_add_sample(void *self, struct row *row, const struct stack_sample *sample)
{
    struct paths *stacks = &((struct stack_sums *)self)->stacks;

    (void)row;
    paths_at(stacks, paths_of_call(stacks, sample->call))->self_ns += sample->period_ns;
}
