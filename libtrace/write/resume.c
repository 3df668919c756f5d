/* Finds where a stream stopped, so that a new writer can go on exactly there. */
#include <stdlib.h>

#include "libtrace/read/load.h"
#include "libtrace/write/private.h"

struct replay {
    struct load_shared shared;
    struct load load;
    struct trace_stream stream;
    struct chunk_header last;
    struct writer_backlog backlog;
};

/* The last key chunk that no unfinished write can precede. */
static uint64_t find_start(const struct chunk_file *file, const struct replay *replay)
{
    struct chunk_header header;

    for (uint64_t offset = file->size; chunk_file_find_before(file, offset, &header);
         offset = header.offset)
        if (header.segment_id != replay->backlog.id || header.sequence < replay->backlog.released)
            return header.key_offset;
    return 0;
}

static void replay_chunk(struct replay *replay)
{
    struct load *load = &replay->load;
    const struct chunk_header *header = &replay->shared.chunk.header;

    if (header->flags & CHUNK_KEY)
        stacks_clear(&load->stacks);
    if (!load_status(load))
        return;
    replay->last = *header;
    if (header->segment_id != replay->backlog.id || !load_definitions(load) ||
        (header->flags & CHUNK_KEY && !load_snapshot(load)) || !load_events(load))
        return;
    for (uint32_t i = 0; i < load->decoded.event_count; i++) {
        struct stack_event event = load_event_at(load, i);

        if (stacks_follow(event.type))
            stacks_apply(&load->stacks, &event);
    }
}

/* Returns where the next chunk goes, or UINT64_MAX for a newer format. */
static uint64_t replay_file(const struct chunk_file *file, struct replay *replay)
{
    struct chunk *chunk = &replay->shared.chunk;
    uint64_t offset = find_start(file, replay);

    for (;;) {
        enum chunk_state state = chunk_file_read(file, offset, chunk);
        struct chunk_header next;

        if (state == CHUNK_NEWER)
            return UINT64_MAX;
        if (state == CHUNK_INTACT) {
            replay_chunk(replay);
            offset += chunk->header.size;
            continue;
        }
        bool has_next = state != CHUNK_ABSENT && chunk_file_find_after(file, offset + 1, &next);
        bool backlog_has_it = has_next && next.segment_id == replay->backlog.id &&
                              (replay->last.size ? replay->last.sequence + 1 : next.sequence - 1) >=
                                  replay->backlog.released;
        if (backlog_has_it || (!has_next && state != CHUNK_BROKEN))
            return offset;
        if (!has_next)
            return file->size;
        offset = next.offset;
    }
}

static bool replay_stream(struct store *store, const char *session, struct replay *replay)
{
    struct file_list files = {0};
    uint64_t end = 0;

    folder_list_at(store->place, ".", &files);
    bool fine = store_open_file(store, files.count ? files.numbers[files.count - 1] : 1);
    for (size_t i = files.count; fine && i-- > 0 && !replay->last.size;) {
        struct chunk_file file;

        if (!chunk_file_open_at(&file, store->place, ".", files.numbers[i])) {
            fine = trace_fail(store->error, "cannot read file %u in %s", files.numbers[i],
                              store->directory);
            break;
        }
        uint64_t file_end = replay_file(&file, replay);
        chunk_file_close(&file);
        if (file_end == UINT64_MAX)
            fine = trace_fail(store->error, "%s is in %s", store->directory,
                              chunk_refusal(&replay->shared.chunk.header).text);
        if (i == files.count - 1)
            end = file_end;
    }
    free(files.numbers);

    const char *owner = replay->load.facts.session;
    if (fine && *owner && strcmp(owner, session) != 0)
        return trace_fail(store->error,
                          "%s holds the trace of session \"%s\", not \"%s\": choose another folder",
                          store->directory, owner, session);
    return fine && store_cut(store, end);
}

bool resume_stream(struct store *store, struct writer_backlog backlog, struct stream_state *state)
{
    struct replay replay = {.backlog = backlog};

    load_shared_init(&replay.shared, NULL);
    replay.load.shared = &replay.shared;
    replay.load.map.stream = &replay.stream;

    bool fine = replay_stream(store, state->facts.session, &replay);
    if (fine) {
        if (replay.last.segment_id != backlog.id)
            stacks_clear(&replay.load.stacks);
        free(state->status.rings);
        stacks_clear(&state->stacks);
        state->next = replay.last;
        state->status = replay.load.status;
        state->stacks = replay.load.stacks;
        replay.load.status = (struct status){0};
        replay.load.stacks = (struct stacks){0};
    }
    load_free(&replay.load);
    load_shared_free(&replay.shared);
    return fine;
}
