#include "libtrace/format/calls.h"

#include "libtrace/include/samples.h"

struct bytes *calls_draft_add(struct calls_draft *draft, enum calls_list list, uint32_t id)
{
    bytes_put_int(&draft->entries[list], (int64_t)id - draft->last_ids[list]);
    draft->last_ids[list] = id;
    draft->counts[list]++;
    return &draft->entries[list];
}

void calls_draft_put(struct bytes *column, uint64_t key_sequence, struct calls_draft *draft)
{
    bytes_put_uint(column, key_sequence);
    for (enum calls_list list = 0; list < CALLS_LISTS; list++) {
        bytes_put_uint(column, draft->counts[list]);
        bytes_put(column, draft->entries[list].data, draft->entries[list].size);
        bytes_free(&draft->entries[list]);
    }
    *draft = (struct calls_draft){0};
}

void stored_frame_put(struct bytes *out, const struct stored_frame *frame)
{
    bytes_put_uint(out, frame->kind);
    bytes_put_uint(out, frame->function);
    bytes_put_uint(out, frame->object);
    bytes_put_uint(out, frame->file);
    bytes_put_uint(out, frame->line);
}

struct stored_frame stored_frame_get(struct cursor *cursor)
{
    struct stored_frame frame;

    frame.kind = cursor_below(cursor, TRACE_FRAME_UNKNOWN);
    frame.function = cursor_below(cursor, CALLS_MAX_IDS);
    frame.object = cursor_below(cursor, CALLS_MAX_IDS);
    frame.file = cursor_below(cursor, CALLS_MAX_IDS);
    frame.line = cursor_below(cursor, UINT32_MAX);
    return frame;
}

/* The caller is mostly the call just before. */
void stored_call_put(struct bytes *out, uint32_t id, struct stored_call call)
{
    bytes_put_uint(out, call.caller ? id - call.caller : 0);
    bytes_put_uint(out, call.frame);
}

struct stored_call stored_call_get(struct cursor *cursor, uint32_t id)
{
    const uint32_t back = cursor_below(cursor, id);

    return (struct stored_call){back ? id - back : 0, cursor_below(cursor, CALLS_MAX_IDS)};
}
