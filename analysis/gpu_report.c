/* The tables and findings for GPUs. */
#include "analysis/gpu.h"
#include "analysis/hot_code.h"
#include "libtrace/include/rank.h"

#define SMALLEST_SHARE 0.1 /* Of the process's time. */
enum { SMALLEST_NS = 5000000, FEWEST_SMALL_KERNELS = 1000 };

static int64_t exposed_ns(const struct gpu_device *device)
{
    return device->kernels_and_transfers.ns - device->kernels.ns;
}

static int64_t starved_ns(const struct gpu_device *device)
{
    return (int64_t)device->starved.total_ns;
}

static int64_t small_ns(const struct gpu_device *device)
{
    return device->small.count >= FEWEST_SMALL_KERNELS ? (int64_t)device->small.total_ns : 0;
}

/* By process: from its first thread's start to its last one's end, as far as that is selected. */
static GArray *time_processes(struct report *report)
{
    g_autoptr(GPtrArray) threads = report_threads(report);
    GArray *times = REPORT_ARRAY(report, int64_t, NULL);

    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        int64_t *ns = ELEMENT(times, int64_t, thread->thread->process->index);

        *ns = MAX(*ns, recorded_ns(thread));
    }
    return times;
}

static int64_t time_of(GArray *times, const struct gpu_device *device)
{
    return MAX(*ELEMENT(times, int64_t, device->owner->index), device->busy.ns);
}

static void put_device(const struct gpus *gpus, json_t *object, const struct gpu_device *device)
{
    const struct trace_process *owner = device->owner;
    const struct gpu_device *first = gpus->devices->pdata[0];
    g_autoptr(GString) label = g_string_new(NULL);
    bool has_others = owner != first->owner;

    for (guint i = 1; !has_others && i < gpus->devices->len; i++)
        has_others = ((const struct gpu_device *)gpus->devices->pdata[i])->owner != owner;
    g_string_printf(label, "GPU %" PRIu64, device->record.ids[1]);
    if (owner->rank >= 0)
        g_string_append_printf(label, " of %s", rank_title(owner).text);
    else if (has_others)
        g_string_append_printf(label, " of process %" PRId32, owner->pid);
    put_string(object, "gpu", label->str);
}

static void list_devices(const struct gpus *gpus, struct report *report, GArray *times)
{
    json_t *list = report_list(report, "gpus");

    for (guint i = 0; i < gpus->devices->len; i++) {
        const struct gpu_device *device = gpus->devices->pdata[i];
        json_t *row = report_row(list);

        put_device(gpus, row, device);
        put_string(row, "host", device->owner->stream->host);
        put_int(row, "pid", device->owner->pid);
        put_int(row, "device", device->record.ids[1]);
        put_int(row, "total_ns", time_of(times, device));
        put_int(row, "busy_ns", device->busy.ns);
        put_real(row, "busy_share", ratio((double)device->busy.ns, (double)time_of(times, device)));
        put_int(row, "kernel_ns", device->kernels.ns);
        put_int(row, "exposed_copy_ns", exposed_ns(device));
        put_int(row, "starved_ns", starved_ns(device));
        put_int(row, "kernels", device->counts[GPU_KERNEL]);
        put_int(row, "copies", device->counts[GPU_COPY]);
        put_int(row, "memsets", device->counts[GPU_MEMSET]);
    }
}

/* The keys name what the ledger's key holds. Those that it does not hold are NULL. */
static void list_times(struct report *report, const struct ledger *ledger, const char *table,
                       const char *name_key, const char *detail_key)
{
    json_t *list = report_list(report, table);
    g_autoptr(GPtrArray) entries = report_ranking(report, ledger, REPORT_MAX_ROWS, table);

    for (guint i = 0; i < entries->len; i++) {
        const struct ledger_entry *entry = entries->pdata[i];
        json_t *row = report_row(list);

        if (entry->key.thread)
            put_worker(report, row, "waiter", entry->key.thread);
        put_name(row, name_key, entry->key.name);
        if (detail_key)
            put_name(row, detail_key, entry->key.detail);
        put_entry(row, "total_ns", entry);
        put_int(row, "mean_ns", entry->total_ns / MAX(entry->count, 1));
    }
}

/* A copy that the selection cuts has a row apart, since its bytes took longer than is shown. */
static void list_copies(const struct gpus *gpus, struct report *report)
{
    json_t *list = report_list(report, "gpu_copies");
    g_autoptr(GPtrArray) entries = ledger_sorted(&gpus->copies);

    for (guint i = 0; i < entries->len; i++) {
        const struct ledger_entry *entry = entries->pdata[i];
        json_t *row = report_row(list);

        put_name(row, "name", entry->key.name);
        put_entry(row, "total_ns", entry);
        put_int(row, "cut", entry->key.number ? entry->count : 0);
        put_int(row, "bytes", entry->amount);
        put_if_known(row, "bytes_per_second", !entry->key.number && entry->total_ns > 0,
                     (trace_sum)MIN(1e9 * ratio((double)entry->amount, (double)entry->total_ns),
                                    SUM_MAX_READ));
    }
}

/* The device that loses most in this way, if that is worth a finding. */
static const struct gpu_device *find_worst(const struct gpus *gpus, GArray *times,
                                           int64_t (*loss_of)(const struct gpu_device *))
{
    const struct gpu_device *worst = NULL;

    for (guint i = 0; i < gpus->devices->len; i++) {
        const struct gpu_device *device = gpus->devices->pdata[i];
        const double least_ns = MAX(SMALLEST_SHARE * (double)time_of(times, device), SMALLEST_NS);

        if ((double)loss_of(device) >= least_ns && (!worst || loss_of(device) > loss_of(worst)))
            worst = device;
    }
    return worst;
}

/* The share is one of the device's time, and not of the workers'. */
static json_t *add_finding(const struct gpus *gpus, GArray *times, const struct gpu_device *device,
                           struct finding finding)
{
    finding.gain_ns = finding.lost_ns;

    json_t *figures = report_finding(gpus->report, &finding);
    const double share = ratio((double)finding.lost_ns, (double)time_of(times, device));

    json_real_set(json_object_get(figures, "share"), MIN(share, 1));
    put_real(figures, "gpu_share", MIN(share, 1));
    put_device(gpus, figures, device);
    return figures;
}

static void find_starved(const struct gpus *gpus, GArray *times)
{
    const struct gpu_device *device = find_worst(gpus, times, starved_ns);

    if (!device)
        return;

    g_autoptr(GPtrArray) starvers = ledger_sorted(&device->starvers);
    const struct ledger_entry *top = starvers->pdata[0];
    json_t *figures = add_finding(gpus, times, device,
                                  (struct finding){"gpu_starved", starved_ns(device),
                                                   &device->starved, .thread = top->key.thread});
    const struct code code = hot_code_choose(gpus->report, &device->stacks, 1);

    if (top->key.name) {
        put_name(figures, "span", top->key.name);
        put_int(figures, "span_ns", top->total_ns);
    }
    if (code.function && (code.is_certain || 4 * code.own_ns >= (double)starved_ns(device)))
        hot_code_put(gpus->report, figures, &code);
    else
        put_flag(figures, "needs_samples", !top->key.name && !gpus->report->has_sampler);
}

static void find_small(const struct gpus *gpus, GArray *times)
{
    const struct gpu_device *device = find_worst(gpus, times, small_ns);

    if (!device)
        return;

    json_t *figures = add_finding(
        gpus, times, device, (struct finding){"gpu_small_launches", .lost_ns = small_ns(device)});
    put_int(figures, "count", device->small.count);
    put_int(figures, "mean_ns", device->small.amount / device->small.count);
}

static void find_exposed(const struct gpus *gpus, GArray *times)
{
    const struct gpu_device *device = find_worst(gpus, times, exposed_ns);

    if (!device || device->kernels.ns == 0)
        return;

    json_t *figures = add_finding(
        gpus, times, device, (struct finding){"gpu_exposed_copies", .lost_ns = exposed_ns(device)});
    if (device->pageable_ns > 0)
        put_real(figures, "pageable_share",
                 ratio((double)device->pageable_ns, (double)device->transfer_ns));
}

static trace_sum count_lost(const struct gpus *gpus)
{
    g_autoptr(GPtrArray) recorders = ledger_sorted(&gpus->lost);
    trace_sum count = 0;

    for (guint i = 0; i < recorders->len; i++)
        count += ((const struct ledger_entry *)recorders->pdata[i])->amount;
    return count;
}

static trace_sum count_work(const struct gpus *gpus)
{
    trace_sum count = 0;

    for (guint i = 0; i < gpus->devices->len; i++) {
        const uint64_t *counts = ((const struct gpu_device *)gpus->devices->pdata[i])->counts;

        count += counts[GPU_KERNEL] + counts[GPU_COPY] + counts[GPU_MEMSET];
    }
    return count;
}

void gpu_conclude(void *state, struct report *report)
{
    struct gpus *gpus = state;
    const trace_sum lost = count_lost(gpus);

    if (lost > 0)
        put_int(report_note(report, "gpu_lost"), "count", lost);
    if (gpus->devices->len == 0)
        return;
    for (guint i = 0; i < gpus->devices->len; i++)
        gpu_sweep(gpus, gpus->devices->pdata[i], 0);

    GArray *times = time_processes(report);
    list_devices(gpus, report, times);
    list_times(report, &gpus->kernels, "gpu_kernels", "name", NULL);
    list_times(report, &gpus->ranges, "gpu_ranges", "range", "name");
    list_times(report, &gpus->awaited, "gpu_waits", "call", "name");
    list_copies(gpus, report);
    if (gpus->late)
        put_int(report_limit(report, "gpus", "gpu_late"), "count", gpus->late);
    /* What is missing would look like rest. A little is lost whenever a program exits mid-kernel.
     */
    if (gpus->late || 100 * lost > count_work(gpus) || report->totals.dropped)
        return;
    find_starved(gpus, times);
    find_small(gpus, times);
    find_exposed(gpus, times);
}

void gpu_explain_waits(const struct report *report, json_t *figures,
                       const struct replay_thread *thread)
{
    if (!report->gpus)
        return;

    g_autoptr(GPtrArray) entries = ledger_sorted(&report->gpus->awaited);
    const struct trace_name *work = NULL;
    trace_sum ns = 0;

    for (guint i = 0; i < entries->len; i++) {
        const struct ledger_entry *entry = entries->pdata[i];

        if (entry->key.thread == thread && (!work || entry->key.detail == work)) {
            work = entry->key.detail;
            ns += entry->total_ns;
        }
    }
    if (work) {
        put_name(figures, "kernel", work);
        put_int(figures, "kernel_ns", ns);
    }
}
