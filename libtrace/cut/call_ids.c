#include "libtrace/cut/call_ids.h"

#include <string.h>

enum { TEXTS_PER_CALL = 3 };

void call_ids_init(struct call_ids *calls)
{
    *calls = (struct call_ids){.used = g_ptr_array_new()};
    for (int list = 0; list < CALLS_LISTS; list++) {
        calls->ids[list] = g_hash_table_new(NULL, NULL);
        calls->stored[list] = g_hash_table_new(NULL, NULL);
    }
}

void call_ids_free(struct call_ids *calls)
{
    for (int list = 0; list < CALLS_LISTS; list++) {
        g_hash_table_unref(calls->ids[list]);
        g_hash_table_unref(calls->stored[list]);
    }
    g_ptr_array_unref(calls->used);
}

static uint32_t id_of(struct call_ids *calls, enum calls_list list, const void *item)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(calls->ids[list], item));

    if (!id) {
        id = g_hash_table_size(calls->ids[list]) + 1;
        g_hash_table_insert(calls->ids[list], (void *)item, GUINT_TO_POINTER(id));
    }
    return id;
}

/* A caller's id must be the lower. The depth is at most TRACE_MAX_CALL_DEPTH. */
static uint32_t number_call(struct call_ids *calls, const struct trace_call *call)
{
    if (call->caller && !g_hash_table_contains(calls->ids[CALLS_CALLS], call))
        number_call(calls, call->caller);
    return id_of(calls, CALLS_CALLS, call);
}

uint32_t call_ids_use(struct call_ids *calls, const struct trace_call *call)
{
    g_ptr_array_add(calls->used, (void *)call);
    return number_call(calls, call);
}

bool call_ids_are_scarce(const struct call_ids *calls)
{
    return TEXTS_PER_CALL * (g_hash_table_size(calls->ids[CALLS_CALLS]) + TRACE_MAX_CALL_DEPTH) >=
           CALLS_MAX_IDS;
}

void call_ids_forget(struct call_ids *calls)
{
    for (int list = 0; list < CALLS_LISTS; list++)
        g_hash_table_remove_all(calls->ids[list]);
    g_ptr_array_set_size(calls->used, 0);
}

static uint32_t store_text(struct call_ids *calls, struct calls_draft *draft, const char *text)
{
    const uint32_t id = *text ? id_of(calls, CALLS_TEXTS, text) : 0;

    if (id && g_hash_table_add(calls->stored[CALLS_TEXTS], (void *)text))
        bytes_put_string(calls_draft_add(draft, CALLS_TEXTS, id), text, strlen(text));
    return id;
}

static uint32_t store_call(struct call_ids *calls, struct calls_draft *draft,
                           const struct trace_call *call)
{
    const uint32_t id = call ? id_of(calls, CALLS_CALLS, call) : 0;

    if (!id || !g_hash_table_add(calls->stored[CALLS_CALLS], (void *)call))
        return id;
    const uint32_t caller = store_call(calls, draft, call->caller);
    /* A frame without a function is read as an unknown one. */
    struct stored_frame frame = {0};
    if (call->kind != TRACE_FRAME_UNKNOWN) {
        frame = (struct stored_frame){.kind = call->kind, .line = call->line};
        frame.function = store_text(calls, draft, call->function->name->text);
        frame.object = store_text(calls, draft, call->function->object);
        frame.file = store_text(calls, draft, call->file);
    }
    stored_frame_put(calls_draft_add(draft, CALLS_FRAMES, id), &frame);
    stored_call_put(calls_draft_add(draft, CALLS_CALLS, id), id, (struct stored_call){caller, id});
    return id;
}

void call_ids_put(struct call_ids *calls, struct bytes *column, bool is_key, uint64_t sequence)
{
    struct calls_draft draft = {0};

    if (is_key) {
        calls->key_sequence = sequence;
        for (int list = 0; list < CALLS_LISTS; list++)
            g_hash_table_remove_all(calls->stored[list]);
    } else {
        for (guint i = 0; i < calls->used->len; i++)
            store_call(calls, &draft, calls->used->pdata[i]);
        /* The last may be that of an event which did not fit, and goes into the next chunk. */
        if (calls->used->len)
            g_ptr_array_remove_range(calls->used, 0, calls->used->len - 1);
    }
    calls_draft_put(column, calls->key_sequence, &draft);
}
