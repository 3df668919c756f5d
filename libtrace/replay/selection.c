#include "libtrace/include/selection.h"

#include <fnmatch.h>
#include <string.h>

static const char *parse_time(const char *text, int64_t *ns)
{
    uint64_t value = 0;
    const char *fault = units_parse_duration(text, &value);

    *ns = (int64_t)MIN(value, (uint64_t)INT64_MAX);
    return fault;
}

static const char *parse_numbers(const char *text, struct selection_numbers *numbers)
{
    size_t count = 0;
    const char *fault = units_parse_ranges(text, numbers->ranges + numbers->count,
                                           SELECTION_MAX_RANGES - numbers->count, &count);

    if (!fault)
        numbers->count += count;
    return fault;
}

static const char *set(struct selection *selection, const char *option, const char *value)
{
    if (g_str_equal(option, "measured")) {
        selection->measured = true;
        const char *fault = value && *value ? parse_numbers(value, &selection->intervals) : NULL;
        if (!fault && units_ranges_hold(selection->intervals.ranges, selection->intervals.count, 0))
            return "measurement intervals count from 1";
        return fault;
    }
    if (!value)
        return "it needs a value";
    if (g_str_equal(option, "from"))
        return parse_time(value, &selection->from_ns);
    if (g_str_equal(option, "until") || g_str_equal(option, "to")) {
        selection->has_to = true;
        return parse_time(value, &selection->to_ns);
    }
    if (g_str_equal(option, "last")) {
        const char *fault = parse_time(value, &selection->last_ns);
        return fault || selection->last_ns ? fault : "expected more than 0";
    }
    if (g_str_equal(option, "ranks"))
        return parse_numbers(value, &selection->ranks);
    if (g_str_equal(option, "phase")) {
        if (!selection->phases)
            selection->phases = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(selection->phases, g_strdup(value));
        return NULL;
    }
    return "no such selection";
}

char *selection_set(struct selection *selection, const char *option, const char *value)
{
    const char *fault = set(selection, option, value);

    if (!fault && selection->has_to && selection->to_ns < selection->from_ns)
        fault = "the window would end before it starts";
    if (!fault && selection->last_ns && selection->from_ns)
        fault = "give --from or --last, not both";
    return fault ? g_strdup_printf("--%s '%s': %s", option, value ? value : "", fault) : NULL;
}

static char *thread_key(const struct trace_thread *thread)
{
    return g_strdup_printf("%d %d %s", thread->tid, thread->process->pid,
                           thread->process->stream->host);
}

void selection_keep_thread(struct selection *selection, const struct trace_thread *thread)
{
    if (!selection->threads)
        selection->threads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(selection->threads, thread_key(thread));
}

void selection_clear(struct selection *selection)
{
    g_clear_pointer(&selection->phases, g_ptr_array_unref);
    g_clear_pointer(&selection->threads, g_hash_table_unref);
    memset(selection, 0, sizeof(*selection));
}

bool selection_holds_number(const struct selection_numbers *numbers, int64_t number)
{
    return numbers->count == 0 ||
           (number >= 0 && number <= UINT32_MAX &&
            units_ranges_hold(numbers->ranges, numbers->count, (uint32_t)number));
}

bool selection_holds_phase(const struct selection *selection, const struct trace_name *phase)
{
    if (!selection->phases)
        return true;
    for (guint i = 0; phase && i < selection->phases->len; i++) {
        const char *glob = selection->phases->pdata[i];

        if (g_str_equal(glob, phase->text) || fnmatch(glob, phase->text, 0) == 0)
            return true;
    }
    return false;
}

bool selection_holds_thread(const struct selection *selection, const struct trace_thread *thread)
{
    if (!selection_holds_number(&selection->ranks, thread->process->rank))
        return false;
    if (!selection->threads)
        return true;
    g_autofree char *key = thread_key(thread);
    return g_hash_table_contains(selection->threads, key);
}
