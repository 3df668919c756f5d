#include "libtrace/include/selection.h"

#include <string.h>

#include "libtrace/include/name_glob.h"
#include "libtrace/replay/job_filter.h"

static char *thread_key(const struct trace_thread *thread)
{
    return g_strdup_printf("%s/%d/%d", thread->process->stream->host, thread->process->pid,
                           thread->tid);
}

void selection_keep_thread(struct selection *selection, const struct trace_thread *thread)
{
    g_autofree char *key = thread_key(thread);
    char error[TRACE_ERROR_SIZE];

    selection_set(selection, "exact-thread", key, error);
}

bool selection_parts_threads(const struct selection *selection)
{
    return selection->ranks.count || selection->pids.count || selection->tids.count ||
           selection->threads || selection->phases;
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
        if (name_matches(selection->phases->pdata[i], phase->text))
            return true;
    }
    return false;
}

bool selection_holds_process(const struct selection *selection, const struct trace_process *process)
{
    const struct trace_processes *processes = &selection->processes;

    return selection_holds_number(&selection->pids, process->pid) &&
           (!processes->are_wanted || processes->are_wanted(processes->context, process));
}

/* The reader has left out the other jobs. */
bool selection_holds_thread(const struct selection *selection, const struct trace_thread *thread)
{
    if (!selection_holds_number(&selection->ranks, thread->process->rank) ||
        !selection_holds_number(&selection->pids, thread->process->pid) ||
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

static bool parse_bound(const char *text, int64_t *ns, struct wall_time *wall,
                        char error[TRACE_ERROR_SIZE])
{
    *ns = 0;
    wall->sort = WALL_NONE;
    return wall_is_meant(text) ? wall_parse(text, wall, error) : parse_time(text, ns, error);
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

static bool parse_thread(struct selection *selection, const char *text,
                         char error[TRACE_ERROR_SIZE])
{
    if (!g_regex_match_simple("/-?[0-9]+/-?[0-9]+$", text, G_REGEX_RAW, 0))
        return trace_fail(error, "expected HOST/PID/TID");
    if (!selection->threads)
        selection->threads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(selection->threads, g_strdup(text));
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
        return parse_bound(value, &selection->from_ns, &selection->from_wall, error);
    if (g_str_equal(name, "last"))
        return parse_time(value, &selection->last_ns, error) &&
               (selection->last_ns || trace_fail(error, "expected more than 0"));
    if (g_str_equal(name, "ranks"))
        return parse_numbers(value, &selection->ranks, error);
    if (g_str_equal(name, "pid"))
        return parse_numbers(value, &selection->pids, error);
    if (g_str_equal(name, "job")) {
        selection->jobs = selection->jobs ?: g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(selection->jobs, g_strdup(value));
        return *value || trace_fail(error, "expected a job's id, last, or a program's name");
    }
    if (g_str_equal(name, "threads"))
        return parse_numbers(value, &selection->tids, error);
    if (g_str_equal(name, "exact-thread"))
        return parse_thread(selection, value, error);
    if (g_str_equal(name, "phase")) {
        selection->phases = selection->phases ?: g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(selection->phases, g_strdup(value));
        return true;
    }
    if (!g_str_equal(name, "until") && !g_str_equal(name, "to"))
        return trace_fail(error, "there is no such option");
    selection->has_to = true;
    return parse_bound(value, &selection->to_ns, &selection->to_wall, error);
}

static bool check_window(const struct selection *selection, char error[TRACE_ERROR_SIZE])
{
    if (selection->has_to && !selection->to_wall.sort && selection->to_ns < selection->from_ns)
        return trace_fail(error, "the window would end before it starts");
    return !selection->last_ns || !(selection->from_ns || selection->from_wall.sort) ||
           trace_fail(error, "give --from or --last, not both");
}

bool selection_set(struct selection *selection, const char *name, const char *value,
                   char error[TRACE_ERROR_SIZE])
{
    selection->words = selection->words ?: g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(selection->words, g_strconcat(name, "=", value, NULL));
    return parse_selection(selection, name, value, error) && check_window(selection, error);
}

bool selection_is_resolved(const struct selection *selection)
{
    return !selection->from_wall.sort && !selection->to_wall.sort &&
           (selection->processes.are_wanted || !(selection->jobs || selection->pids.count));
}

int64_t selection_end_ns(const struct selection *selection, int64_t end_ns)
{
    if (selection->processes.are_wanted)
        end_ns = MIN(end_ns, selection->processes.last_ns);
    return selection->has_to ? MIN(end_ns, selection->to_ns) : end_ns;
}

struct selection selection_newest(const struct selection *selection, int64_t end_ns,
                                  int64_t length_ns)
{
    struct selection newest = *selection;

    /* A live trace may have grown much since `end_ns`. */
    if (!selection->has_to && !selection->from_ns)
        newest.last_ns = length_ns;
    else
        newest.from_ns = MAX(selection->from_ns, selection_end_ns(selection, end_ns) - length_ns);
    return newest;
}

void selection_remark(struct selection *selection, const char *format, ...)
{
    va_list arguments;

    selection->remarks = selection->remarks ?: g_ptr_array_new_with_free_func(g_free);
    va_start(arguments, format);
    g_ptr_array_add(selection->remarks, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void selection_clear(struct selection *selection)
{
    job_filter_free(&selection->processes);
    g_clear_pointer(&selection->jobs, g_ptr_array_unref);
    g_clear_pointer(&selection->remarks, g_ptr_array_unref);
    g_clear_pointer(&selection->phases, g_ptr_array_unref);
    g_clear_pointer(&selection->threads, g_hash_table_unref);
    g_clear_pointer(&selection->words, g_ptr_array_unref);
}
