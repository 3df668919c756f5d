#include "sampler/call_table.h"

#include <glib.h>

#include "libtrace/format/calls.h"
#include "libtrace/format/format.h"
#include "libtrace/include/samples.h"

struct entry {
    uint64_t written_after; /* The key chunk's sequence number plus 1, or 0. */
    union {
        char *text;
        struct stored_frame frame;
        struct {
            struct stored_call call;
            uint32_t depth;
        };
    };
};

struct call_table {
    GArray *entries[CALLS_LISTS]; /* By id. */
    GHashTable *text_ids;
    GArray *used; /* Ids of stacks. */
    uint64_t key_sequence;
    struct calls_draft draft; /* Empty except during call_table_write(). */
};

static struct entry *entry_at(struct call_table *table, enum calls_list list, uint32_t id)
{
    if (id >= table->entries[list]->len)
        g_array_set_size(table->entries[list], id + 1);
    return &g_array_index(table->entries[list], struct entry, id);
}

struct call_table *call_table_new(void)
{
    struct call_table *table = g_new0(struct call_table, 1);

    for (enum calls_list list = 0; list < CALLS_LISTS; list++)
        table->entries[list] = g_array_new(false, true, sizeof(struct entry));
    table->text_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    table->used = g_array_new(false, false, sizeof(uint32_t));
    return table;
}

void call_table_free(struct call_table *table)
{
    for (enum calls_list list = 0; list < CALLS_LISTS; list++)
        g_array_unref(table->entries[list]);
    g_hash_table_unref(table->text_ids);
    g_array_unref(table->used);
    g_free(table);
}

static uint32_t text_id(struct call_table *table, const char *text)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->text_ids, text));

    if (id || !*text || g_hash_table_size(table->text_ids) + 1 == CALLS_MAX_IDS)
        return id;
    id = g_hash_table_size(table->text_ids) + 1;
    entry_at(table, CALLS_TEXTS, id)->text = g_strdup(text);
    g_hash_table_insert(table->text_ids, entry_at(table, CALLS_TEXTS, id)->text,
                        GUINT_TO_POINTER(id));
    return id;
}

void call_table_add_frame(struct call_table *table, uint32_t id, const struct sink_frame *frame)
{
    _Static_assert((int)SINK_INLINED == TRACE_FRAME_INLINED && (int)SINK_CUT == TRACE_FRAME_CUT &&
                       (int)SINK_KERNEL == TRACE_FRAME_KERNEL,
                   "a frame's kind is stored as it is");
    entry_at(table, CALLS_FRAMES, id)->frame = (struct stored_frame){
        frame->kind, text_id(table, frame->function), text_id(table, frame->object),
        text_id(table, frame->file), frame->line};
}

void call_table_add_stack(struct call_table *table, uint32_t id, uint32_t parent, uint32_t frame)
{
    const uint32_t depth = entry_at(table, CALLS_CALLS, parent)->depth + 1;
    struct entry *entry = entry_at(table, CALLS_CALLS, id);

    entry->call = (struct stored_call){parent, frame};
    entry->depth = depth;
}

void call_table_use(struct call_table *table, uint32_t stack)
{
    g_array_append_val(table->used, stack);
}

void call_table_write_key(struct call_table *table, uint64_t sequence, struct bytes *column)
{
    table->key_sequence = sequence;
    calls_draft_put(column, sequence, &table->draft);
}

static bool is_missing(struct call_table *table, enum calls_list list, uint32_t id)
{
    return id && entry_at(table, list, id)->written_after != table->key_sequence + 1;
}

static struct bytes *begin_entry(struct call_table *table, enum calls_list list, uint32_t id)
{
    entry_at(table, list, id)->written_after = table->key_sequence + 1;
    return calls_draft_add(&table->draft, list, id);
}

static void write_frame(struct call_table *table, uint32_t id)
{
    const struct stored_frame frame = entry_at(table, CALLS_FRAMES, id)->frame;
    const uint32_t texts[] = {frame.function, frame.object, frame.file};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *text = entry_at(table, CALLS_TEXTS, texts[i])->text;

        if (is_missing(table, CALLS_TEXTS, texts[i]))
            bytes_put_string(begin_entry(table, CALLS_TEXTS, texts[i]), text,
                             strnlen(text, FORMAT_MAX_STRING));
    }
    stored_frame_put(begin_entry(table, CALLS_FRAMES, id), &frame);
}

static void write_stack(struct call_table *table, uint32_t id)
{
    uint32_t missing[TRACE_MAX_CALL_DEPTH], count = 0;

    /* Left undefined, it is shown as unknown. */
    if (entry_at(table, CALLS_CALLS, id)->depth >= TRACE_MAX_CALL_DEPTH)
        return;
    for (; is_missing(table, CALLS_CALLS, id); id = entry_at(table, CALLS_CALLS, id)->call.caller)
        missing[count++] = id;
    while (count--) {
        const struct stored_call call = entry_at(table, CALLS_CALLS, missing[count])->call;

        if (is_missing(table, CALLS_FRAMES, call.frame))
            write_frame(table, call.frame);
        stored_call_put(begin_entry(table, CALLS_CALLS, missing[count]), missing[count], call);
    }
}

void call_table_write(struct call_table *table, struct bytes *column)
{
    if (!table->used->len)
        return;
    for (guint i = 0; i < table->used->len; i++)
        write_stack(table, g_array_index(table->used, uint32_t, i));
    g_array_set_size(table->used, 0);
    calls_draft_put(column, table->key_sequence, &table->draft);
}
