/*
 * pprof's profile.proto, compressed with gzip. Protobuf lets the items of different lists
 * alternate, so each text, function and location is written when it is first needed.
 */
#include <stdio.h>
#include <zlib.h>

#include "export/common/protobuf.h"
#include "export/common/sink.h"
#include "export/common/stack_sums.h"

/* Field numbers, by message. */
enum {
    PROFILE_VALUE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_TEXT = 6,
    PROFILE_START = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
};
enum { ITEM_ID = 1 };
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
/* Its last four flags say that names, files, lines and inlined frames need no looking up. */
enum { MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINED = 10 };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8 };
enum { MAX_TALLIES = 1 << 19 }; /* Past it they are written and begin anew. Readers add them up. */

/* The samples that differ only in their time. */
struct tally {
    const struct row *row;
    const struct cr_trace_name *span;
    const struct cr_trace_call *call;
    uint64_t count, ns;
};

struct pprof {
    struct stack_sums sums; /* Used for spans. */
    struct sink *sink;
    z_stream gzip;
    struct dictionary texts;
    GArray *mappings;      /* Flags, by the text of the object. Its id is that text's plus 1. */
    GHashTable *functions; /* Ids, by function and file. */
    GArray *locations;     /* Flags, by call or by a span's name. Its id is that index plus 1. */
    GHashTable *tallies;
    GPtrArray *in_order; /* The same tallies. */
    int64_t period_ns;
    GByteArray *item; /* Room for the one being made. */
};

static void compress_more(struct pprof *pprof, char *bytes, size_t size, int flush)
{
    z_stream *gzip = &pprof->gzip;

    gzip->next_in = (Bytef *)bytes;
    gzip->avail_in = size;
    do {
        gzip->next_out = (Bytef *)sink_reserve(pprof->sink);
        gzip->avail_out = SINK_ROOM;
        deflate(gzip, flush);
        pprof->sink->next = (char *)gzip->next_out;
    } while (gzip->avail_out == 0);
}

/* Makes room for so many numbers, and a text. Whatever the item refers to must be written before.
 */
static char *begin_item(struct pprof *pprof, unsigned field, size_t numbers)
{
    g_byte_array_set_size(pprof->item, 16 * (numbers + 16) + 3 * LABEL_MAX_BYTES);
    return begin_nested((char *)pprof->item->data, field);
}

static void write_until(struct pprof *pprof, const char *end)
{
    char *start = (char *)pprof->item->data;

    compress_more(pprof, start, end - start, Z_NO_FLUSH);
}

static uint32_t text_id(struct pprof *pprof, const char *text)
{
    uint32_t known = pprof->texts.count, id = dictionary_number(&pprof->texts, text);

    if (id == known) {
        begin_item(pprof, PROFILE_TEXT, 0);
        write_until(pprof, put_text((char *)pprof->item->data, PROFILE_TEXT, text));
    }
    return id;
}

static void write_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    uint32_t name_id = text_id(pprof, name), unit_id = text_id(pprof, unit);
    char *item = begin_item(pprof, field, 0);

    write_until(pprof, end_nested(item, put_number(put_number(item, TYPE_NAME, name_id), TYPE_UNIT,
                                                   unit_id)));
}

static uint32_t mapping_id(struct pprof *pprof, const char *object)
{
    uint32_t file = text_id(pprof, object), *is_written = export_slot(pprof->mappings, file);

    if (!*is_written) {
        char *item = begin_item(pprof, PROFILE_MAPPING, 0);
        char *to = put_number(put_number(item, ITEM_ID, file + 1), MAPPING_FILE, file);

        for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINED; flag++)
            to = put_number(to, flag, true);
        write_until(pprof, end_nested(item, to));
        *is_written = true;
    }
    return file + 1;
}

static uint32_t function_id(struct pprof *pprof, const struct cr_trace_call *call)
{
    const struct cr_trace_function *function = call->function;
    uint32_t file = text_id(pprof, call->file);
    void *key = export_pair(function->index, file);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(pprof->functions, key));

    if (id)
        return id;
    id = g_hash_table_size(pprof->functions) + 1;
    g_hash_table_insert(pprof->functions, key, GUINT_TO_POINTER(id));

    uint32_t name = text_id(pprof, function->name->text);
    char *item = begin_item(pprof, PROFILE_FUNCTION, 0);
    char *to = put_number(put_number(item, ITEM_ID, id), FUNCTION_NAME, name);
    write_until(pprof, end_nested(item, put_number(to, FUNCTION_FILE, file)));
    return id;
}

/* A location is a call, and those that it is inlined into. This is the call beyond them. */
static const struct cr_trace_call *next_location(const struct cr_trace_call *call)
{
    while (call->kind == CR_TRACE_FRAME_INLINED && call->caller)
        call = call->caller;
    return call->caller;
}

static void write_location(struct pprof *pprof, const struct cr_trace_call *first)
{
    uint32_t *is_written = export_slot(pprof->locations, first->index);
    const struct cr_trace_call *end = next_location(first);
    size_t lines = 0;

    if (*is_written)
        return;
    *is_written = true;
    for (const struct cr_trace_call *call = first; call != end; call = call->caller, lines++)
        function_id(pprof, call);

    uint32_t mapping = mapping_id(pprof, first->function->object);
    char *item = begin_item(pprof, PROFILE_LOCATION, 2 * lines);
    char *to = put_number(put_number(item, ITEM_ID, first->index + 1), LOCATION_MAPPING, mapping);
    for (const struct cr_trace_call *call = first; call != end; call = call->caller) {
        char *line = begin_nested(to, LOCATION_LINE);

        to = put_number(line, LINE_FUNCTION, function_id(pprof, call));
        to = end_nested(line, put_number(to, LINE_NUMBER, call->line));
    }
    write_until(pprof, end_nested(item, to));
}

/* ---- Samples ---- */

struct labels {
    unsigned count;
    uint32_t keys[6], texts[6];
};

static void add_label(struct pprof *pprof, struct labels *labels, const char *key, const char *text)
{
    if (!*text)
        return;
    labels->keys[labels->count] = text_id(pprof, key);
    labels->texts[labels->count++] = text_id(pprof, text);
}

/* As text, since pprof drops a number that is 0. */
static void add_number_label(struct pprof *pprof, struct labels *labels, const char *key,
                             int32_t number)
{
    char text[16];

    snprintf(text, sizeof text, "%d", number);
    add_label(pprof, labels, key, number < 0 ? "" : text);
}

static void write_tally(struct pprof *pprof, const struct tally *tally)
{
    const struct cr_trace_thread *thread = tally->row->thread;
    const uint32_t depth = tally->call->depth;
    struct labels labels = {0};

    add_label(pprof, &labels, "host", thread->process->stream->host);
    add_number_label(pprof, &labels, "rank", thread->process->rank);
    add_number_label(pprof, &labels, "pid", thread->process->pid);
    add_number_label(pprof, &labels, "tid", thread->tid);
    add_label(pprof, &labels, "thread", thread->name);
    add_label(pprof, &labels, "span", tally->span ? tally->span->text : "");
    for (const struct cr_trace_call *call = tally->call; call; call = next_location(call))
        write_location(pprof, call);

    char *item = begin_item(pprof, PROFILE_SAMPLE, depth), *to = item;
    for (const struct cr_trace_call *call = tally->call; call; call = next_location(call))
        to = put_number(to, SAMPLE_LOCATION, call->index + 1);
    to = put_number(put_number(to, SAMPLE_VALUE, tally->count), SAMPLE_VALUE, tally->ns);
    for (unsigned i = 0; i < labels.count; i++) {
        char *label = begin_nested(to, SAMPLE_LABEL);

        to = put_number(label, LABEL_KEY, labels.keys[i]);
        to = end_nested(label, put_number(to, LABEL_TEXT, labels.texts[i]));
    }
    write_until(pprof, end_nested(item, to));
}

static void write_tallies(struct pprof *pprof)
{
    for (guint i = 0; i < pprof->in_order->len; i++)
        write_tally(pprof, pprof->in_order->pdata[i]);
    g_ptr_array_set_size(pprof->in_order, 0);
    g_hash_table_remove_all(pprof->tallies);
}

static guint hash_tally(const void *pointer)
{
    const struct tally *tally = pointer;

    return (tally->row->index * 2654435761u + tally->call->index) * 31 + g_direct_hash(tally->span);
}

static gboolean tallies_are_equal(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct tally, count)) == 0;
}

/* pprof names a profile after its first mapping, which should be the program's. */
static void write_first_mapping(struct pprof *pprof, const struct cr_trace_call *call)
{
    while (call->caller)
        call = call->caller;
    if (pprof->mappings->len == 0 && strcmp(call->function->name->text, "_start") == 0)
        mapping_id(pprof, call->function->object);
}

static void add_sample(void *self, struct row *row, const struct stack_sample *sample)
{
    struct pprof *pprof = self;
    struct tally model = {row, row_top(row)->name, sample->call, 0, 0};
    struct tally *tally = g_hash_table_lookup(pprof->tallies, &model);

    if (!tally) {
        write_first_mapping(pprof, sample->call);
        g_hash_table_add(pprof->tallies, tally = g_memdup2(&model, sizeof model));
        g_ptr_array_add(pprof->in_order, tally);
    }
    tally->count++;
    tally->ns += pprof->period_ns = sample->period_ns;
    if (pprof->in_order->len == MAX_TALLIES)
        write_tallies(pprof);
}

/* ---- Spans, where a trace has no samples ---- */

static void write_spans(void *self, const GPtrArray *names, trace_sum self_ns)
{
    struct pprof *pprof = self;

    for (guint i = 0; i < names->len; i++) {
        const struct cr_trace_name *name = names->pdata[i];
        struct cr_trace_function function = {name, "", name->index};

        write_location(pprof, &(struct cr_trace_call){
                                  .function = &function, .file = "", .index = name->index});
    }

    char *item = begin_item(pprof, PROFILE_SAMPLE, names->len), *to = item;
    for (guint i = 0; i < names->len; i++)
        to = put_number(to, SAMPLE_LOCATION,
                        ((const struct cr_trace_name *)names->pdata[i])->index + 1);
    write_until(pprof, end_nested(item, put_number(to, SAMPLE_VALUE, MIN(self_ns, INT64_MAX))));
}

/* ---- Both ---- */

static void start(struct pprof *pprof)
{
    struct pool *pool = &pprof->sums.export->pool;

    pprof->sums.write = write_spans;
    stack_sums_init(&pprof->sums);
    pprof->sink = sink_open(pprof->sums.export->output, "");
    if (deflateInit2(&pprof->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        output_fail(pprof->sums.export->output, "cannot start to compress: out of memory");
    pprof->mappings = POOL_ARRAY(pool, uint32_t);
    pprof->locations = POOL_ARRAY(pool, uint32_t);
    pprof->functions = POOL_TABLE(pool, NULL);
    pprof->tallies =
        POOL_OWN(pool, g_hash_table_new_full(hash_tally, tallies_are_equal, g_free, NULL),
                 g_hash_table_unref);
    pprof->in_order = POOL_OWN(pool, g_ptr_array_new(), g_ptr_array_unref);
    pprof->item = POOL_OWN(pool, g_byte_array_new(), g_byte_array_unref);
    text_id(pprof, "");
}

static void start_samples(void *self)
{
    start(self);
    write_type(self, PROFILE_VALUE_TYPE, "samples", "count");
    write_type(self, PROFILE_VALUE_TYPE, "cpu", "nanoseconds");
    write_type(self, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
}

static void start_spans(void *self)
{
    start(self);
    write_type(self, PROFILE_VALUE_TYPE, "spans", "nanoseconds");
}

static void finish(void *self)
{
    struct pprof *pprof = self;
    const struct export *export = pprof->sums.export;
    const struct cr_summary *read = cr_read_summary(export->reader);
    char ending[48];

    write_tallies(pprof);
    stack_sums_write(&pprof->sums);

    char *to =
        put_number(ending, PROFILE_START, (uint64_t) export->start_realtime_ns + read->first_ns);
    to = put_number(to, PROFILE_DURATION, read->last_ns - read->first_ns);
    to = put_number(to, PROFILE_PERIOD, pprof->period_ns);
    compress_more(pprof, ending, to - ending, Z_FINISH);
    deflateEnd(&pprof->gzip);
    sink_close(pprof->sink);
    dictionary_clear(&pprof->texts);
}

static const struct exporter of_samples = {
    .state_size = sizeof(struct pprof),
    .start = start_samples,
    .stack_sample = add_sample,
    .finish = finish,
};

const struct exporter pprof_exporter = {
    .name = "pprof",
    .purpose = "pprof, and the tools that read its profiles (one file)",
    .layout = OUTPUT_BINARY,
    .main_file = ".pb.gz",
    .of_samples = &of_samples,
    .prefers_samples = true,
    .state_size = sizeof(struct pprof),
    .start = start_spans,
    .open = stack_sums_open,
    .close = stack_sums_close,
    .finish = finish,
};
