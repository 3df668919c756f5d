/* How tasks move between workers, and how far their data has to come. */
#include "cli/analysis/analysis.h"

#include "cli/compare.h"

enum { MAX_PLACEMENTS = 1 << 18 };
enum { ADDRESS, BYTES, PRODUCER_CPU, NODE = 2 }; /* Arguments of reads and placements. */
enum { OTHER_WORKER = 1, MOVED_BYTES };          /* Of steals and pushes. */
enum distance { SAME_CORE, SAME_NODE, REMOTE_NODE, UNKNOWN, DISTANCE_COUNT };

struct placement {
    const struct replay_process *process;
    uint64_t address, bytes;
    int64_t node;
};

struct locality {
    struct ledger steals, pushes; /* By thread and the other's number; `amount` is bytes. */
    GTree *placements;
    uint64_t reads[DISTANCE_COUNT], read_bytes[DISTANCE_COUNT];
};

static int compare_placements(const void *left, const void *right, void *unused)
{
    const struct placement *a = left, *b = right;

    (void)unused;
    if (a->process != b->process)
        return a->process->process->index < b->process->process->index ? -1 : 1;
    return COMPARE(a->address, b->address);
}

static void place(struct locality *locality, const struct replay_thread *thread,
                  const union trace_arg *args)
{
    struct placement placement = {thread->process, args[ADDRESS].u, args[BYTES].u, args[NODE].i};

    if (g_tree_nnodes(locality->placements) == MAX_PLACEMENTS)
        g_tree_remove_all(locality->placements);
    g_tree_replace(locality->placements, g_memdup2(&placement, sizeof(placement)), NULL);
}

static int64_t node_of_memory(const struct locality *locality, const struct replay_thread *thread,
                              uint64_t address)
{
    struct placement probe = {.process = thread->process, .address = address};
    GTreeNode *after = g_tree_upper_bound(locality->placements, &probe);
    GTreeNode *at = after ? g_tree_node_previous(after) : g_tree_node_last(locality->placements);
    const struct placement *found = at ? g_tree_node_key(at) : NULL;

    return found && found->process == thread->process && address - found->address < found->bytes
               ? found->node
               : -1;
}

static int64_t node_of_cpu(const struct replay_thread *thread, int64_t cpu)
{
    const struct trace_stream *stream = thread->thread->process->stream;

    if (cpu >= 0 && cpu < stream->ring_count && stream->rings[cpu].cpu == cpu)
        return stream->rings[cpu].node;
    for (uint32_t i = 0; cpu >= 0 && i < stream->ring_count; i++) {
        if (stream->rings[i].cpu == cpu)
            return stream->rings[i].node;
    }
    return -1;
}

/* Data lies where it was placed or, failing that, on its producer's node. */
static enum distance distance_of(const struct locality *locality,
                                 const struct replay_thread *thread, const struct trace_event *read)
{
    int64_t producer = read->args[PRODUCER_CPU].i;
    int64_t here = node_of_cpu(thread, read->cpu);
    int64_t there = node_of_memory(locality, thread, read->args[ADDRESS].u);

    there = there >= 0 ? there : node_of_cpu(thread, producer);
    if (here >= 0 && there >= 0 && here != there)
        return REMOTE_NODE;
    if (producer >= 0 && producer == read->cpu)
        return SAME_CORE;
    return here >= 0 && there >= 0 ? SAME_NODE : UNKNOWN;
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct locality *locality = context;

    if (event->type == TRACE_PLACEMENT) {
        place(locality, thread, event->args);
    } else if (!thread->selected) {
        return;
    } else if (event->type == TRACE_DATA_READ) {
        enum distance distance = distance_of(locality, thread, event);

        locality->reads[distance]++;
        locality->read_bytes[distance] += event->args[BYTES].u;
    } else {
        ledger_add(event->type == TRACE_STEAL ? &locality->steals : &locality->pushes,
                   (struct ledger_key){.thread = thread, .number = event->args[OTHER_WORKER].u},
                   event->time_ns, 0)
            ->amount += event->args[MOVED_BYTES].u;
    }
}

static void *start(struct report *report)
{
    struct locality *locality = g_new0(struct locality, 1);

    ledger_init(&locality->steals);
    ledger_init(&locality->pushes);
    locality->placements = g_tree_new_full(compare_placements, NULL, g_free, NULL);
    replay_add(report->replay,
               &(struct replay_consumer){
                   .context = locality,
                   .types = REPLAY_BIT(TRACE_STEAL) | REPLAY_BIT(TRACE_PUSH) |
                            REPLAY_BIT(TRACE_DATA_READ) | REPLAY_BIT(TRACE_PLACEMENT),
                   .event = on_event,
                   .everywhere = true,
               });
    return locality;
}

static void write_moves(struct report *report, const struct ledger *moves, const char *key,
                        const char *other_key)
{
    g_autoptr(GPtrArray) ranking = report_ranking(report, moves, LEDGER_MAX_ENTRIES, key);
    json_t *list = report_list(report, key);

    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        json_t *row = report_row(list);

        put_worker(report, row, "worker", entry->key.thread);
        put_int(row, other_key, (int64_t)entry->key.number);
        put_int(row, "count", (int64_t)entry->count);
        put_int(row, "bytes", (int64_t)entry->amount);
    }
    report_sort(list, "count");
}

static void conclude(void *state, struct report *report)
{
    static const char *const sources[DISTANCE_COUNT] = {"same core", "same node", "remote node",
                                                        "unknown"};
    struct locality *locality = state;
    double all_bytes = 0;

    write_moves(report, &locality->steals, "steals", "victim");
    write_moves(report, &locality->pushes, "pushes", "target");

    json_t *list = report_list(report, "data_reads");
    for (int distance = 0; distance < DISTANCE_COUNT; distance++)
        all_bytes += (double)locality->read_bytes[distance];
    for (int distance = 0; distance < DISTANCE_COUNT && all_bytes > 0; distance++) {
        json_t *row = report_row(list);

        json_object_set_new(row, "source", json_string(sources[distance]));
        put_int(row, "count", (int64_t)locality->reads[distance]);
        put_int(row, "bytes", (int64_t)locality->read_bytes[distance]);
        put_real(row, "share", (double)locality->read_bytes[distance] / all_bytes);
    }
}

static void stop(void *state)
{
    struct locality *locality = state;

    ledger_clear(&locality->steals);
    ledger_clear(&locality->pushes);
    g_tree_unref(locality->placements);
    g_free(locality);
}

const struct analysis locality_analysis = {start, conclude, stop};
