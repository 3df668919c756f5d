#include "libtrace/include/selection.h"

#include <fnmatch.h>
#include <string.h>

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
    if (!selection_holds_number(&selection->ranks, thread->process->rank) ||
        !selection_holds_number(&selection->tids, thread->tid))
        return false;
    if (!selection->threads)
        return true;
    g_autofree char *key = thread_key(thread);
    return g_hash_table_contains(selection->threads, key);
}

static bool parse_time(const char *text, int64_t *ns, char error[TRACE_ERROR_SIZE])
{
    return units_parse_duration(text, (uint64_t *)ns, error); /* At most INT64_MAX. */
}

static bool parse_numbers(const char *text, struct selection_numbers *numbers,
                          char error[TRACE_ERROR_SIZE])
{
    size_t count;

    if (!units_parse_ranges(text, numbers->ranges + numbers->count,
                            SELECTION_MAX_RANGES - numbers->count, &count, error))
        return false;
    numbers->count += count;
    return true;
}

static bool parse_selection(struct selection *selection, const char *name, const char *value,
                            char error[TRACE_ERROR_SIZE])
{
    if (g_str_equal(name, "measured")) {
        selection->measured = true;
        if (value && *value && !parse_numbers(value, &selection->intervals, error))
            return false;
        return !units_ranges_hold(selection->intervals.ranges, selection->intervals.count, 0) ||
               trace_fail(error, "measurement intervals count from 1");
    }
    if (g_str_equal(name, "from"))
        return parse_time(value, &selection->from_ns, error);
    if (g_str_equal(name, "last"))
        return parse_time(value, &selection->last_ns, error) &&
               (selection->last_ns || trace_fail(error, "expected more than 0"));
    if (g_str_equal(name, "ranks"))
        return parse_numbers(value, &selection->ranks, error);
    if (g_str_equal(name, "threads"))
        return parse_numbers(value, &selection->tids, error);
    if (g_str_equal(name, "phase")) {
        selection->phases = selection->phases ?: g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(selection->phases, g_strdup(value));
        return true;
    }
    if (!g_str_equal(name, "until") && !g_str_equal(name, "to"))
        return trace_fail(error, "there is no such option");
    selection->has_to = true;
    return parse_time(value, &selection->to_ns, error);
}

static bool check_window(const struct selection *selection, char error[TRACE_ERROR_SIZE])
{
    if (selection->has_to && selection->to_ns < selection->from_ns)
        return trace_fail(error, "the window would end before it starts");
    return !selection->last_ns || !selection->from_ns ||
           trace_fail(error, "give --from or --last, not both");
}

bool selection_set(struct selection *selection, const char *name, const char *value,
                   char error[TRACE_ERROR_SIZE])
{
    selection->words = selection->words ?: g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(selection->words, g_strconcat(name, "=", value, NULL));
    return parse_selection(selection, name, value, error) && check_window(selection, error);
}

void selection_clear(struct selection *selection)
{
    g_clear_pointer(&selection->phases, g_ptr_array_unref);
    g_clear_pointer(&selection->threads, g_hash_table_unref);
    g_clear_pointer(&selection->words, g_ptr_array_unref);
}
