/* Turns what a selection says of jobs and times of day into processes and times of one trace. */
#include <inttypes.h>

#include "libtrace/replay/job_filter.h"

struct bound {
    const char *name;
    struct wall_time *time;
    int64_t *ns;
    bool is_known;
    char fault[TRACE_ERROR_SIZE];
};

static void find(struct wall_clock clock, struct wall_search search, struct bound *bound,
                 const struct bound *other, int direction)
{
    if (bound->is_known || !bound->time->sort)
        return;
    search.direction = other->is_known ? direction : 0;
    search.known_ns = *other->ns;
    bound->is_known = wall_find(clock, bound->time, &search, bound->ns, bound->fault);
}

static bool refuse(const struct bound *bound, const char *fault, char error[TRACE_ERROR_SIZE])
{
    return trace_fail(error, "--%s '%s': %s", bound->name, bound->time->text, fault);
}

/* A window that reaches beyond the trace is cut to it. One that misses it is an error. */
static bool check_bound(struct selection *selection, const struct bound *bound, bool misses,
                        bool overhangs, const char *range, char error[TRACE_ERROR_SIZE])
{
    if (!bound->time->sort)
        return true;
    if (!bound->is_known)
        return refuse(bound, bound->fault, error);

    g_autofree char *fault = g_strconcat("it lies outside the trace, which runs ", range, NULL);
    if (overhangs)
        selection_remark(selection, "--%s '%s': %s", bound->name, bound->time->text, fault);
    return !misses || refuse(bound, fault, error);
}

static bool find_window(struct selection *selection, const struct job_list *list,
                        char error[TRACE_ERROR_SIZE])
{
    const struct wall_clock clock = {&list->summary, &list->census};
    const struct trace_extent kept = {list->summary.first_ns, list->summary.end_ns};
    const struct trace_processes *processes = &selection->processes;
    const struct trace_extent of_processes = {processes->first_ns, processes->last_ns};
    const struct wall_search search = {.kept = kept,
                                       .likely = processes->are_wanted ? of_processes : kept};
    struct bound from = {"from", &selection->from_wall, &selection->from_ns,
                         .is_known = selection->from_ns > 0};
    struct bound until = {"until", &selection->to_wall, &selection->to_ns,
                          .is_known = selection->has_to && !selection->to_wall.sort};
    const bool may_come = selection->follows && !list->summary.complete;
    const struct wall_text range = wall_range(clock, kept);

    find(clock, search, &from, &until, -1);
    find(clock, search, &until, &from, 1);
    find(clock, search, &from, &until, -1);

    /* "The last ten minutes" of a younger trace are all of it. */
    const bool starts_early = *from.ns + from.time->precision_ns < kept.start_ns &&
                              (from.time->sort != WALL_AGO || kept.start_ns > 0);
    const bool ends_late = *until.ns > kept.end_ns && until.time->sort != WALL_AGO && !may_come;
    if (!check_bound(selection, &from, *from.ns > kept.end_ns && !may_come, starts_early,
                     range.text, error) ||
        !check_bound(selection, &until, *until.ns < kept.start_ns, ends_late, range.text, error))
        return false;
    selection->from_ns = MAX(selection->from_ns, 0);
    return !selection->has_to || selection->to_ns >= selection->from_ns ||
           trace_fail(error, "the window would end before it starts; the trace runs %s",
                      range.text);
}

/* Another reader must come to the same, though the trace has grown and the clock has moved on. */
static void settle_words(struct selection *selection)
{
    GPtrArray *words = selection->words;

    for (guint i = words->len; i-- > 0;) {
        static const char *const settled[] = {"from=", "until=", "to=", "last=", "job="};

        for (size_t j = 0; j < G_N_ELEMENTS(settled); j++) {
            if (g_str_has_prefix(words->pdata[i], settled[j])) {
                g_ptr_array_remove_index(words, i);
                break;
            }
        }
    }
    for (guint i = 0; selection->jobs && i < selection->jobs->len; i++)
        g_ptr_array_add(words, g_strconcat("job=", selection->jobs->pdata[i], NULL));
    if (selection->from_ns)
        g_ptr_array_add(words, g_strdup_printf("from=%" PRId64 "ns", selection->from_ns));
    if (selection->has_to)
        g_ptr_array_add(words, g_strdup_printf("until=%" PRId64 "ns", selection->to_ns));
    if (selection->last_ns)
        g_ptr_array_add(words, g_strdup_printf("last=%" PRId64 "ns", selection->last_ns));
}

static bool resolve(struct selection *selection, const struct job_list *list,
                    char error[TRACE_ERROR_SIZE])
{
    if ((selection->jobs || selection->pids.count) && !job_filter_choose(selection, list, error))
        return false;
    if ((selection->from_wall.sort || selection->to_wall.sort) &&
        !find_window(selection, list, error))
        return false;
    selection->from_wall.sort = selection->to_wall.sort = WALL_NONE;
    if (selection->last_ns && selection->processes.are_wanted) {
        const int64_t end_ns = MIN(list->summary.end_ns, selection->processes.last_ns);

        selection->from_ns = MAX(end_ns - selection->last_ns, 0);
        selection->last_ns = 0;
    }
    settle_words(selection);
    return true;
}

bool selection_resolve(struct selection *selection, const char *directory,
                       char error[TRACE_ERROR_SIZE])
{
    if (selection_is_resolved(selection))
        return true;

    /* Damage is for the reader that follows to report. */
    struct job_list *list = job_list_open(directory, NULL, error);
    if (!list)
        return false;
    bool is_resolved = resolve(selection, list, error);
    job_list_close(list);
    return is_resolved;
}
