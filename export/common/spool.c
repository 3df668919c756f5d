#include "export/common/spool.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "export/common/sink.h"
#include "libtrace/include/compare.h"

/* Holds the run being gathered, and later the buffers of all runs. */
enum { MEMORY_BYTES = 16 << 20, RECORDS_BETWEEN_CHECKS = 1 << 14 };

/* A sorted stretch of the file. */
struct run {
    off_t offset, end; /* What is not read yet. */
    char *buffer, *next, *filled;
};

struct spool {
    struct output *output;
    struct sink *sink;
    off_t written;
    char *memory;
    size_t used;
    size_t largest;
    GPtrArray *gathered;
    GArray *runs;
    size_t buffer_size; /* Of a run, once reading has begun. */
    struct run **heap;
    size_t heap_count;
    uint64_t added, returned;
};

static size_t stride(size_t size)
{
    return sizeof(struct spool_record) + (size + 7) / 8 * 8;
}

static int compare_keys(const struct spool_record *a, const struct spool_record *b)
{
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return COMPARE(a->order, b->order);
}

static int compare_gathered(const void *a, const void *b)
{
    return compare_keys(*(struct spool_record *const *)a, *(struct spool_record *const *)b);
}

struct spool *spool_new(struct output *output)
{
    struct spool *spool = g_new0(struct spool, 1);

    spool->output = output;
    spool->memory = g_malloc(MEMORY_BYTES);
    spool->gathered = g_ptr_array_new();
    spool->runs = g_array_new(FALSE, FALSE, sizeof(struct run));
    return spool;
}

void spool_free(struct spool *spool)
{
    if (spool->sink)
        sink_close(spool->sink);
    g_free(spool->memory);
    g_free(spool->heap);
    g_ptr_array_unref(spool->gathered);
    g_array_unref(spool->runs);
    g_free(spool);
}

static void write_run(struct spool *spool)
{
    struct run run = {.offset = spool->written, .end = spool->written + (off_t)spool->used};

    if (!spool->sink)
        spool->sink = sink_adopt(spool->output, output_create_scratch(spool->output));
    g_ptr_array_sort(spool->gathered, compare_gathered); /* GLib's sort is stable. */
    for (guint i = 0; i < spool->gathered->len; i++) {
        const struct spool_record *record = spool->gathered->pdata[i];

        sink_write(spool->sink, record, stride(record->size));
    }
    sink_flush(spool->sink);
    g_array_append_val(spool->runs, run);
    g_ptr_array_set_size(spool->gathered, 0);
    spool->written = run.end;
    spool->used = 0;
}

void *spool_add(struct spool *spool, uint32_t group, int64_t time, uint64_t order, size_t size)
{
    if (spool->used + stride(size) > MEMORY_BYTES)
        write_run(spool);

    struct spool_record *record = memset(spool->memory + spool->used, 0, stride(size));
    *record = (struct spool_record){size, group, time, order};
    g_ptr_array_add(spool->gathered, record);
    spool->used += stride(size);
    spool->largest = MAX(spool->largest, stride(size));
    spool->added++;
    return record->data;
}

static const struct spool_record *head_of(const struct run *run)
{
    return (const struct spool_record *)run->next;
}

/* Brings a whole record to the head of the run. Returns false if there is none. */
static bool refill(struct spool *spool, struct run *run)
{
    size_t left = run->filled - run->next;

    if (left >= spool->largest || run->offset == run->end)
        return left > 0;

    size_t wanted = MIN(spool->buffer_size - left, (size_t)(run->end - run->offset));
    run->next = memmove(run->buffer, run->next, left);
    errno = EIO;
    if (pread(spool->sink->file, run->buffer + left, wanted, run->offset) != (ssize_t)wanted) {
        output_fail(spool->output, "cannot read back a temporary file: %s", g_strerror(errno));
        return false;
    }
    run->offset += (off_t)wanted;
    run->filled = run->buffer + left + wanted;
    return true;
}

static bool comes_first(const struct run *a, const struct run *b)
{
    int order = compare_keys(head_of(a), head_of(b));

    return order < 0 || (order == 0 && a < b);
}

static void sift_down(struct spool *spool, size_t at)
{
    struct run **heap = spool->heap;

    for (size_t child; (child = 2 * at + 1) < spool->heap_count; at = child) {
        struct run *parent = heap[at];

        child += child + 1 < spool->heap_count && comes_first(heap[child + 1], heap[child]);
        if (comes_first(parent, heap[child]))
            return;
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void start_merging(struct spool *spool)
{
    write_run(spool);

    size_t count = spool->runs->len;
    spool->buffer_size = MAX(MEMORY_BYTES / count / 8 * 8, 2 * spool->largest);
    spool->memory = g_realloc(spool->memory, count * spool->buffer_size);
    spool->heap = g_new(struct run *, count);
    for (size_t i = 0; i < count; i++) {
        struct run *run = &g_array_index(spool->runs, struct run, i);

        run->buffer = run->next = run->filled = spool->memory + i * spool->buffer_size;
        if (refill(spool, run))
            spool->heap[spool->heap_count++] = run;
    }
    for (size_t i = spool->heap_count; i-- > 0;)
        sift_down(spool, i);
}

const struct spool_record *spool_next(struct spool *spool)
{
    if (spool->returned == spool->added || !output_is_sound(spool->output))
        return NULL;
    if (!spool->heap) {
        start_merging(spool);
    } else {
        struct run *run = spool->heap[0];

        run->next += stride(head_of(run)->size);
        if (!refill(spool, run))
            spool->heap[0] = spool->heap[--spool->heap_count];
        sift_down(spool, 0);
    }
    if (++spool->returned % RECORDS_BETWEEN_CHECKS == 0)
        output_progress(spool->output, (double)spool->returned / (double)spool->added);
    return spool->heap_count > 0 && !spool->output->error ? head_of(spool->heap[0]) : NULL;
}
