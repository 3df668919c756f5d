/* The sampled functions by self and total time, and the callers and callees of one of them. */
#include <string.h>

#include "analysis/analysis.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/name_glob.h"

enum { MAX_FUNCTIONS = 10000, MAX_BREAKDOWN_ROWS = 1 << 17, MAX_LINES = 5 };

/* Samples are summed by stack, in struct cells: `count` samples stand for `total` nanoseconds, and
 * `self` of those fell outside work. */
struct functions {
    struct report *report;
    struct cells stacks;
    GArray *by_thread; /* struct cells. Only a breakdown fills them. */
    GArray *is_inside; /* By name: 1 if it matches the option `inside`, -1 if not, 0 if untried. */
};

struct function {
    const struct trace_function *function;
    uint64_t samples, total_samples;
    trace_sum self_ns, total_ns, overhead_ns, inlined_ns;
    const struct cell *last_stack; /* Under recursion, a stack counts once. */
    json_t *row;
};

static bool is_inside(struct functions *functions, const struct replay_thread *thread)
{
    for (uint32_t depth = thread->depth; depth > 0; depth--) {
        const struct trace_name *name = thread->stack[depth].name;
        int8_t *known = ELEMENT(functions->is_inside, int8_t, name->index);

        if (!*known)
            *known = name_matches(functions->report->options->inside, name->text) ? 1 : -1;
        if (*known > 0)
            return true;
    }
    return false;
}

static void on_sample(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct functions *functions = context;
    const struct report_options *options = functions->report->options;
    const struct trace_call *call =
        trace_call_at(replay_reader(functions->report->replay), event->args[0].u);
    int64_t ns = replay_sample_ns(event->args);
    const struct cell sample = {cells_key_of_index(0, call->index), 1, ns,
                                thread->activity == TRACE_WORKING ? 0 : ns};

    if (thread->activity == TRACE_UNCLASSIFIED ||
        (options->inside && !is_inside(functions, thread)))
        return;
    cells_add_to(&functions->stacks, &sample);
    if (options->by != REPORT_WHOLE)
        cells_add_to(ELEMENT(functions->by_thread, struct cells, thread->thread->index), &sample);
}

static void *start(struct report *report)
{
    struct functions *functions = REPORT_NEW(report, struct functions);

    functions->report = report;
    functions->by_thread = REPORT_ARRAY(report, struct cells, cells_clear);
    functions->is_inside = REPORT_ARRAY(report, int8_t, NULL);
    report_own(report, &functions->stacks, (GDestroyNotify)cells_clear);
    replay_add(report->replay, &(struct replay_consumer){.context = functions,
                                                         .types = REPLAY_BIT(TRACE_SAMPLE),
                                                         .event = on_sample});
    return functions;
}

/* A table holds a struct function for each struct trace_function. */
static GHashTable *new_table(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static struct function *add_to_total(GHashTable *table, const struct trace_call *call,
                                     const struct cell *stack)
{
    struct function *function = g_hash_table_lookup(table, call->function);

    if (!function) {
        function = g_new0(struct function, 1);
        function->function = call->function;
        g_hash_table_insert(table, (void *)call->function, function);
    }
    if (function->last_stack != stack) {
        function->last_stack = stack;
        function->total_samples += stack->count;
        function->total_ns += stack->total;
        function->inlined_ns += call->kind == TRACE_FRAME_INLINED ? stack->total : 0;
    }
    return function;
}

static GHashTable *tabulate(const struct report *report, const struct cells *stacks)
{
    GHashTable *table = new_table();

    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));) {
        const struct trace_call *call = call_of_cell(report, stack);
        struct function *innermost = add_to_total(table, call, stack);

        innermost->samples += stack->count;
        innermost->self_ns += stack->total;
        innermost->overhead_ns += stack->self;
        while ((call = call->caller))
            add_to_total(table, call, stack);
    }
    return table;
}

static int compare_totals(const void *left, const void *right)
{
    const struct function *a = left, *b = right;

    return COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->function->name->text, b->function->name->text) ?: strcmp(a->function->object, b->function->object);
}

static trace_sum time_of(const struct cells *stacks)
{
    trace_sum ns = 0;

    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));)
        ns += stack->total;
    return ns;
}

/* The `limit` functions with the most total time. Shares are of `whole_ns`. */
static json_t *list_functions(GHashTable *table, trace_sum whole_ns, size_t limit, bool with_self)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(table), compare_totals);
    json_t *list = json_array();

    for (GList *link = sorted; link && json_array_size(list) < limit; link = link->next) {
        struct function *function = link->data;
        json_t *row = function->row = report_row(list);

        put_name(row, "name", function->function->name);
        put_string(row, "object", function->function->object);
        if (with_self) {
            put_int(row, "self_ns", function->self_ns);
            put_real(row, "self_share", ratio((double)function->self_ns, (double)whole_ns));
            put_int(row, "samples", function->samples);
            put_int(row, "overhead_ns", function->overhead_ns);
        }
        put_int(row, "total_ns", function->total_ns);
        put_real(row, "total_share", ratio((double)function->total_ns, (double)whole_ns));
        put_int(row, "total_samples", function->total_samples);
        put_bool(row, "inlined", function->inlined_ns == function->total_ns);
    }
    if (with_self)
        report_sort(list, "self_ns");
    return list;
}

static int compare_places(const void *left, const void *right, void *report)
{
    const struct trace_call *a = call_of_cell(report, left), *b = call_of_cell(report, right);

    return COMPARE(a->function->index, b->function->index) ?: COMPARE(a->line, b->line) ?: strcmp(a->file, b->file);
}

/* Gives each listed function the lines that have most of its self time. */
static void add_lines(struct report *report, GHashTable *table, const struct cells *stacks)
{
    g_autoptr(GArray) places = ZEROED_ARRAY(struct cell);
    trace_sum ns = 0;

    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));) {
        if (call_of_cell(report, stack)->line > 0)
            g_array_append_val(places, *stack);
    }
    g_array_sort_with_data(places, compare_places, report);
    for (guint i = 0; i < places->len; i++) {
        const struct cell *place = &g_array_index(places, struct cell, i);
        const struct trace_call *call = call_of_cell(report, place);
        json_t *row = ((struct function *)g_hash_table_lookup(table, call->function))->row;

        ns += place->total;
        if (i + 1 < places->len && compare_places(place, place + 1, report) == 0)
            continue;
        if (row && !json_object_get(row, "lines"))
            json_object_set_new(row, "lines", json_array());
        if (row) {
            json_t *lines = json_object_get(row, "lines"), *line = report_row(lines);

            put_string(line, "file", call->file);
            put_int(line, "line", call->line);
            put_int(line, "self_ns", ns);
            report_sort(lines, "self_ns");
            json_array_remove(lines, MAX_LINES);
        }
        ns = 0;
    }
}

/* The function with most total time among those that have the name, or else among those that
 * contain it. That finds a C++ method without its namespace and parameters. */
static const struct function *find_function(GHashTable *table, const char *wanted)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(table), compare_totals);
    const struct function *containing = NULL;

    for (GList *link = sorted; link; link = link->next) {
        const char *name = ((const struct function *)link->data)->function->name->text;

        if (g_str_equal(wanted, name))
            return link->data;
        if (!containing && strstr(name, wanted))
            containing = link->data;
    }
    return containing;
}

static void write_neighbours(struct report *report, GHashTable *table, const struct cells *stacks)
{
    const struct function *chosen = find_function(table, report->options->function);
    g_autoptr(GHashTable) callers = new_table();
    g_autoptr(GHashTable) callees = new_table();

    if (!chosen) {
        put_string(report_note(report, "no_such_function"), "name", report->options->function);
        json_object_set_new(report->root, "function", json_null());
        return;
    }
    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));) {
        for (const struct trace_call *call = call_of_cell(report, stack); call->caller;
             call = call->caller) {
            if (call->function == chosen->function)
                add_to_total(callers, call->caller, stack);
            if (call->caller->function == chosen->function)
                add_to_total(callees, call, stack);
        }
    }

    json_t *focus = chosen->row ? json_copy(chosen->row) : json_object();
    put_name(focus, "name", chosen->function->name);
    put_int(focus, "self_ns", chosen->self_ns);
    put_int(focus, "total_ns", chosen->total_ns);
    json_object_set_new(focus, "callers",
                        list_functions(callers, chosen->total_ns, MAX_FUNCTIONS, false));
    json_object_set_new(focus, "callees",
                        list_functions(callees, chosen->total_ns, MAX_FUNCTIONS, false));
    json_object_set_new(report->root, "function", focus);
}

/* Adds to the groups that the profile has made, which follow report_threads(). */
static void write_breakdown(struct functions *functions, struct report *report)
{
    json_t *groups = json_object_get(
        report->root, report->options->by == REPORT_BY_RANK ? "by_rank" : "by_thread");
    g_autoptr(GPtrArray) threads = report_threads(report);
    size_t limit = CLAMP(MAX_BREAKDOWN_ROWS / MAX(json_array_size(groups), 1), 10, MAX_FUNCTIONS);
    struct cells sums = {0};

    for (guint i = 0, group = 0; i < threads->len && group < json_array_size(groups); i++) {
        const struct replay_thread *thread = threads->pdata[i];
        const struct cells *own =
            ELEMENT(functions->by_thread, struct cells, thread->thread->index);

        for (const struct cell *stack = NULL; (stack = cells_next(own, stack));)
            cells_add_to(&sums, stack);
        if (!ends_group(report, threads, i))
            continue;

        g_autoptr(GHashTable) table = tabulate(report, &sums);
        json_object_set_new(json_array_get(groups, group++), "functions",
                            list_functions(table, time_of(&sums), limit, true));
        cells_clear(&sums);
    }
    cells_clear(&sums);
}

static void write_counts(struct report *report, const struct cells *stacks)
{
    json_t *counts = json_object();
    uint64_t samples = 0, cut = 0;

    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));) {
        const struct trace_call *call = call_of_cell(report, stack);

        while (call->caller)
            call = call->caller;
        samples += stack->count;
        cut += call->kind == TRACE_FRAME_CUT ? stack->count : 0;
    }
    put_int(counts, "count", samples);
    put_int(counts, "total_ns", time_of(stacks));
    put_int(counts, "cut", cut);
    put_int(counts, "lost", report->totals.lost_samples);
    put_string(counts, "inside", report->options->inside);
    json_object_set_new(report->root, "samples", counts);
    if (cut > 0) {
        json_t *note = report_unknown(report, "functions", "cut_stacks");

        put_int(note, "cut", cut);
        put_int(note, "count", samples);
    }
    if (samples == 0 && report->totals.samples > 0 && report->options->inside)
        put_string(report_note(report, "none_inside"), "name", report->options->inside);
    else if (samples == 0 && (report->options->inside || report->options->function))
        report_note(report, "no_samples");
}

static void conclude(void *state, struct report *report)
{
    struct functions *functions = state;
    g_autoptr(GHashTable) table = tabulate(report, &functions->stacks);

    json_object_set_new(report->root, "functions",
                        list_functions(table, time_of(&functions->stacks), MAX_FUNCTIONS, true));
    if (g_hash_table_size(table) > MAX_FUNCTIONS) {
        json_t *note = report_limit(report, "functions", "table_cut");

        put_int(note, "count", g_hash_table_size(table));
        put_int(note, "limit", MAX_FUNCTIONS);
    }
    add_lines(report, table, &functions->stacks);
    write_counts(report, &functions->stacks);
    if (report->options->function)
        write_neighbours(report, table, &functions->stacks);
    if (report->options->by != REPORT_WHOLE && report->has_sampler)
        write_breakdown(functions, report);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct functions *functions = state;

    (void)report;
    merge_cells_by_call(partial, &functions->stacks);
    merge_cells_by_thread(partial, functions->by_thread, merge_cells_by_call);
}

const struct analysis functions_analysis = {start, conclude, merge};
