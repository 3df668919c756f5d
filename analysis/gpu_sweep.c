/* Goes through a device's work in the order of time: how busy it is, why it rests, who waits. */
#include "analysis/gpu.h"
#include "libtrace/include/compare.h"

/* A host that launches as fast as it can leaves gaps up to this long. */
enum { LAUNCH_GAP_NS = 50000 };

static void cover(struct gpu_cover *cover, const struct gpu_work *work)
{
    cover->ns += MAX(work->end_ns - MAX(work->start_ns, cover->until_ns), 0);
    cover->until_ns = MAX(cover->until_ns, work->end_ns);
}

/* The index of the first element whose time, at `offset`, is after `time_ns`. */
static guint first_after(GArray *array, size_t offset, int64_t time_ns)
{
    const size_t size = g_array_get_element_size(array);
    guint low = 0, high = array->len;

    while (low < high) {
        const guint middle = low + (high - low) / 2;

        if (*(const int64_t *)(const void *)(array->data + middle * size + offset) > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void add_samples(struct cells *stacks, GArray *samples, int64_t from_ns, int64_t to_ns)
{
    for (guint i = first_after(samples, offsetof(struct gpu_sample, time_ns), from_ns);
         i < samples->len; i++) {
        const struct gpu_sample *sample = &g_array_index(samples, struct gpu_sample, i);

        if (sample->time_ns > to_ns)
            break;
        cells_get(stacks, cells_key_of_index(0, sample->call))->total += sample->ns;
    }
}

/* The launch before has no work in the trace: that was lost or left out, and may fill the gap. */
static bool follows_unseen_work(const struct gpus *gpus, const struct gpu_device *device,
                                const struct gpu_work *work)
{
    const struct gpu_launch *previous =
        records_find(&gpus->launches, device->owner->index, work->previous);

    return previous && !previous->has_work;
}

static void explain_gap(const struct gpus *gpus, struct gpu_device *device,
                        const struct gpu_work *work)
{
    const int64_t from_ns = device->busy.until_ns, gap_ns = work->start_ns - from_ns;

    if (gap_ns <= 0 || !work->caller || follows_unseen_work(gpus, device, work))
        return;
    if (work->is_small && gap_ns <= LAUNCH_GAP_NS) {
        ledger_count(&device->small, from_ns, gap_ns);
        device->small.amount += work->end_ns - work->start_ns;
        return;
    }

    const int64_t ns = MIN(work->launched_ns - from_ns, gap_ns);
    if (ns <= 0)
        return;
    ledger_count(&device->starved, from_ns, ns);
    ledger_add(&device->starvers,
               (struct ledger_key){.thread = work->caller->thread,
                                   .name = 2 * work->before_ns >= ns ? work->before : NULL},
               from_ns, ns);
    add_samples(&device->stacks, work->caller->samples, from_ns, from_ns + ns);
}

static bool is_awaited(const struct gpu_wait *wait, const struct gpu_device *device,
                       const struct gpu_work *work)
{
    if (wait->launch && wait->launch == work->launch)
        return true;
    return (wait->device < 0 || (uint64_t)wait->device == device->record.ids[1]) &&
           (wait->stream < 0 || (uint64_t)wait->stream == work->stream) &&
           (!work->caller || work->launched_ns <= wait->from_ns) &&
           work->end_ns - LAUNCH_GAP_NS <= wait->to_ns;
}

/* Each moment of a wait goes to one piece of the awaited work that ran just then. */
static void follow_waits(struct gpus *gpus, const struct gpu_caller *caller,
                         const struct gpu_device *device, const struct gpu_work *work)
{
    for (guint i = first_after(caller->waits, offsetof(struct gpu_wait, to_ns), work->start_ns);
         i < caller->waits->len; i++) {
        struct gpu_wait *wait = &g_array_index(caller->waits, struct gpu_wait, i);
        const int64_t from_ns = MAX(work->start_ns, wait->followed_ns);
        const int64_t to_ns = MIN(work->end_ns, wait->to_ns);

        if (wait->from_ns >= work->end_ns)
            break;
        if (to_ns <= from_ns || !is_awaited(wait, device, work))
            continue;
        wait->followed_ns = to_ns;
        ledger_add(&gpus->awaited,
                   (struct ledger_key){wait->call, work->name, .thread = caller->thread}, from_ns,
                   to_ns - from_ns);
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct gpu_work *a = left, *b = right;

    return COMPARE(a->start_ns, b->start_ns);
}

void gpu_sweep(struct gpus *gpus, struct gpu_device *device, guint kept)
{
    const GPtrArray *callers = *pointer_at(gpus->by_process, device->owner->index);
    const guint count = device->pending->len - MIN(kept, device->pending->len);

    g_array_sort(device->pending, compare_starts);
    for (guint i = 0; i < count; i++) {
        const struct gpu_work *work = &g_array_index(device->pending, struct gpu_work, i);

        if (device->first_ns < 0)
            device->first_ns = work->start_ns;
        else
            explain_gap(gpus, device, work);
        gpus->late += work->start_ns < device->swept_ns;
        device->swept_ns = MAX(device->swept_ns, work->start_ns);
        cover(&device->busy, work);
        if (work->sort == GPU_KERNEL)
            cover(&device->kernels, work);
        if (work->sort == GPU_KERNEL || work->is_transfer)
            cover(&device->kernels_and_transfers, work);
        for (guint j = 0; callers && j < callers->len; j++)
            follow_waits(gpus, callers->pdata[j], device, work);
    }
    g_array_remove_range(device->pending, 0, count);
}
