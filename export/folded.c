/* Folded stacks for flame graphs: "outer;inner NANOSECONDS", summed over all threads. */
#include <string.h>

#include "export/common/labels.h"
#include "export/common/sink.h"
#include "export/exporter.h"

/* Past it the sums so far are written, and a stack may get several lines, which readers add. */
enum { MAX_STACKS = 1 << 19 };

struct stack {
    uint32_t parent; /* Stacks are numbered from 1, in order of appearance. */
    const struct trace_name *name;
    trace_sum self_ns;
};

struct folded {
    struct export *export;
    struct sink *sink;
    GArray *stacks;
    guint limit;
    GHashTable *numbers; /* By parent and name. */
    GHashTable *labels;  /* By name. */
    GHashTable *taken;   /* The same labels, as a set. */
};

static struct stack *stack_at(struct folded *folded, uint32_t number)
{
    return &g_array_index(folded->stacks, struct stack, number - 1);
}

static const char *label_of(struct folded *folded, const struct trace_name *name)
{
    char *label = g_hash_table_lookup(folded->labels, name);

    if (label)
        return label;
    label = g_strdelimit(g_strchomp(label_line(name->text)), ";", ':');

    /* flamegraph.pl would take the number in "step 5" for a second count. */
    char *blank = strrchr(label, ' ');
    if (blank && g_ascii_isdigit(blank[1]) && !blank[1 + strspn(blank + 1, "0123456789.")])
        *blank = '_';

    g_autofree char *plain = g_strdup(label);
    for (unsigned number = 2; g_hash_table_contains(folded->taken, label); number++) {
        g_free(label);
        label = g_strdup_printf("%s #%u", plain, number);
    }
    g_hash_table_add(folded->taken, label);
    g_hash_table_insert(folded->labels, (void *)name, label);
    return label;
}

static void write_sum(struct sink *sink, trace_sum sum)
{
    if (sum > INT64_MAX) {
        write_sum(sink, sum / 10);
        sum %= 10;
    }
    sink_signed(sink, (int64_t)sum);
}

static void write_stacks(struct folded *folded)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();

    for (uint32_t number = 1; number <= folded->stacks->len; number++) {
        if (stack_at(folded, number)->self_ns == 0)
            continue;
        for (uint32_t at = number; at; at = stack_at(folded, at)->parent)
            g_ptr_array_add(path, (void *)label_of(folded, stack_at(folded, at)->name));
        while (path->len > 0) {
            sink_text(folded->sink, g_ptr_array_remove_index(path, path->len - 1));
            sink_text(folded->sink, path->len > 0 ? ";" : " ");
        }
        write_sum(folded->sink, stack_at(folded, number)->self_ns);
        sink_text(folded->sink, "\n");
    }
    g_array_set_size(folded->stacks, 0);
    g_hash_table_remove_all(folded->numbers);
}

static void number_frame(struct folded *folded, struct frame *frame)
{
    struct stack stack = {frame[-1].mark, frame->name, 0};
    void *key = export_pair(stack.parent, stack.name->index);

    frame->mark = GPOINTER_TO_UINT(g_hash_table_lookup(folded->numbers, key));
    if (frame->mark)
        return;
    g_array_append_val(folded->stacks, stack);
    frame->mark = folded->stacks->len;
    g_hash_table_insert(folded->numbers, key, GUINT_TO_POINTER(frame->mark));
}

static void on_open(void *self, struct row *row, int64_t time_ns, const struct trace_event *event)
{
    struct folded *folded = self;
    const GPtrArray *rows = folded->export->rows.all;

    (void)time_ns, (void)event;
    if (folded->stacks->len < folded->limit) {
        number_frame(folded, row_top(row));
        return;
    }
    write_stacks(folded);
    for (guint i = 0; i < rows->len; i++) {
        struct row *other = rows->pdata[i];

        for (uint32_t depth = 1; depth <= other->depth; depth++)
            number_frame(folded, &other->stack[depth]);
    }
    folded->limit = folded->stacks->len + MAX_STACKS;
}

static void on_close(void *self, struct row *row, int64_t time_ns, const struct trace_event *event)
{
    (void)time_ns, (void)event;
    stack_at(self, row_top(row)->mark)->self_ns += row_top(row)->self_ns;
}

static void start(void *self)
{
    struct folded *folded = self;
    struct pool *pool = &folded->export->pool;

    folded->sink = sink_open(folded->export->output, "");
    folded->stacks = POOL_ARRAY(pool, struct stack);
    folded->limit = MAX_STACKS;
    folded->numbers = POOL_TABLE(pool, NULL);
    folded->labels = POOL_TABLE(pool, g_free);
    folded->taken = POOL_OWN(pool, g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_unref);
}

static void finish(void *self)
{
    struct folded *folded = self;

    write_stacks(folded);
    sink_close(folded->sink);
}

const struct exporter folded_exporter = {
    .name = "folded",
    .purpose = "stacks for flame graphs (one file)",
    .layout = OUTPUT_TEXT,
    .main_file = ".folded",
    .state_size = sizeof(struct folded),
    .start = start,
    .open = on_open,
    .close = on_close,
    .finish = finish,
};
