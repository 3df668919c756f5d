#include "export/common/stack_sums.h"

#include <string.h>

/* Past so many stacks of spans, the sums are written and begin anew. */
enum { MAX_STACKS = 1 << 19 };

struct stack {
    uint32_t parent; /* Stacks are numbered from 1, in order of appearance. */
    const struct cr_trace_name *name;
    trace_sum self_ns;
};

static struct stack *stack_at(struct stack_sums *sums, uint32_t number)
{
    return &g_array_index(sums->stacks, struct stack, number - 1);
}

void stack_sums_init(struct stack_sums *sums)
{
    struct pool *pool = &sums->export->pool;

    sums->stacks = POOL_ARRAY(pool, struct stack);
    sums->limit = MAX_STACKS;
    sums->numbers = POOL_TABLE(pool, NULL);
    sums->streams = POOL_OWN(pool, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                             g_hash_table_unref);
    sums->of_calls = POOL_ARRAY(pool, uint32_t);
}

void stack_sums_write(struct stack_sums *sums)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (uint32_t number = 1; number <= sums->stacks->len; number++) {
        if (stack_at(sums, number)->self_ns == 0)
            continue;
        g_ptr_array_set_size(names, 0);
        for (uint32_t at = number; at; at = stack_at(sums, at)->parent)
            g_ptr_array_add(names, (void *)stack_at(sums, at)->name);
        sums->write(sums, names, stack_at(sums, number)->self_ns);
    }
    g_array_set_size(sums->stacks, 0);
    g_hash_table_remove_all(sums->numbers);
}

static uint32_t number_of(struct stack_sums *sums, uint32_t parent,
                          const struct cr_trace_name *name)
{
    struct stack stack = {parent, name, 0};
    void *key = export_pair(parent, name->index);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(sums->numbers, key));

    if (number)
        return number;
    sums->next_name = MAX(sums->next_name, name->index + 1);
    g_array_append_val(sums->stacks, stack);
    g_hash_table_insert(sums->numbers, key, GUINT_TO_POINTER(sums->stacks->len));
    return sums->stacks->len;
}

static void number_frame(struct stack_sums *sums, struct frame *frame)
{
    frame->mark = number_of(sums, frame[-1].mark, frame->name);
}

/* A GPU's time is not the host's, so its work lies below a frame with the name of its stream. Its
 * rows come last, when the trace's own names are all known. */
static void number_root(struct stack_sums *sums, struct row *row)
{
    if (!row_is_gpu(row))
        return;

    struct cr_trace_name *name = g_hash_table_lookup(sums->streams, row->gpu.text);
    if (!name) {
        sums->next_name = MAX(sums->next_name, sums->export->interval_names);
        name = g_new(struct cr_trace_name, 1);
        *name = (struct cr_trace_name){row->gpu.text, strlen(row->gpu.text),
                                       .index = sums->next_name++};
        g_hash_table_insert(sums->streams, row->gpu.text, name);
    }
    row->stack[0].mark = number_of(sums, 0, name);
}

void stack_sums_open(void *self, struct row *row, int64_t time_ns,
                     const struct cr_trace_event *event)
{
    struct stack_sums *sums = self;
    const GPtrArray *rows = sums->export->rows.all;

    (void)time_ns, (void)event;
    if (sums->stacks->len < sums->limit) {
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
    sums->limit = sums->stacks->len + MAX_STACKS;
}

void stack_sums_close(void *self, struct row *row, int64_t time_ns,
                      const struct cr_trace_event *event)
{
    (void)time_ns, (void)event;
    stack_at(self, row_top(row)->mark)->self_ns += row_top(row)->self_ns;
}

static uint32_t number_of_call(struct stack_sums *sums, const struct cr_trace_call *call)
{
    if (call && !*export_slot(sums->of_calls, call->index)) {
        uint32_t parent = number_of_call(sums, call->caller);

        *export_slot(sums->of_calls, call->index) = number_of(sums, parent, call->function->name);
    }
    return call ? *export_slot(sums->of_calls, call->index) : 0;
}

void stack_sums_add_sample(void *self, struct row *row, const struct stack_sample *sample)
{
    (void)row;
    stack_at(self, number_of_call(self, sample->call))->self_ns += sample->period_ns;
}
