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
