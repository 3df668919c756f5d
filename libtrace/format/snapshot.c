#include "libtrace/format/snapshot.h"

#include <stdlib.h>

enum entry { ENTRY_THREAD, ENTRY_PARKED, ENTRY_PHASE, ENTRY_TYPES };

struct codec {
    struct bytes *out;
    struct cursor in;
    snapshot_mention *mention;
    void *context;
};

static void put_id(struct codec *codec, enum definition_type type, uint32_t id)
{
    codec->mention(codec->context, type, id);
    bytes_put_uint(codec->out, id);
}

static uint32_t get_id(struct codec *codec, enum definition_type type)
{
    uint32_t id = cursor_below(&codec->in, FORMAT_MAX_IDS);

    codec->in.failed |= !codec->mention(codec->context, type, id);
    return id;
}

static void put_since(struct codec *codec, struct since since)
{
    put_id(codec, DEFINES_NAME, since.name);
    bytes_put_uint(codec->out, since.ns);
}

static struct since get_since(struct codec *codec)
{
    struct since since = {.name = get_id(codec, DEFINES_NAME)};

    since.ns = (int64_t)cursor_below(&codec->in, FORMAT_MAX_NS);
    return since;
}

static void put_frames(struct codec *codec, const struct frame *frames, uint32_t count)
{
    bytes_put_uint(codec->out, count);
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        put_since(codec, (struct since){frame->begin_ns, frame->name});
        put_id(codec, DEFINES_KIND, frame->kind);
        bytes_put_uint(codec->out, frame->arg);
        bytes_put_uint(codec->out, frame->flags);
        bytes_put_uint(codec->out, frame->unrecorded);
    }
}

/* `frames[0]` is what the others lie on. */
static void get_frames(struct codec *codec, struct frame *frames, uint32_t count,
                       uint16_t allowed_flags)
{
    for (struct frame *frame = frames + 1; frame <= frames + count; frame++) {
        struct since since = get_since(codec);

        *frame = (struct frame){.begin_ns = since.ns, .name = since.name};
        frame->kind = get_id(codec, DEFINES_KIND);
        frame->arg = cursor_uint(&codec->in);
        frame->flags = cursor_uint(&codec->in) & allowed_flags;
        frame->unrecorded = (uint32_t)cursor_uint(&codec->in);
        frame->inner_depth = frame->flags & FRAME_TRACK ? 0 : frame[-1].inner_depth + 1;
        frame->inner_depth -= frame->flags & FRAME_RELEASED && frame->inner_depth;
        codec->in.failed |= frame->flags & FRAME_TRACK &&
                            (!frame->arg || frame->flags & (FRAME_HELD | FRAME_RELEASED));
    }
}

static void put_parked(void *context, struct parked_track *parked)
{
    struct codec *codec = context;

    bytes_put_uint(codec->out, ENTRY_PARKED);
    put_id(codec, DEFINES_PROCESS, parked->process);
    bytes_put_uint(codec->out, parked->track);
    put_frames(codec, parked->frames, parked->count);
}

static void get_parked(struct codec *codec, struct stacks *stacks)
{
    uint32_t process = get_id(codec, DEFINES_PROCESS);
    uint64_t track = cursor_uint(&codec->in);
    uint32_t count = cursor_below(&codec->in, STACKS_MAX_DEPTH + 1);
    struct frame *frames = must_allocate((count + 1) * sizeof *frames);

    get_frames(codec, frames, count, FRAME_DOOMED | FRAME_OVER_DOOMED);
    if (codec->in.failed || !track || !stacks_park(stacks, process, track, frames + 1, count))
        codec->in.failed = true;
    free(frames);
}

static void put_thread(struct codec *codec, uint32_t slot, const struct thread_stack *thread)
{
    bytes_put_uint(codec->out, ENTRY_THREAD);
    put_id(codec, DEFINES_THREAD, slot);
    bytes_put_uint(codec->out, thread->exited);
    bytes_put_uint(codec->out, thread->dropped);
    bytes_put_uint(codec->out, thread->waits);
    bytes_put_uint(codec->out, thread->wait_ns);
    put_since(codec, thread->state);
    bytes_put_uint(codec->out, thread->frames[0].unrecorded);
    put_frames(codec, thread->frames + 1, thread->count - 1);
}

static void get_thread(struct codec *codec, struct stacks *stacks)
{
    uint32_t slot = get_id(codec, DEFINES_THREAD);

    if (codec->in.failed || slot >= stacks->thread_capacity || stacks->threads[slot].count != 1) {
        codec->in.failed = true;
        return;
    }
    struct thread_stack *thread = &stacks->threads[slot];
    thread->has_begun = true;
    thread->exited = cursor_uint(&codec->in);
    thread->dropped = cursor_uint(&codec->in);
    thread->waits = cursor_uint(&codec->in);
    thread->wait_ns = cursor_uint(&codec->in);
    thread->state = get_since(codec);
    thread->frames[0].unrecorded = (uint32_t)cursor_uint(&codec->in);

    uint32_t count = cursor_below(&codec->in, STACKS_MAX_DEPTH + 1);
    if (!stacks_make_room(stacks, thread, count)) {
        codec->in.failed = true;
        return;
    }
    get_frames(codec, thread->frames, count,
               FRAME_TRACK | FRAME_DOOMED | FRAME_OVER_DOOMED | FRAME_HELD | FRAME_RELEASED);
    thread->count += count;
    for (uint32_t i = 1; i <= count; i++)
        if (thread->frames[i].flags & FRAME_TRACK)
            thread->track = thread->frames[i].arg;
}

void snapshot_put(struct bytes *out, const struct stacks *stacks, snapshot_mention *mention,
                  void *context)
{
    struct codec codec = {.out = out, .mention = mention, .context = context};

    for (uint32_t slot = 0; slot < stacks->thread_capacity; slot++)
        if (stacks->threads[slot].frames)
            put_thread(&codec, slot, &stacks->threads[slot]);
    stacks_each_parked(stacks, put_parked, &codec);
    for (uint32_t process = 0; process < stacks->phase_capacity; process++) {
        if (!stacks->phases[process].name)
            continue;
        bytes_put_uint(out, ENTRY_PHASE);
        put_id(&codec, DEFINES_PROCESS, process);
        put_since(&codec, stacks->phases[process]);
    }
}

bool snapshot_get(struct cursor cursor, struct stacks *stacks, snapshot_mention *mention,
                  void *context)
{
    struct codec codec = {.in = cursor, .mention = mention, .context = context};

    while (cursor_has_more(&codec.in)) {
        enum entry entry = cursor_below(&codec.in, ENTRY_TYPES);

        if (entry == ENTRY_THREAD) {
            get_thread(&codec, stacks);
        } else if (entry == ENTRY_PARKED) {
            get_parked(&codec, stacks);
        } else {
            uint32_t process = get_id(&codec, DEFINES_PROCESS);

            ARRAY_REACH(stacks->phases, stacks->phase_capacity, process);
            stacks->phases[process] = get_since(&codec);
        }
    }
    return !codec.in.failed;
}

static void put_pause(struct bytes *out, enum trace_reach reach, uint32_t id, bool is_paused)
{
    if (!is_paused)
        return;
    bytes_put_uint(out, reach);
    bytes_put_uint(out, id);
}

void snapshot_put_pauses(struct bytes *out, const struct stacks *stacks)
{
    put_pause(out, TRACE_REACH_SESSION, 0, stacks->is_paused);
    for (uint32_t id = 0; id < stacks->paused_capacity; id++)
        put_pause(out, TRACE_REACH_PROCESS, id, stacks->paused_processes[id]);
    for (uint32_t id = 0; id < stacks->thread_capacity; id++) {
        put_pause(out, TRACE_REACH_THREAD, id, stacks_is_paused(stacks, id, TRACE_REACH_THREAD));
        put_pause(out, TRACE_REACH_CUT, id, stacks_is_paused(stacks, id, TRACE_REACH_CUT));
    }
}

bool snapshot_get_pauses(struct cursor cursor, struct stacks *stacks)
{
    while (cursor_has_more(&cursor)) {
        const uint64_t reach = cursor_uint(&cursor);
        const uint32_t id = cursor_below(&cursor, FORMAT_MAX_IDS);

        if (reach == TRACE_REACH_THREAD || reach == TRACE_REACH_CUT)
            cursor.failed |= id >= stacks->thread_capacity || !stacks->threads[id].frames;
        if (!cursor.failed)
            stacks_set_paused(stacks, id, reach, true);
    }
    return !cursor.failed;
}
