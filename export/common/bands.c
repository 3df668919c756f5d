#include "export/common/bands.h"

#include <inttypes.h>

#include "export/common/labels.h"
#include "export/common/spool.h"
#include "export/common/stored.h"
#include "libtrace/include/compare.h"

/* Device queues are few and get bands of their own. Tasks may be millions, and share them. */
enum { MAX_TRACKS_PER_PROCESS = 64, MAX_WITH_GPU_STREAMS = 1024 };

struct owner {
    const struct cr_trace_process *process;
    const struct cr_trace_thread *thread;
    uint64_t track;
    struct gpu_title gpu;
};

struct band {
    struct row *row;
    int64_t free_ns;
};

struct bands {
    struct export *export;
    struct spool *spool;
    struct dictionary owner_keys;
    GArray *owners;
    GHashTable *track_counts; /* By process. */
    uint32_t owner;           /* Whose items are being read. */
    GSequence *by_free_time;  /* Its bands. */
    uint32_t band_count;
    struct restored_event restored;
};

struct bands *bands_new(struct export *export)
{
    struct bands *bands = g_new0(struct bands, 1);

    bands->export = export;
    bands->spool = spool_new(export->output);
    bands->owners = g_array_new(FALSE, FALSE, sizeof(struct owner));
    bands->track_counts = g_hash_table_new(NULL, NULL);
    bands->by_free_time = g_sequence_new(g_free);
    return bands;
}

void bands_free(struct bands *bands)
{
    spool_free(bands->spool);
    dictionary_clear(&bands->owner_keys);
    g_array_unref(bands->owners);
    g_hash_table_unref(bands->track_counts);
    g_sequence_free(bands->by_free_time);
    g_free(bands);
}

static uint32_t number_owner(struct bands *bands, const struct row *thread,
                             const struct cr_trace_event *event)
{
    const uint64_t track = event->args[0].u;
    const bool is_gpu = event->flags & CR_TRACE_GPU;
    struct owner owner = {thread->group->process, track ? NULL : thread->thread, .track = track};
    guint tracks = GPOINTER_TO_UINT(g_hash_table_lookup(bands->track_counts, thread->group));
    char key[48];

    if (track)
        g_snprintf(key, sizeof(key), "%" PRIu32 " %" PRIu64, thread->group->index, track);
    else
        g_snprintf(key, sizeof(key), "%" PRIu32, thread->index);
    if (track && tracks >= (is_gpu ? MAX_WITH_GPU_STREAMS : MAX_TRACKS_PER_PROCESS) &&
        !g_hash_table_contains(bands->owner_keys.numbers, key)) {
        owner.track = 0;
        g_snprintf(key, sizeof(key), "%" PRIu32 " others", thread->group->index);
    }

    uint32_t number = dictionary_number(&bands->owner_keys, key);
    if (number == bands->owners->len) {
        if (owner.track && is_gpu)
            g_snprintf(owner.gpu.text, sizeof(owner.gpu.text), "GPU %" PRIu64 " stream %" PRIu64,
                       label_find_integer(event, "device")->u,
                       label_find_integer(event, "stream")->u);
        g_array_append_val(bands->owners, owner);
        g_hash_table_insert(bands->track_counts, thread->group,
                            GUINT_TO_POINTER(tracks + (track != 0)));
    }
    return number;
}

void bands_add(struct bands *bands, const struct row *thread, const struct cr_trace_event *event)
{
    int64_t start_ns, end_ns;

    bands->export->interval_names = MAX(bands->export->interval_names, event->name->index + 1);
    export_interval(bands->export, event, &start_ns, &end_ns);
    stored_write(spool_add(bands->spool, number_owner(bands, thread, event), start_ns, end_ns,
                           stored_size(event)),
                 event);
}

static int compare_bands(const void *left, const void *right, void *unused)
{
    const struct band *a = left, *b = right;

    (void)unused;
    return COMPARE(a->free_ns, b->free_ns);
}

static GSequenceIter *add_band(struct bands *bands)
{
    const struct owner *owner = &g_array_index(bands->owners, struct owner, bands->owner);
    struct band *band = g_new0(struct band, 1);

    band->row = rows_add(&bands->export->rows, ROW_INTERVALS, owner->process, owner->thread);
    band->row->track = owner->track;
    band->row->gpu = owner->gpu;
    band->row->band = bands->band_count++;
    return g_sequence_prepend(bands->by_free_time, band);
}

bool bands_next(struct bands *bands, struct band_item *item)
{
    const struct spool_record *record = spool_next(bands->spool);

    if (!record)
        return false;
    if (record->group != bands->owner) {
        g_sequence_free(bands->by_free_time);
        bands->by_free_time = g_sequence_new(g_free);
        bands->owner = record->group;
        bands->band_count = 0;
    }

    GSequenceIter *first = g_sequence_get_begin_iter(bands->by_free_time);
    bool is_new =
        bands->band_count == 0 || ((struct band *)g_sequence_get(first))->free_ns > record->time;
    if (is_new)
        first = add_band(bands);

    struct band *band = g_sequence_get(first);
    band->free_ns = (int64_t)record->order;
    g_sequence_sort_changed(first, compare_bands, NULL);
    *item = (struct band_item){band->row, is_new, record->time, band->free_ns,
                               stored_read((const void *)record->data, &bands->restored)};
    return true;
}
