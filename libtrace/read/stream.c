#include "libtrace/read/stream.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libtrace/read/stream_chunks.h"
#include "libtrace/read/stream_gaps.h"
#include "libtrace/read/stream_survey.h"

static void count(struct trace_summary *counts, const struct trace_event *event)
{
    if (event->type == TRACE_DROPPED) {
        counts->dropped += event->args[0].u;
    } else if (event->type == TRACE_WAIT) {
        counts->wait_ns += event->args[0].u;
        counts->waits += event->args[1].u;
    } else if (event->type == TRACE_END && event->flags & TRACE_TRUNCATED) {
        counts->truncated_spans++;
    }
}

/* Describes an event that is not in the trace. */
static void make_up(struct stream *stream, const struct stack_change *change,
                    struct queued_event *queued)
{
    struct catalog *catalog = &stream->playback->shared.catalog;
    const struct catalog_map *map = &stream->load.map;
    const struct catalog_kind *kind = catalog->plain_kinds[change->type];
    const struct frame *frame = change->frame;

    queued->has_own_args = true;
    queued->args[0].u = frame ? frame->arg : change->values[0];
    queued->args[1].u = change->values[1];
    queued->event = (struct trace_event){
        .time_ns = stream->now_ns,
        .begin_ns = stream->now_ns,
        .thread = change->thread == STACKS_NO_THREAD
                      ? catalog_any_thread(catalog,
                                           catalog_look_up(map, DEFINES_PROCESS, change->process))
                      : catalog_look_up(map, DEFINES_THREAD, change->thread),
        .name = frame ? catalog_look_up(map, DEFINES_NAME, frame->name) : catalog->no_name,
        .args = queued->args,
        .type = change->type,
        .cpu = -1,
        .arg_count = kind->public.field_count,
    };
    if (change->type == TRACE_BEGIN && frame) {
        const struct catalog_kind *own = catalog_look_up(map, DEFINES_KIND, frame->kind);

        if (own->public.type == TRACE_BEGIN) {
            kind = own;
            queued->event.arg_count =
                own->public.field_count && !((own->text_fields | own->time_fields) & 1);
        }
    }
    queued->event.kind = &kind->public;
}

static void enqueue(void *context, const struct stack_change *change)
{
    struct stream *stream = context;

    if (stream_is_quiet(stream))
        return;
    ARRAY_REACH(stream->queue, stream->queue_capacity, stream->queue_count);
    struct queued_event *queued = &stream->queue[stream->queue_count];
    struct trace_event *event = &queued->event;
    if (change->made_up)
        make_up(stream, change, queued);
    else
        *queued = (struct queued_event){.event = stream->event};
    event->flags = change->flags;
    event->track = change->track;
    if (change->frame) {
        event->begin_ns = change->frame->begin_ns;
        event->depth = change->frame->inner_depth ? change->frame->inner_depth - 1 : 0;
    }
    count(&stream->playback->counts, event);
    if (!((const struct catalog_name *)event->name)->wanted)
        return;
    if (event->type == TRACE_BEGIN)
        stream->wanted_open++;
    else if (event->type == TRACE_END && stream->wanted_open)
        stream->wanted_open--;
    stream->queue_count++;
    stream->quick_end = 0;
}

static void play_carefully(struct stream *stream)
{
    struct stack_event event = load_event_at(&stream->load, stream->position);

    player_describe(&stream->player, stream->position++, &stream->event);
    if (!stream->quiet_before)
        stream->now_ns = event.ns;
    bool matched = stacks_apply(&stream->load.stacks, &event);
    if (stream_is_quiet(stream))
        return;
    stream->playback->counts.events +=
        trace_type_is_event(event.type) && !stream->public.is_sampler;
    stream->playback->counts.unmatched_ends += !matched;
}

/* The first position whose time is above `ns`. */
static uint32_t position_after(const struct stream *stream, int64_t ns)
{
    const struct decoded *decoded = &stream->load.decoded;
    uint32_t low = stream->position, high = decoded->event_count;

    if (low == high || decoded->times_ns[high - 1] <= ns)
        return high;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (decoded->times_ns[middle] <= ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void catch_up(struct stream *stream, uint32_t end)
{
    const struct decoded *decoded = &stream->load.decoded;

    for (uint32_t i = stream->position; i < end; i++)
        stream->player.stretches[decoded->events[i].stretch].stack->has_begun = true;
    while (stream->position < end) {
        struct trace_event unseen[STREAM_READY_EVENTS];
        size_t wanted = MIN(end - stream->position, STREAM_READY_EVENTS);
        size_t count = player_play(&stream->player, stream->position, wanted, unseen);

        stream->position += count;
        if (count < wanted)
            play_carefully(stream);
    }
}

static void move_to(struct stream *stream, int64_t ns)
{
    if (ns > stream->now_ns)
        stream->now_ns = ns;
}

/* Queues those of the events up to `end`, all outside the window, that may have happened in it. */
static void pick_displaced(struct stream *stream, uint32_t end)
{
    const struct trace_options *options = &stream->playback->options;
    bool is_before = stream->stage < STREAM_PLAYING;

    if (!stream->has_time_fields || !(is_before ? options->earlier_ns : options->later_ns))
        return;
    for (uint32_t i = stream->position; i < end; i++) {
        struct trace_event event;

        player_describe(&stream->player, i, &event);
        struct trace_extent extent = trace_event_extent(&event);
        if (!trace_supplied_fields(event.kind).count ||
            !((const struct catalog_name *)event.name)->wanted ||
            (is_before ? extent.end_ns < options->from_ns : extent.start_ns > options->to_ns))
            continue;
        event.flags = TRACE_DISPLACED;
        event.track = 0;
        ARRAY_REACH(stream->queue, stream->queue_capacity, stream->queue_count);
        stream->queue[stream->queue_count++] = (struct queued_event){.event = event};
    }
}

static void open_window(struct stream *stream)
{
    int64_t from = stream->playback->options.from_ns;
    int64_t first = stream_aligned(stream, MAX(stream->first_ns, stream->readable_ns));

    move_to(stream, from > first ? from : first);
    if (stream->now_ns > stream_window_end(stream)) {
        stream->stage = STREAM_SKIMMING_AFTER;
        return;
    }
    stream->stage = STREAM_PLAYING;
    stacks_restate(&stream->load.stacks, TRACE_CLIPPED | (from > first ? TRACE_WINDOW : 0));
}

void stream_close_window(struct stream *stream)
{
    stream->now_ns = stream_window_end(stream);
    if (!stream->skipping)
        stacks_close_all(&stream->load.stacks, TRACE_CLIPPED | TRACE_WINDOW);
    stream->stage = STREAM_SKIMMING_AFTER;
}

static void finish(struct stream *stream)
{
    struct load *load = &stream->load;

    stream_check_end(stream);
    stream_end_cpu_states(stream);
    if (load->status.stranded && catalog_look_up(&load->map, DEFINES_THREAD, 0))
        enqueue(stream, &(struct stack_change){.made_up = true,
                                               .type = TRACE_DROPPED,
                                               .values = {load->status.stranded}});
    if (!stream->skipping)
        stacks_close_all(&load->stacks, TRACE_TRUNCATED | TRACE_CLIPPED);
    stream->stage = STREAM_DONE;
}

/* Whether a chunk after this one can have a supplied time in the window. */
static bool is_worth_skimming_on(const struct stream *stream)
{
    const struct trace_options *options = &stream->playback->options;
    int64_t behind_ns = options->follow ? SUPPLIED_UNKNOWN_NS : stream->reach.behind_ns;

    return options->later_ns &&
           stream_aligned(stream, chunk_end_ns(&stream->header) -
                                      MIN(behind_ns, options->later_ns)) <= options->to_ns;
}

static bool has_passed_the_processes(const struct stream *stream)
{
    const struct trace_processes *processes = &stream->playback->options.processes;

    return processes->are_wanted && stream->header.size && !stream->quiet_before &&
           stream_aligned(stream, chunk_end_ns(&stream->header)) > processes->last_ns;
}

/* Returns false if there is nothing to do for now. */
static bool leave_chunk(struct stream *stream)
{
    if (stream->header.size && !stream->quiet_before && !stream_is_skimming(stream)) {
        int64_t end = stream_aligned(stream, chunk_end_ns(&stream->header));

        if (stream->stage == STREAM_BEFORE_WINDOW && end >= stream->playback->options.from_ns) {
            open_window(stream);
            return true;
        }
        if (stream->stage == STREAM_PLAYING && end > stream_window_end(stream)) {
            stream_close_window(stream);
            return true;
        }
        move_to(stream, end);
    }
    if (stream->stage == STREAM_SKIMMING_AFTER && !is_worth_skimming_on(stream)) {
        stream->stage = STREAM_DONE;
        return true;
    }
    if (has_passed_the_processes(stream)) {
        if (stream->stage == STREAM_PLAYING && !stream->skipping)
            stacks_close_all(&stream->load.stacks, TRACE_TRUNCATED | TRACE_CLIPPED);
        stream->stage = STREAM_DONE;
        return true;
    }
    if (stream_load_next(stream))
        return true;
    if (stream->playback->options.follow && !stream->public.closed && !stream->walk.is_gone &&
        stream->stage != STREAM_SKIMMING_AFTER)
        return false;
    finish(stream);
    return true;
}

static void play_some(struct stream *stream)
{
    const struct trace_options *options = &stream->playback->options;
    uint32_t event_count = stream->load.decoded.event_count;

    if (stream_is_skimming(stream)) {
        pick_displaced(stream, event_count);
        stream->position = event_count;
    } else if (stream->quiet_before) {
        catch_up(stream, event_count);
    } else if (stream->stage == STREAM_BEFORE_WINDOW) {
        uint32_t end = position_after(stream, options->from_ns - 1);

        pick_displaced(stream, end);
        catch_up(stream, end);
        if (stream->position < event_count)
            open_window(stream);
    } else if (stream->load.decoded.times_ns[stream->position] > stream_window_end(stream)) {
        stream_close_window(stream);
    } else {
        play_carefully(stream);
    }
}

static const struct trace_event *next_slowly(struct stream *stream)
{
    while (stream->queue_next == stream->queue_count) {
        stream->queue_next = stream->queue_count = 0;
        if (stream->stage == STREAM_DONE)
            return NULL;
        if (stream->position < stream->load.decoded.event_count)
            play_some(stream);
        else if (!leave_chunk(stream))
            return NULL;
    }
    struct queued_event *queued = &stream->queue[stream->queue_next++];
    if (queued->has_own_args)
        queued->event.args = queued->args;
    if (stream->queue_next == stream->queue_count && stream->stage == STREAM_PLAYING &&
        !stream->playback->options.name_glob)
        stream->quick_end = position_after(stream, stream_window_end(stream));
    return &queued->event;
}

const struct trace_event *stream_play_on(struct stream *stream)
{
    stream->now_ns = stream_reached_ns(stream);
    size_t count = stream->position >= stream->quick_end
                       ? 0
                       : player_play(&stream->player, stream->position,
                                     MIN(stream->quick_end - stream->position, STREAM_READY_EVENTS),
                                     stream->played);

    if (count == 0) {
        stream->ready.next = stream->ready.end = NULL;
        return next_slowly(stream);
    }
    stream->position += count;
    stream->playback->counts.events += count;
    stream->ready.next = stream->played + 1;
    stream->ready.end = stream->played + count;
    return stream->played;
}

int64_t stream_reached_ns(const struct stream *stream)
{
    return MAX(stream->now_ns, stream->ready.next ? stream->ready.next[-1].time_ns : 0);
}

static void note_problem(void *context, enum trace_problem problem, const char *message)
{
    struct stream *stream = context;
    const struct trace_options *options = &stream->playback->options;

    if (stream->quiet_before)
        return;
    stream->playback->counts.damaged_places += problem == TRACE_DAMAGE;
    if (options->on_problem)
        options->on_problem(options->context, problem, message);
}

static struct stream *new_stream(struct playback *playback, const char *folder,
                                 const char *shown_folder, uint32_t index)
{
    struct stream *stream = must_allocate(sizeof *stream);
    const struct stream_facts *facts = &stream->load.facts;

    stream->public = (struct trace_stream){.index = index,
                                           .host = facts->host,
                                           .session = facts->session,
                                           .clock = facts->clock,
                                           .writer = facts->writer,
                                           .idle_loops = facts->idle_loops};
    stream->playback = playback;
    stream->folder = must_copy(folder);
    stream->shown_folder = must_copy(shown_folder);
    stream->walk = (struct walk){.base = playback->directory_fd,
                                 .folder = stream->folder,
                                 .shown_folder = stream->shown_folder,
                                 .on_problem = note_problem,
                                 .context = stream};
    stream->load.shared = &playback->shared;
    stream->load.map.stream = &stream->public;
    stream->load.stacks = (struct stacks){.on_change = enqueue, .context = stream};
    stream->fresh = true;
    stream->stage = STREAM_BEFORE_WINDOW;
    return stream;
}

struct stream *stream_open(struct playback *playback, const char *folder, const char *shown_folder,
                           uint32_t index, char error[TRACE_ERROR_SIZE])
{
    struct stream *stream = new_stream(playback, folder, shown_folder, index);

    if (stream_survey(stream, error))
        return stream;
    stream_close(stream);
    return NULL;
}

struct stream *stream_open_like(struct playback *playback, const struct stream *model)
{
    struct stream *stream =
        new_stream(playback, model->folder, model->shown_folder, model->public.index);

    stream_copy_survey(stream, model);
    return stream;
}

void stream_start(struct stream *stream)
{
    const struct trace_options *options = &stream->playback->options;
    int64_t from =
        options->from_ns > 0 ? align_to_stream(&stream->clock.alignment, options->from_ns) : 0;
    int64_t ahead_ns = MIN(options->earlier_ns, stream->reach.ahead_ns);

    if (stream_is_left_out(stream)) {
        stream->stage = STREAM_DONE;
        return;
    }
    const int64_t first =
        options->processes.are_wanted
            ? align_to_stream(&stream->clock.alignment, options->processes.first_ns)
            : 0;
    walk_seek(&stream->walk, MAX(from, first));
    if (from <= first || ahead_ns == 0)
        return;
    stream->window_key = stream->walk.place;
    stream->stage = STREAM_SKIMMING_BEFORE;
    walk_seek(&stream->walk, MAX(from - ahead_ns, first));
}

void stream_close(struct stream *stream)
{
    load_free(&stream->load);
    free(stream->folder);
    free(stream->shown_folder);
    inventory_free(&stream->walk.inventory);
    player_free(&stream->player);
    free(stream->queue);
    free(stream);
}
