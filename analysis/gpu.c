#include "analysis/gpu.h"

/* When a list has twice as many, the older half is dealt with. */
enum { KEPT_WORK = 1 << 15, KEPT_WAITS = 1 << 17, KEPT_SAMPLES = 1 << 16 };

static struct gpu_caller *find_caller(const struct gpus *gpus, const struct replay_thread *thread)
{
    const uint32_t index = thread->thread->index;

    return index < gpus->callers->len ? gpus->callers->pdata[index] : NULL;
}

static struct gpu_caller *caller_of(struct gpus *gpus, const struct replay_thread *thread)
{
    struct report *report = gpus->report;
    struct gpu_caller *caller = find_caller(gpus, thread);

    if (caller)
        return caller;
    report->gpus = gpus;
    caller = REPORT_NEW(report, struct gpu_caller);
    *caller = (struct gpu_caller){thread, REPORT_ARRAY(report, struct gpu_wait, NULL),
                                  .samples = REPORT_ARRAY(report, struct gpu_sample, NULL)};
    *pointer_at(gpus->callers, thread->thread->index) = caller;

    void **siblings = pointer_at(gpus->by_process, thread->thread->process->index);
    if (!*siblings)
        *siblings = POOL_POINTERS(&report->owned, NULL);
    g_ptr_array_add(*siblings, caller);
    return caller;
}

static void append(GArray *array, const void *element, guint kept)
{
    if (array->len == 2 * kept)
        g_array_remove_range(array, 0, kept);
    g_array_append_vals(array, element, 1);
}

/* The innermost of NVTX's ranges around the call, or else the innermost span of any sort. */
static const struct trace_name *range_around(const struct replay_thread *thread)
{
    for (const struct replay_span *span = &thread->stack[thread->depth]; --span > thread->stack;) {
        if (span->kind && gpu_has_field(span->kind, 0, "range_category"))
            return span->name;
    }
    return thread->stack[thread->depth - 1].name;
}

static void take_launch(struct gpus *gpus, const struct replay_thread *thread, uint64_t number)
{
    struct gpu_caller *caller = caller_of(gpus, thread);
    struct gpu_launch *launch =
        records_get(&gpus->launches, thread->thread->process->index, number);

    launch->caller = caller;
    launch->time_ns = thread->now_ns;
    launch->previous = caller->last_launch;
    launch->range = range_around(thread);
    launch->longest = caller->longest;
    launch->longest_ns = caller->longest_ns;
    launch->has_work = false;
    records_retire(&gpus->launches, &launch->record);
    caller->last_launch = number;
    caller->longest = NULL;
    caller->longest_ns = 0;
}

static void take_begin(struct gpus *gpus, struct replay_thread *thread,
                       const struct trace_event *event)
{
    const uint64_t launch = gpu_launch_of(event);

    if (event->flags & TRACE_PARKED || thread->depth == 0)
        return;
    if (launch && !(event->flags & TRACE_CLIPPED))
        take_launch(gpus, thread, launch);
    if (!gpu_is_wait(event->kind))
        return;

    struct gpu_caller *caller = caller_of(gpus, thread);
    /* A begin from before the selection no longer says what it waits for, so it matches nothing. */
    const bool is_whole = event->arg_count > GPU_AWAITED_STREAM;
    if (caller->wait_depth)
        return;
    caller->wait_depth = thread->depth;
    append(caller->waits,
           &(struct gpu_wait){thread->now_ns, INT64_MAX, thread->now_ns,
                              is_whole ? event->args[GPU_AWAITED_DEVICE].i : INT64_MAX,
                              is_whole ? event->args[GPU_AWAITED_STREAM].i : -1, launch,
                              event->name},
           KEPT_WAITS);
}

void gpu_take_span(struct gpus *gpus, const struct replay_thread *thread,
                   const struct replay_span *span)
{
    struct gpu_caller *caller = find_caller(gpus, thread);

    if (!caller)
        return;
    if (caller->wait_depth == thread->depth) {
        g_array_index(caller->waits, struct gpu_wait, caller->waits->len - 1).to_ns =
            thread->now_ns;
        caller->wait_depth = 0;
        return;
    }

    /* A span that holds the last launch has spent only the time since on leading up to the next. */
    const struct gpu_launch *last =
        records_find(&gpus->launches, thread->thread->process->index, caller->last_launch);
    const int64_t ns = last && last->time_ns > span->entered_ns
                           ? MIN(span->self_ns, thread->now_ns - last->time_ns)
                           : span->self_ns;
    if (!caller->wait_depth && ns > caller->longest_ns) {
        caller->longest = span->name;
        caller->longest_ns = ns;
    }
}

static void clear_device(void *pointer)
{
    cells_clear(&((struct gpu_device *)pointer)->stacks);
    ledger_clear(&((struct gpu_device *)pointer)->starvers);
    g_array_unref(((struct gpu_device *)pointer)->pending);
    g_free(pointer);
}

static struct gpu_device *device_of(struct gpus *gpus, const struct trace_process *owner,
                                    uint64_t number)
{
    struct gpu_device *device = records_get(&gpus->device_index, owner->index, number);

    if (!device->owner) {
        device->owner = owner;
        device->pending = ZEROED_ARRAY(struct gpu_work);
        device->first_ns = device->swept_ns = -1;
        ledger_init(&device->starvers);
        g_ptr_array_add(gpus->devices, device);
        gpus->report->gpus = gpus;
    }
    return device;
}

static uint64_t own_field(const struct trace_event *event, const char *name)
{
    for (unsigned i = GPU_WORK_LAUNCH + 1; i < event->arg_count; i++) {
        if (gpu_has_field(event->kind, i, name))
            return event->args[i].u;
    }
    return 0;
}

static void count_copy(struct gpus *gpus, struct gpu_device *device, struct gpu_work *work,
                       const struct trace_event *event)
{
    const int64_t ns = work->end_ns - work->start_ns;
    const bool is_cut = event->flags & TRACE_CLIPPED;
    struct ledger_entry *entry =
        ledger_add(&gpus->copies, (struct ledger_key){.name = work->name, .number = is_cut},
                   work->start_ns, ns);

    entry->amount += own_field(event, "bytes");
    work->is_transfer = work->sort == GPU_COPY && !strstr(work->name->text, "within");
    device->transfer_ns += work->is_transfer ? ns : 0;
    device->pageable_ns += work->is_transfer && own_field(event, "pageable") ? ns : 0;
}

static void take_work(struct gpus *gpus, const struct trace_event *event)
{
    const struct trace_extent extent = trace_event_extent(event);
    struct gpu_device *device = device_of(gpus, event->thread->process, event->args[GPU_DEVICE].u);
    struct gpu_work work = {.start_ns = CLAMP(extent.start_ns, 0, INT64_MAX / 2),
                            .end_ns = CLAMP(extent.end_ns, 0, INT64_MAX / 2),
                            .stream = event->args[GPU_STREAM].u,
                            .launch = event->args[GPU_WORK_LAUNCH].u,
                            .name = event->name,
                            .sort = (uint8_t)MIN(event->args[GPU_SORT].u, GPU_MEMSET)};
    struct gpu_launch *launch = records_find(&gpus->launches, device->owner->index, work.launch);
    const int64_t ns = work.end_ns - work.start_ns;

    if (launch) {
        launch->has_work = true;
        work.caller = launch->caller;
        work.launched_ns = launch->time_ns;
        work.before = launch->longest;
        work.before_ns = launch->longest_ns;
        work.range = launch->range;
        work.previous = launch->previous;
    }
    device->counts[work.sort]++;
    if (work.sort == GPU_KERNEL) {
        work.is_small = ns < GPU_SMALL_KERNEL_NS && !own_field(event, "graph") &&
                        !(event->flags & TRACE_CLIPPED);
        ledger_add(&gpus->kernels, (struct ledger_key){.name = work.name}, work.start_ns, ns);
        if (work.range)
            ledger_add(&gpus->ranges, (struct ledger_key){.name = work.range, .detail = work.name},
                       work.start_ns, ns);
    } else {
        count_copy(gpus, device, &work, event);
    }
    g_array_append_val(device->pending, work);
    if (device->pending->len == 2 * KEPT_WORK)
        gpu_sweep(gpus, device, KEPT_WORK);
}

static void take_sample(struct gpus *gpus, const struct replay_thread *thread,
                        const struct trace_event *event)
{
    struct gpu_caller *caller = find_caller(gpus, thread);

    if (!caller || thread->activity != TRACE_WORKING)
        return;

    const struct trace_call *call =
        trace_call_at(replay_reader(gpus->report->replay), event->args[0].u);
    if (call->kind != TRACE_FRAME_UNKNOWN)
        append(caller->samples,
               &(struct gpu_sample){event->time_ns, replay_sample_ns(event->args), call->index},
               KEPT_SAMPLES);
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct gpus *gpus = context;

    if (event->type == TRACE_BEGIN) {
        take_begin(gpus, thread, event);
    } else if (event->type == TRACE_SAMPLE) {
        take_sample(gpus, thread, event);
    } else if (event->type == TRACE_COUNTER) {
        if (event->name->text[0] == 'g' && g_str_equal(event->name->text, "gpu_records_lost"))
            ledger_get(&gpus->lost, (struct ledger_key){.detail = event->thread})->amount =
                event->args[0].i;
    } else if (gpu_is_work(event)) {
        take_work(gpus, event);
    }
}

static void *start(struct report *report)
{
    struct gpus *gpus = REPORT_NEW(report, struct gpus);

    gpus->report = report;
    gpus->callers = POOL_POINTERS(&report->owned, NULL);
    gpus->by_process = POOL_POINTERS(&report->owned, NULL);
    gpus->devices = POOL_POINTERS(&report->owned, NULL);
    report_records(report, &gpus->device_index, sizeof(struct gpu_device), clear_device);
    report_records(report, &gpus->launches, sizeof(struct gpu_launch), g_free);
    report_ledger(report, &gpus->kernels);
    report_ledger(report, &gpus->copies);
    report_ledger(report, &gpus->lost);
    report_bounded_ledger(report, &gpus->ranges);
    report_bounded_ledger(report, &gpus->awaited);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = gpus,
                                   .types = REPLAY_SPANS_WITH_FIELDS | REPLAY_BIT(TRACE_INTERVAL) |
                                            REPLAY_BIT(TRACE_SAMPLE) | REPLAY_BIT(TRACE_COUNTER),
                                   .event = on_event});
    return gpus;
}

/* `device` is NULL while merging. */
static void carry_device(struct partial *partial, struct gpus *gpus, struct gpu_device *device)
{
    struct gpu_device part = {0};

    if (device) {
        gpu_sweep(gpus, device, 0);
        part = *device;
    }
    PARTIAL_COPY(partial, part);
    if (!device) {
        device = device_of(gpus, partial_equal(partial, part.owner), part.record.ids[1]);
        part.record = device->record;
        part.owner = device->owner;
        part.pending = device->pending;
        part.starvers = device->starvers;
        part.stacks = device->stacks;
        *device = part;
    }
    merge_ledger(partial, &device->starvers);
    merge_cells_by_call(partial, &device->stacks);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct gpus *gpus = state;

    (void)report;
    for (guint i = 0, count = partial_number(partial, gpus->devices->len); i < count; i++)
        carry_device(partial, gpus, partial->is_merging ? NULL : gpus->devices->pdata[i]);
    merge_ledger(partial, &gpus->kernels);
    merge_ledger(partial, &gpus->copies);
    merge_ledger(partial, &gpus->ranges);
    merge_ledger(partial, &gpus->awaited);
    merge_ledger(partial, &gpus->lost);
    PARTIAL_ADD(partial, gpus->late);
}

const struct analysis gpu_analysis = {start, gpu_conclude, merge};
