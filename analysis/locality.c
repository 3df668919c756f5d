/* How tasks move between workers, and how far their data has to come. */
#include "analysis/analysis.h"

#include "libtrace/include/compare.h"

enum { GENERATION_SIZE = 1 << 18 };
enum { NOT_PLACED = -1, FORGOTTEN = -2 };        /* In place of a node. */
enum { ADDRESS, BYTES, PRODUCER_CPU, NODE = 2 }; /* Arguments of reads and placements. */
enum { OTHER_WORKER = 1, MOVED_BYTES };          /* Of steals and pushes. */
enum distance { SAME_CORE, SAME_NODE, REMOTE_NODE, UNKNOWN, DISTANCE_COUNT };

struct placement {
    const struct replay_process *process;
    uint64_t address, end;
    int64_t node;
};

struct locality {
    struct ledger steals, pushes; /* By thread and the other's number; `amount` is bytes. */
    GTree *newer, *older;         /* Placements. Within one tree they do not overlap. */
    uint64_t forgotten_from, forgotten_end; /* All those before `older` lay in here. */
    uint64_t reads[DISTANCE_COUNT];
    trace_sum read_bytes[DISTANCE_COUNT];
};

static int compare_placements(const void *left, const void *right, void *unused)
{
    const struct placement *a = left, *b = right;

    (void)unused;
    if (a->process != b->process)
        return COMPARE(a->process->process->index, b->process->process->index);
    return COMPARE(a->address, b->address);
}

static GTree *new_generation(void)
{
    return g_tree_new_full(compare_placements, NULL, g_free, NULL);
}

struct search {
    struct placement limit, *last;
};

/* Never a match, so it goes down to a leaf, past the last one that is not above the limit. */
static int approach(const void *key, const void *context)
{
    struct search *search = (struct search *)context;

    if (compare_placements(key, &search->limit, NULL) > 0)
        return -1;
    search->last = (struct placement *)key;
    return 1;
}

/* The process's last placement that starts at or below the address, or NULL. */
static struct placement *last_up_to(GTree *tree, const struct replay_process *process,
                                    uint64_t address)
{
    struct search search = {{process, address, 0, 0}, NULL};

    g_tree_search(tree, approach, &search);
    return search.last && search.last->process == process ? search.last : NULL;
}

static void insert(GTree *tree, struct placement placement)
{
    g_tree_insert(tree, g_memdup2(&placement, sizeof(placement)), NULL);
}

static gboolean forget(void *key, void *value, void *context)
{
    const struct placement *placement = key;
    struct locality *locality = context;

    (void)value;
    locality->forgotten_from = MIN(locality->forgotten_from, placement->address);
    locality->forgotten_end = MAX(locality->forgotten_end, placement->end);
    return false;
}

static void place(struct locality *locality, const struct replay_thread *thread,
                  const union trace_arg *args)
{
    uint64_t address = args[ADDRESS].u, end = address + MIN(args[BYTES].u, UINT64_MAX - address);

    if (address == end)
        return;
    if (g_tree_nnodes(locality->newer) >= GENERATION_SIZE) {
        g_tree_foreach(locality->older, forget, locality);
        g_tree_unref(locality->older);
        locality->older = locality->newer;
        locality->newer = new_generation();
    }
    /* Earlier placements keep only what lies outside this one. */
    for (struct placement *old;
         (old = last_up_to(locality->newer, thread->process, end - 1)) && old->end > address;) {
        if (old->end > end)
            insert(locality->newer, (struct placement){old->process, end, old->end, old->node});
        if (old->address < address)
            old->end = address;
        else
            g_tree_remove(locality->newer, old);
    }
    insert(locality->newer,
           (struct placement){thread->process, address, end, MAX(args[NODE].i, NOT_PLACED)});
}

static int64_t node_of_memory(const struct locality *locality, const struct replay_thread *thread,
                              uint64_t address)
{
    const struct placement *found = last_up_to(locality->newer, thread->process, address);

    if (!found || found->end <= address)
        found = last_up_to(locality->older, thread->process, address);
    if (found && found->end > address)
        return found->node;
    return address >= locality->forgotten_from && address < locality->forgotten_end ? FORGOTTEN
                                                                                    : NOT_PLACED;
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

    if (there == FORGOTTEN)
        return UNKNOWN;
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

static void free_generations(struct locality *locality)
{
    g_tree_unref(locality->newer);
    g_tree_unref(locality->older);
}

static void *start(struct report *report)
{
    struct locality *locality = REPORT_NEW(report, struct locality);

    report_bounded_ledger(report, &locality->steals);
    report_bounded_ledger(report, &locality->pushes);
    locality->newer = new_generation();
    locality->older = new_generation();
    report_own(report, locality, (GDestroyNotify)free_generations);
    locality->forgotten_from = UINT64_MAX;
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
        put_int(row, "count", entry->count);
        put_int(row, "bytes", entry->amount);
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

        put_string(row, "source", sources[distance]);
        put_int(row, "count", locality->reads[distance]);
        put_int(row, "bytes", locality->read_bytes[distance]);
        put_real(row, "share", (double)locality->read_bytes[distance] / all_bytes);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct locality *locality = state;

    (void)report;
    merge_ledger(partial, &locality->steals);
    merge_ledger(partial, &locality->pushes);
    for (int distance = 0; distance < DISTANCE_COUNT; distance++) {
        PARTIAL_ADD(partial, locality->reads[distance]);
        PARTIAL_ADD(partial, locality->read_bytes[distance]);
    }
}

const struct analysis locality_analysis = {start, conclude, merge};
