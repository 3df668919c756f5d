#include "export/common/bands.h"

#include <inttypes.h>

#include "export/common/spool.h"
#include "export/common/stored.h"
#include "libtrace/include/compare.h"

/* Device queues are few and get bands of their own. Tasks may be millions, and share them. */
enum { MAX_TRACKS_PER_PROCESS = 64 };

struct owner {
    const struct trace_process *process;
    const struct trace_thread *thread;
    uint64_t track;
};

struct lane {
    struct row *row;
    int64_t free_ns;
};

struct lanes {
    struct export *export;
    struct spool *spool;
    struct dictionary owner_keys;
    GArray *owners;
    GHashTable *track_counts; /* By process. */
    uint32_t owner;           /* Whose items are being read. */
    GSequence *by_free_time;  /* Its lanes. */
    uint32_t lane_count;
    struct restored_event restored;
};

struct lanes *lanes_new(struct export *export)
{
    struct lanes *lanes = g_new0(struct lanes, 1);

    lanes->export = export;
    lanes->spool = spool_new(export->output);
    lanes->owners = g_array_new(FALSE, FALSE, sizeof(struct owner));
    lanes->track_counts = g_hash_table_new(NULL, NULL);
    lanes->by_free_time = g_sequence_new(g_free);
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    spool_free(lanes->spool);
    dictionary_clear(&lanes->owner_keys);
    g_array_unref(lanes->owners);
    g_hash_table_unref(lanes->track_counts);
    g_sequence_free(lanes->by_free_time);
    g_free(lanes);
}

static uint32_t number_owner(struct lanes *lanes, const struct row *thread, uint64_t track)
{
    struct owner owner = {thread->group->process, track ? NULL : thread->thread, track};
    guint tracks = GPOINTER_TO_UINT(g_hash_table_lookup(lanes->track_counts, thread->group));
    char key[48];

    if (track)
        g_snprintf(key, sizeof(key), "%" PRIu32 " %" PRIu64, thread->group->index, track);
    else
        g_snprintf(key, sizeof(key), "%" PRIu32, thread->index);
    if (track && tracks >= MAX_TRACKS_PER_PROCESS &&
        !g_hash_table_contains(lanes->owner_keys.numbers, key)) {
        owner.track = 0;
        g_snprintf(key, sizeof(key), "%" PRIu32 " others", thread->group->index);
    }

    uint32_t number = dictionary_number(&lanes->owner_keys, key);
    if (number == lanes->owners->len) {
        g_array_append_val(lanes->owners, owner);
        g_hash_table_insert(lanes->track_counts, thread->group,
                            GUINT_TO_POINTER(tracks + (track != 0)));
    }
    return number;
}

void lanes_add(struct lanes *lanes, const struct row *thread, const struct trace_event *event)
{
    int64_t start_ns, end_ns;

    export_interval(lanes->export, event, &start_ns, &end_ns);
    stored_write(spool_add(lanes->spool, number_owner(lanes, thread, event->args[0].u), start_ns,
                           end_ns, stored_size(event)),
                 event);
}

static int compare_lanes(const void *left, const void *right, void *unused)
{
    const struct lane *a = left, *b = right;

    (void)unused;
    return COMPARE(a->free_ns, b->free_ns);
}

static GSequenceIter *add_lane(struct lanes *lanes)
{
    const struct owner *owner = &g_array_index(lanes->owners, struct owner, lanes->owner);
    struct lane *lane = g_new0(struct lane, 1);

    lane->row = rows_add(&lanes->export->rows, ROW_INTERVALS, owner->process, owner->thread);
    lane->row->track = owner->track;
    lane->row->lane = lanes->lane_count++;
    return g_sequence_prepend(lanes->by_free_time, lane);
}

bool lanes_next(struct lanes *lanes, struct lane_item *item)
{
    const struct spool_record *record = spool_next(lanes->spool);

    if (!record)
        return false;
    if (record->group != lanes->owner) {
        g_sequence_free(lanes->by_free_time);
        lanes->by_free_time = g_sequence_new(g_free);
        lanes->owner = record->group;
        lanes->lane_count = 0;
    }

    GSequenceIter *first = g_sequence_get_begin_iter(lanes->by_free_time);
    bool is_new =
        lanes->lane_count == 0 || ((struct lane *)g_sequence_get(first))->free_ns > record->time;
    if (is_new)
        first = add_lane(lanes);

    struct lane *lane = g_sequence_get(first);
    lane->free_ns = (int64_t)record->order;
    g_sequence_sort_changed(first, compare_lanes, NULL);
    *item = (struct lane_item){lane->row, is_new, record->time, lane->free_ns,
                               stored_read((const void *)record->data, &lanes->restored)};
    return true;
}
