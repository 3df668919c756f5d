#include "viewer/flame_side.h"

#include "analysis/json.h"
#include "libtrace/include/arrays.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/gpu.h"

enum { MAX_WORKERS = 4096 };
#define HELPER_SHARE 100 /* A thread with less than this part of the busiest one's time. */

static void add_time(struct flame_side *side, const struct replay_thread *thread, uint32_t path,
                     int64_t ns)
{
    paths_at(&side->paths, path)->self_ns += ns;
    *ELEMENT(side->by_thread, trace_sum, thread->thread->index) += ns;
}

static void on_sample(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct flame_side *side = context;

    /* As in the report, a paused thread has no samples. */
    if (thread->activity == TRACE_UNCLASSIFIED)
        return;

    const struct trace_call *call = trace_call_at(replay_reader(side->replay), event->args[0].u);
    const uint32_t path = paths_of_call(&side->paths, call) & ~PATHS_FOLDED;
    const int64_t ns = replay_sample_ns(event->args);
    struct flame_line *line = ELEMENT(side->by_call, struct flame_line, call->index);

    *line = (struct flame_line){call, line->ns + ns};
    add_time(side, thread, path, ns);
    if (thread->activity != TRACE_WORKING)
        *ELEMENT(side->overhead, trace_sum, path) += ns;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct flame_side *side = context;

    (void)thread;
    span->mark = paths_child(&side->paths, span[-1].mark, span->name);
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    add_time(context, thread, span->mark, span->self_ns);
}

/* A GPU's time is not the host's, so its work lies below the name of its stream. */
static void on_interval(void *context, struct replay_thread *thread,
                        const struct trace_event *event)
{
    struct flame_side *side = context;

    (void)thread;
    if (!gpu_is_work(event) || !event->args[0].u)
        return;

    const struct gpu_title title = gpu_title_of(event);
    struct trace_name *stream = g_hash_table_lookup(side->streams, title.text);
    if (!stream) {
        stream = POOL_NEW(&side->pool, struct trace_name);
        stream->text = pool_own(&side->pool, g_strdup(title.text), g_free);
        stream->activity = TRACE_IDLE;
        g_hash_table_insert(side->streams, (void *)stream->text, stream);
    }

    const struct trace_extent extent = trace_event_extent(event);
    uint32_t path = paths_child(&side->paths, paths_child(&side->paths, 0, stream), event->name);
    paths_at(&side->paths, path)->self_ns += MAX(extent.end_ns, 0) - MAX(extent.start_ns, 0);
}

bool flame_side_read(struct flame_side *side, const char *directory,
                     const struct replay_options *how, enum flame_source source,
                     char error[TRACE_ERROR_SIZE])
{
    const struct replay_consumer consumers[] = {
        [FLAME_SAMPLES] = {side, REPLAY_BIT(TRACE_SAMPLE), .event = on_sample},
        [FLAME_SPANS] = {side, REPLAY_BIT(TRACE_INTERVAL), on_interval, REPLAY_ALL,
                         .enter = on_enter, .leave = on_leave},
    };
    struct replay_options options = *how;
    struct pool *pool = &side->pool;

    options.with_cpu = source == FLAME_SAMPLES;
    options.without_matching = true;
    *side = (struct flame_side){.replay = replay_open(directory, &options, error)};
    paths_init(POOL_OWN(pool, &side->paths, paths_clear), FLAME_MAX_PATHS);
    side->overhead = POOL_ARRAY(pool, trace_sum);
    side->by_call = POOL_ARRAY(pool, struct flame_line);
    side->by_thread = POOL_ARRAY(pool, trace_sum);
    side->streams = POOL_OWN(pool, g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_unref);
    if (!side->replay)
        return false;
    replay_add(side->replay, &consumers[source]);
    return replay_run(side->replay) != REPLAY_CANCELLED || trace_fail(error, "cancelled");
}

void flame_side_clear(struct flame_side *side)
{
    pool_clear(&side->pool);
    replay_close(side->replay);
}

/* A library's helpers would only thin out the mean. A thread stays one when it calls exec. */
static uint32_t count_busy_threads(const struct flame_side *side)
{
    g_autoptr(GHashTable) busy = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const trace_sum *times = (void *)side->by_thread->data;
    trace_sum most = 1;

    for (guint i = 0; i < side->by_thread->len; i++)
        most = MAX(most, times[i]);
    for (guint i = 0; i < side->by_thread->len; i++) {
        if (times[i] * HELPER_SHARE < most)
            continue;

        const struct trace_thread *thread = replay_thread_at(side->replay, i)->thread;
        g_hash_table_add(busy,
                         g_strdup_printf("%d %s", thread->tid, thread->process->stream->host));
    }
    return g_hash_table_size(busy);
}

json_t *flame_side_describe(const struct flame_side *side)
{
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    json_t *json = json_object();
    struct replay_totals totals;
    trace_sum running_ns = 0, preempted_ns = 0, blocked_ns = 0;

    for (uint32_t i = 0; i < replay_thread_count(side->replay); i++) {
        const struct replay_thread *thread = replay_thread_at(side->replay, i);

        if (!thread || !thread->ever_selected)
            continue;

        const struct trace_process *process = thread->thread->process;
        const struct replay_cpu_split split = replay_cpu_split(thread);
        if (process->rank >= 0)
            g_hash_table_add(ranks, GSIZE_TO_POINTER((size_t)process->rank << 32 ^ process->job));
        running_ns += split.ns[TRACE_CPU_RUNNING];
        preempted_ns += split.ns[TRACE_CPU_PREEMPTED];
        blocked_ns += split.ns[TRACE_CPU_BLOCKED];
    }
    replay_count(side->replay, &totals);
    put_int(json, "selected_ns", totals.selected_ns);
    put_int(json, "samples", totals.samples);
    put_int(json, "lost_samples", totals.lost_samples);
    put_int(json, "dropped", totals.dropped);
    put_int(json, "ranks", g_hash_table_size(ranks));
    put_int(json, "threads", count_busy_threads(side));
    put_int(json, "running_ns", running_ns);
    put_int(json, "preempted_ns", preempted_ns);
    put_int(json, "blocked_ns", blocked_ns);
    return json;
}

static int compare_threads(const void *left, const void *right)
{
    const struct trace_thread *a = *(void *const *)left, *b = *(void *const *)right;
    const bool a_follows = a->tid != a->process->pid, b_follows = b->tid != b->process->pid;

    return COMPARE(a_follows, b_follows)
               ?: COMPARE((uint32_t)a->process->rank, (uint32_t)b->process->rank)
                      ?: COMPARE(a->tid, b->tid);
}

json_t *flame_side_workers(const struct flame_side *side)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    json_t *list = json_array();

    for (uint32_t i = 0; i < replay_thread_count(side->replay); i++) {
        const struct replay_thread *thread = replay_thread_at(side->replay, i);

        if (thread && thread->thread->tid)
            g_ptr_array_add(threads, (void *)thread->thread);
    }
    g_ptr_array_sort(threads, compare_threads);
    for (guint i = 0; i < MIN(threads->len, MAX_WORKERS); i++) {
        const struct trace_thread *thread = threads->pdata[i];

        json_array_append_new(list, json_pack("{si si so}", "rank", thread->process->rank, "tid",
                                              thread->tid, "name", text_to_json(thread->name)));
    }
    return list;
}

static int compare_lines(const void *left, const void *right)
{
    const struct trace_call *a = ((const struct flame_line *)left)->call;
    const struct trace_call *b = ((const struct flame_line *)right)->call;

    return COMPARE(a->function->name->index, b->function->name->index)
               ?: COMPARE(a->line, b->line) ?: strcmp(a->file, b->file);
}

GArray *flame_side_lines(const struct flame_side *side)
{
    g_autoptr(GArray) totals = ZEROED_ARRAY(struct flame_line);
    GArray *lines = ZEROED_ARRAY(struct flame_line);

    for (guint i = 0; i < side->by_call->len; i++) {
        const struct flame_line *own = &g_array_index(side->by_call, struct flame_line, i);

        for (const struct trace_call *call = own->call; call; call = call->caller) {
            struct flame_line *total = ELEMENT(totals, struct flame_line, call->index);

            *total = (struct flame_line){call, total->ns + own->ns};
        }
    }
    for (guint i = totals->len; i-- > 0;) {
        const struct trace_call *call = g_array_index(totals, struct flame_line, i).call;

        if (!call || !call->line)
            g_array_remove_index_fast(totals, i);
    }
    g_array_sort(totals, compare_lines);
    for (guint i = 0; i < totals->len; i++) {
        const struct flame_line *total = &g_array_index(totals, struct flame_line, i);

        if (i > 0 && compare_lines(total - 1, total) == 0)
            g_array_index(lines, struct flame_line, lines->len - 1).ns += total->ns;
        else
            g_array_append_val(lines, *total);
    }
    return lines;
}
