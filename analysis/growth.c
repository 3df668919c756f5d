/* A process whose resident memory keeps growing, by the sampler's readings. */
#include "analysis/course.h"

enum { MAX_READINGS = 64, PARTS = 4, SHORTEST_GAP_NS = 200 * 1000 * 1000 };
#define SMALLEST_GROWTH (16 << 20)
#define SHORTEST_WITH_STEPS_NS 3e9
#define SHORTEST_WITHOUT_STEPS_NS 60e9 /* Many programs fill their memory as they go. */

struct reading {
    int64_t ns;
    double bytes;
};

struct readings {
    GArray *kept; /* The last is the newest. */
    int64_t gap_ns;
};

struct growth {
    GArray *processes; /* struct readings */
};

static void clear_readings(struct readings *readings)
{
    g_clear_pointer(&readings->kept, g_array_unref);
}

static void on_use(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct growth *growth = context;

    if (event->arg_count <= TRACE_USE_RESIDENT_BYTES || !event->args[TRACE_USE_RESIDENT_BYTES].u)
        return;

    struct readings *readings =
        ELEMENT(growth->processes, struct readings, thread->thread->process->index);
    if (!readings->kept)
        *readings = (struct readings){ZEROED_ARRAY(struct reading), SHORTEST_GAP_NS};

    GArray *kept = readings->kept;
    struct reading *all = (struct reading *)(void *)kept->data;
    guint at = kept->len;
    if (at >= 2 && all[at - 1].ns - all[at - 2].ns < readings->gap_ns) {
        at--;
    } else if (at == MAX_READINGS) {
        for (at = 0; at < MAX_READINGS / 2; at++)
            all[at] = all[2 * at];
        g_array_set_size(kept, at);
        readings->gap_ns = (event->time_ns - all[0].ns) / at;
    }
    *ELEMENT(kept, struct reading, at) =
        (struct reading){event->time_ns, (double)event->args[TRACE_USE_RESIDENT_BYTES].u};
}

struct growth *growth_start(struct report *report)
{
    struct growth *growth = REPORT_NEW(report, struct growth);

    growth->processes = REPORT_ARRAY(report, struct readings, clear_readings);
    replay_add(report->replay, &(struct replay_consumer){.context = growth,
                                                         .types = REPLAY_BIT(TRACE_CPU_USE),
                                                         .event = on_use});
    return growth;
}

void growth_merge(struct growth *growth, struct partial *partial)
{
    for (guint i = 0; i < partial->threads->len; i++) {
        struct readings *readings = ELEMENT(growth->processes, struct readings,
                                            partial_thread(partial, i)->thread->process->index);

        if (partial->is_merging)
            clear_readings(readings); /* Another thread of its process has brought them. */
        partial_array(partial, &readings->kept, sizeof(struct reading));
    }
}

/* The lowest reading from `from` on, which a heap that is collected now and then comes back to. */
static double floor_from(const GArray *kept, guint from, guint last)
{
    double bytes = INFINITY;

    for (guint i = from; i <= last; i++)
        bytes = MIN(bytes, g_array_index(kept, struct reading, i).bytes);
    return bytes;
}

/* Whether its floor rose in each part of the time from one reading to another. */
static bool keeps_growing(const GArray *kept, guint first, guint last, double shortest_ns)
{
    const struct reading *all = (const struct reading *)(const void *)kept->data;
    double start = floor_from(kept, first, last), whole = all[last].bytes - start;
    guint parts = MIN(PARTS, last - first);

    if (parts < PARTS - 1 || (double)(all[last].ns - all[first].ns) < shortest_ns ||
        whole < MAX(SMALLEST_GROWTH, start / 20))
        return false;
    for (guint part = 0; part < parts; part++) {
        guint from = first + part * (last - first) / parts;
        guint to = first + (part + 1) * (last - first) / parts;

        if (floor_from(kept, to, last) - floor_from(kept, from, last) < whole / parts / 3)
            return false;
    }
    return true;
}

struct leak {
    const struct replay_thread *thread;
    struct reading from, to;
    const GArray *kept;
};

static double size_of(const struct leak *leak)
{
    return leak->to.bytes - leak->from.bytes;
}

/* The first reading is start-up. The last may have come when the program had begun to clean up. */
static struct leak find_leak(const struct course_job *job, const GArray *kept)
{
    const struct reading *all = (const struct reading *)(const void *)kept->data;
    guint last = kept->len - 1;

    last -= last > 0 && all[last].bytes <= all[last - 1].bytes;
    for (guint first = 1; first < last; first += (last - first + 3) / 4) {
        if (4 * (last - first) >= last &&
            keeps_growing(kept, first, last,
                          job->span ? SHORTEST_WITH_STEPS_NS : SHORTEST_WITHOUT_STEPS_NS))
            return (struct leak){NULL, all[first], all[last], kept};
    }
    return (struct leak){0};
}

static json_t *list_readings(const GArray *kept)
{
    json_t *list = json_array();

    for (guint i = 0; i < kept->len; i++) {
        const struct reading *reading = &g_array_index(kept, struct reading, i);
        json_t *row = report_row(list);

        put_int(row, "at_ns", reading->ns);
        put_int(row, "bytes", (trace_sum)reading->bytes);
    }
    return list;
}

void growth_conclude(const struct growth *growth, const struct course_job *job)
{
    const struct trace_process *seen = NULL;
    struct leak worst = {0};
    unsigned count = 0;

    for (guint i = 0; i < job->paces->len; i++) {
        const struct replay_thread *thread = ((const struct pace *)job->paces->pdata[i])->thread;
        const struct trace_process *process = thread->thread->process;
        const GArray *kept = ELEMENT(growth->processes, struct readings, process->index)->kept;

        if (process == seen || !kept)
            continue;
        seen = process;

        struct leak leak = find_leak(job, kept);
        leak.thread = thread;
        count += size_of(&leak) > 0;
        worst = size_of(&leak) > size_of(&worst) ? leak : worst;
    }
    if (!worst.kept)
        return;

    json_t *figures =
        course_finding(job, (struct finding){"growing_memory", .thread = worst.thread},
                       (struct period){worst.from.ns, worst.to.ns});
    put_int(figures, "before_bytes", (trace_sum)worst.from.bytes);
    put_int(figures, "after_bytes", (trace_sum)worst.to.bytes);
    put_int(figures, "per_second_bytes",
            (trace_sum)(1e9 * size_of(&worst) / (double)(worst.to.ns - worst.from.ns)));
    put_int(figures, "for_ns", worst.to.ns - worst.from.ns);
    put_int(figures, "others", count - 1);
    json_object_set_new(figures, "readings", list_readings(worst.kept));
}
