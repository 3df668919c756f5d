#include "analysis/lanes.h"

#include "libtrace/include/compare.h"

enum { OVERLAP = 20 }; /* A thread's exit is seen after its join, by one part in so many at most. */

struct edge {
    int64_t time_ns;
    guint worker;
};

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->worker, b->worker);
}

guint lanes_assign(const struct report_job *job, guint *lanes)
{
    g_autoptr(GArray) starts = ZEROED_ARRAY(struct edge);
    g_autoptr(GArray) ends = ZEROED_ARRAY(struct edge);
    guint count = 0;

    for (guint i = 0; i < job->workers->len; i++) {
        const struct replay_thread *thread = worker_of(job, i);
        const int64_t life_ns = MAX(thread->now_ns - thread->first_ns, 0);
        const struct edge start = {thread->first_ns, i};
        const struct edge end = {thread->first_ns + life_ns - life_ns / OVERLAP, i};

        g_array_append_val(starts, start);
        g_array_append_val(ends, end);
    }
    g_array_sort(starts, compare_edges);
    g_array_sort(ends, compare_edges);
    for (guint started = 0, ended = 0; started < starts->len; started++) {
        const struct edge *start = &g_array_index(starts, struct edge, started);
        const struct edge *end = &g_array_index(ends, struct edge, ended);
        const bool is_free = end->time_ns < start->time_ns;

        lanes[start->worker] = is_free ? lanes[end->worker] : count++;
        ended += is_free;
    }
    return count;
}
