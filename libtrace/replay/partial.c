#include "libtrace/include/partial.h"

#include <string.h>

#include "libtrace/include/adoption.h"
#include "libtrace/include/arrays.h"
#include "libtrace/include/compare.h"
#include "libtrace/replay/private.h"

void partial_copy(struct partial *partial, void *bytes, size_t size)
{
    if (!size)
        return;
    if (partial->is_merging) {
        memcpy(bytes, partial->at, size);
        partial->at += size;
    } else {
        g_string_append_len(partial->out, bytes, (gssize)size);
    }
}

uint64_t partial_number(struct partial *partial, uint64_t number)
{
    PARTIAL_COPY(partial, number);
    return number;
}

const char *partial_text(struct partial *partial, const char *text)
{
    const size_t size =
        partial_number(partial, text && !partial->is_merging ? strlen(text) + 1 : 0);

    if (!partial->is_merging) {
        if (text)
            partial_copy(partial, (void *)text, size);
        return text;
    }
    partial->at += size;
    return size ? partial->at - size : NULL;
}

void partial_array(struct partial *partial, GArray **array, guint element_size)
{
    const uint64_t mark =
        partial_number(partial, !partial->is_merging && *array ? (*array)->len + 1ull : 0);

    if (partial->is_merging)
        *array = mark ? g_array_set_size(g_array_new(false, true, element_size), mark - 1) : NULL;
    if (mark)
        partial_copy(partial, (*array)->data, (mark - 1) * element_size);
}

void partial_by_thread(struct partial *partial, GArray *array)
{
    const size_t size = g_array_get_element_size(array);

    for (guint i = 0; i < partial->threads->len; i++) {
        const uint32_t index = partial_thread(partial, i)->thread->index;

        partial_copy(partial, (char *)grown(array, index) + index * size, size);
    }
}

void *partial_equal(const struct partial *partial, const void *address)
{
    if (!partial->is_merging || !address)
        return (void *)address;

    void *equal = g_hash_table_lookup(partial->equals, address);
    g_assert(equal);
    return equal;
}

void partial_pair(struct partial *partial, const void *own)
{
    const void *hosts = own;

    PARTIAL_COPY(partial, hosts);
    if (partial->is_merging)
        g_hash_table_insert(partial->equals, (void *)hosts, (void *)own);
}

void partial_mend_span(const struct partial *partial, struct replay_span *span)
{
    PARTIAL_MEND(partial, span->name);
    if (partial->is_merging)
        span->kind = NULL;
}

static void carry_names(struct partial *partial, struct trace_reader *reader)
{
    for (uint32_t i = 0, count = partial_number(partial, trace_name_count(reader)); i < count;
         i++) {
        const struct trace_name *name = trace_name_at(reader, partial->is_merging ? 0 : i);
        const char *text = partial_text(partial, name->text);
        const enum trace_activity activity = partial_number(partial, name->activity);
        struct trace_origin origin = trace_origin_of(name);

        PARTIAL_COPY(partial, origin);
        origin.file_name = partial_text(partial, origin.file_name);
        if (partial->is_merging)
            name = trace_adopt_name(reader, text, activity, &origin);
        partial_pair(partial, name);
        partial_pair(partial, name->text);
        g_ptr_array_add(partial->names, (void *)name);
    }
}

/* A caller comes before its callees. */
static void carry_calls(struct partial *partial, struct trace_reader *reader)
{
    for (uint32_t i = 0, count = partial_number(partial, trace_call_count(reader)); i < count;
         i++) {
        const struct trace_call *call = partial->is_merging ? NULL : trace_call_at(reader, i);
        struct trace_call model = call ? *call : (struct trace_call){0};
        struct trace_function function = call ? *call->function : (struct trace_function){0};
        struct trace_name name = call ? *function.name : (struct trace_name){0};

        PARTIAL_COPY(partial, model);
        PARTIAL_MEND(partial, model.caller);
        model.file = partial_text(partial, model.file);
        function.object = partial_text(partial, function.object);
        name.text = partial_text(partial, name.text);
        function.name = &name;
        model.function = &function;
        call = call ?: trace_adopt_call(reader, &model);
        partial_pair(partial, call);
        g_ptr_array_add(partial->calls, (void *)call);
    }
}

/* `thread` is NULL while merging. */
static struct thread *carry_identity(struct partial *partial, struct replay *replay,
                                     struct thread *thread, bool describes)
{
    struct trace_thread model = thread ? *thread->public.thread : (struct trace_thread){0};
    struct trace_process process = thread ? *model.process : (struct trace_process){0};
    const uint32_t stream = partial_number(partial, thread ? process.stream->index : 0);

    PARTIAL_COPY(partial, model);
    PARTIAL_COPY(partial, process);
    process.command = partial_text(partial, process.command);
    process.scheduler_id = partial_text(partial, process.scheduler_id);
    process.arguments = partial_text(partial, process.arguments);
    if (!thread) {
        process.stream = trace_stream_at(replay->reader, stream);
        model.process = &process;
        thread = (struct thread *)replay_foreign_thread(
            replay, trace_adopt_thread(replay->reader, &model, describes));
    }
    partial_pair(partial, thread);
    partial_pair(partial, thread->public.process);
    partial_pair(partial, thread->public.thread->process);
    return thread;
}

static void carry_process(struct partial *partial, struct process *process)
{
    const struct process own = *process;

    PARTIAL_COPY(partial, *process);
    PARTIAL_MEND(partial, process->public.phase);
    process->public.process = own.public.process;
    process->public.threads = own.public.threads;
    process->by_tid = own.by_tid;
    process->suspended = own.suspended;
    process->selected_phases = own.selected_phases;
}

static void carry_thread(struct partial *partial, struct thread *thread)
{
    struct replay_thread *public = &thread->public;
    const struct thread own = *thread;

    PARTIAL_COPY(partial, *thread);
    if (partial->is_merging) {
        thread->capacity = public->depth + 1;
        public->stack = g_renew(struct replay_span, own.public.stack, thread->capacity);
        public->thread = own.public.thread;
        public->process = own.public.process;
        public->mark = NULL;
        thread->audience = own.audience;
        thread->kept_periods = own.kept_periods;
        thread->link = thread->process_link = (GList){.data = thread};
        if (!public->exited)
            g_queue_push_tail_link(&public->process->threads, &thread->process_link);
    }
    PARTIAL_MEND(partial, public->state);
    PARTIAL_MEND(partial, public->last_call);
    partial_copy(partial, public->stack, (public->depth + 1) * sizeof(*public->stack));
    for (uint32_t depth = 0; depth <= public->depth; depth++)
        partial_mend_span(partial, &public->stack[depth]);
    cpu_carry(partial, thread);
    carry_process(partial, process_of(thread));
}

static void carry_threads(struct partial *partial, struct replay *replay)
{
    enum { ABSENT, FOREIGN, OWN };

    for (uint32_t i = 0, count = partial_number(partial, replay->thread_count); i < count; i++) {
        struct thread *thread = partial->is_merging ? NULL : replay->threads[i];
        const uint64_t sort = partial_number(partial, !thread                     ? ABSENT
                                                      : thread->public.is_foreign ? FOREIGN
                                                                                  : OWN);

        if (sort != ABSENT)
            thread = carry_identity(partial, replay, thread, sort == OWN);
        if (thread && sort == OWN) {
            carry_thread(partial, thread);
            g_ptr_array_add(partial->threads, thread);
        }
    }
}

static void carry_totals(struct partial *partial, struct replay *replay)
{
    struct replay_totals totals = replay->totals;
    struct trace_summary summary = {0};
    GArray *periods = replay->selected_periods;
    int64_t now_ns = replay->now_ns;

    PARTIAL_ADD(partial, replay->totals.events);
    PARTIAL_ADD(partial, replay->totals.dropped);
    PARTIAL_ADD(partial, replay->totals.samples);
    PARTIAL_ADD(partial, replay->totals.lost_samples);
    PARTIAL_ADD(partial, replay->matcher.unmatched_sends);
    PARTIAL_ADD(partial, replay->matcher.unmatched_receives);
    PARTIAL_ADD(partial, replay->matcher.unmatched_flows);
    PARTIAL_COPY(partial, totals);
    replay->totals.first_ns = MIN(replay->totals.first_ns, totals.first_ns);
    replay->totals.last_ns = MAX(replay->totals.last_ns, totals.last_ns);
    PARTIAL_COPY(partial, now_ns);
    replay->now_ns = MAX(replay->now_ns, now_ns);
    if (!partial->is_merging)
        trace_summarize(replay->reader, &summary);
    PARTIAL_COPY(partial, summary);
    partial_array(partial, &periods, sizeof(struct trace_extent));
    if (!partial->is_merging)
        return;
    trace_adopt_counts(replay->reader, &summary);
    if (periods) {
        g_array_append_vals(replay->selected_periods, periods->data, periods->len);
        g_array_unref(periods);
    }
}

static void carry_replay(struct partial *partial, struct replay *replay)
{
    partial->names = g_ptr_array_new();
    partial->calls = g_ptr_array_new();
    partial->threads = g_ptr_array_new();
    carry_names(partial, replay->reader);
    carry_calls(partial, replay->reader);
    carry_threads(partial, replay);
    carry_totals(partial, replay);
}

void partial_start_packing(struct partial *partial, struct replay *host, GString *out)
{
    *partial = (struct partial){.out = out};
    carry_replay(partial, host);
}

void partial_start_merging(struct partial *partial, struct replay *whole, const void *bytes)
{
    *partial = (struct partial){true, .at = bytes, .equals = g_hash_table_new(NULL, NULL)};
    if (!whole->selected_periods)
        whole->selected_periods = ZEROED_ARRAY(struct trace_extent);
    carry_replay(partial, whole);
}

void partial_end(struct partial *partial)
{
    g_ptr_array_unref(partial->names);
    g_ptr_array_unref(partial->calls);
    g_ptr_array_unref(partial->threads);
    g_clear_pointer(&partial->equals, g_hash_table_unref);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct trace_extent *)left)->start_ns,
                   ((const struct trace_extent *)right)->start_ns);
}

/* The selected time is that in which any host had a thread selected. */
void replay_end_merging(struct replay *whole)
{
    int64_t covered_ns = INT64_MIN;

    g_array_sort(whole->selected_periods, compare_starts);
    for (guint i = 0; i < whole->selected_periods->len; i++) {
        const struct trace_extent period =
            g_array_index(whole->selected_periods, struct trace_extent, i);

        whole->totals.selected_ns += MAX(period.end_ns - MAX(period.start_ns, covered_ns), 0);
        covered_ns = MAX(covered_ns, period.end_ns);
    }
    whole->done = true;
}
