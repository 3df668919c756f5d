/* Folded stacks for flame graphs: "outer;inner NANOSECONDS", summed over all threads. */
#include <string.h>

#include "export/common/labels.h"
#include "export/common/sink.h"
#include "export/common/stack_sums.h"

struct folded {
    struct stack_sums sums;
    struct sink *sink;
    GHashTable *labels; /* By name. */
    GHashTable *taken;  /* The same labels, as a set. */
};

static const char *label_of(struct folded *folded, const struct cr_trace_name *name)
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

static void write_stack(void *self, const GPtrArray *names, trace_sum self_ns)
{
    struct folded *folded = self;

    for (guint i = names->len; i-- > 0;) {
        sink_text(folded->sink, label_of(folded, names->pdata[i]));
        sink_text(folded->sink, i > 0 ? ";" : " ");
    }
    write_sum(folded->sink, self_ns);
    sink_text(folded->sink, "\n");
}

static void start(void *self)
{
    struct folded *folded = self;
    struct pool *pool = &folded->sums.export->pool;

    folded->sink = sink_open(folded->sums.export->output, "");
    folded->sums.write = write_stack;
    stack_sums_init(&folded->sums);
    folded->labels = POOL_TABLE(pool, g_free);
    folded->taken = POOL_OWN(pool, g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_unref);
}

static void finish(void *self)
{
    struct folded *folded = self;

    stack_sums_write(&folded->sums);
    sink_close(folded->sink);
}

static const struct exporter of_samples = {
    .state_size = sizeof(struct folded),
    .start = start,
    .stack_sample = stack_sums_add_sample,
    .finish = finish,
};

const struct exporter folded_exporter = {
    .name = "folded",
    .purpose = "stacks for flame graphs (one file)",
    .layout = OUTPUT_TEXT,
    .main_file = ".folded",
    .of_samples = &of_samples,
    .state_size = sizeof(struct folded),
    .start = start,
    .open = stack_sums_open,
    .close = stack_sums_close,
    .finish = finish,
};
