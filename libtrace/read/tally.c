/*
 * Each file is gone through from its end. A stored census leads back to the key chunk at which it
 * began. Where there is none, as after a kill or in a trace of release 1.0.0, the chunks back to
 * the last key chunk are decoded.
 */
#include "libtrace/read/tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "libtrace/format/census.h"
#include "libtrace/include/compare.h"
#include "libtrace/read/stream_chunks.h"

struct tally {
    struct stream *stream;
    struct trace_census *result;
    bool keeps_time;
    struct load_shared shared;
    struct player player;
    struct bytes column;
    uint32_t number; /* Of `file`. */
    struct chunk_file file;
};

/* ---- Collecting ---- */

static void add_life(struct tally *tally, struct trace_life life)
{
    struct trace_census *result = tally->result;

    life.process.stream = &tally->stream->public;
    life.first_ns = stream_aligned(tally->stream, life.first_ns);
    life.last_ns = stream_aligned(tally->stream, life.last_ns);
    if (tally->stream->public.is_sampler)
        life.events = 0;
    trace_life_copy_texts(&life);
    ARRAY_REACH(result->lives, result->life_capacity, result->life_count);
    result->lives[result->life_count++] = life;
}

static void add_entries(struct tally *tally, struct cursor cursor)
{
    struct trace_census *result = tally->result;

    for (struct census_entry entry; census_get(&cursor, &entry);) {
        if (!entry.is_step) {
            add_life(tally, entry.life);
        } else if (tally->keeps_time) {
            entry.step.ns = stream_aligned(tally->stream, entry.step.ns);
            ARRAY_REACH(result->steps, result->step_capacity, result->step_count);
            result->steps[result->step_count++] = entry.step;
        }
    }
}

/* Takes the census that the shared chunk stores, if that covers the file up to `*end`. */
static bool take_stored(struct tally *tally, uint64_t *end)
{
    struct chunk *chunk = &tally->shared.chunk;
    struct census_entry entry;

    if (!chunk_unpack(chunk, tally->shared.scratch->decompressor, COLUMN_CENSUS, &tally->column))
        return false;
    struct cursor cursor = cursor_over(&tally->column);
    const struct census_range range = census_get_range(&cursor);
    struct cursor trial = cursor;
    while (census_get(&trial, &entry))
        continue;
    /* The chunks may have been moved since, to replace a deleted file. */
    if (trial.failed || range.end != *end || range.offset >= *end ||
        chunk_file_read(&tally->file, range.offset, chunk) != CHUNK_INTACT ||
        chunk->header.sequence != range.sequence)
        return false;
    add_entries(tally, cursor);
    *end = range.offset;
    return true;
}

/* ---- Decoding ---- */

static void note_change(void *census, const struct stack_change *change)
{
    census_note_change(census, change);
}

static void note_remark(void *census, uint32_t process, const struct stack_event *event)
{
    census_note_remark(census, process, event);
}

static void define_process(struct census *census, const struct load *load, uint32_t id)
{
    const struct catalog_process *process = catalog_look_up(&load->map, DEFINES_PROCESS, id);

    if (process)
        census_define(
            census, id,
            &(struct trace_life){.process = process->public, .pid_namespace = process->namespace});
}

static bool count_chunk(struct load *load, struct player *player, struct census *census,
                        bool is_first)
{
    const struct chunk_header *header = &load->shared->chunk.header;
    const struct decoded *decoded = &load->decoded;
    const struct batch *batch = &decoded->batch;

    if (!load_status(load) || !load_definitions(load) ||
        (is_first && header->flags & CHUNK_KEY && !load_snapshot(load)) ||
        (header->event_count && !load_events(load)))
        return false;
    census_note_skew(census, header->start_ns, load->status.wall_skew_ns);
    if (header->flags & CHUNK_KEY) {
        for (uint32_t id = 0; id < load->map.capacities[DEFINES_PROCESS]; id++)
            define_process(census, load, id);
        census_count_living(census, &load->stacks, header->start_ns);
    }
    for (uint32_t i = 0; i < batch->stretch_count; i++)
        define_process(census, load, load->stacks.threads[batch->stretches[i].thread].process);
    player_prepare(player, load);
    for (uint32_t i = 0; i < decoded->event_count; i++) {
        const struct decoded_event stored = decoded->events[i];
        const int64_t ns = decoded->times_ns[i];

        census_count(census, player->stretches[stored.stretch].stack->process, 1, ns, ns);
        if (!trace_type_is_event(player->shapes[stored.shape].kind->type)) {
            const struct stack_event event = load_event_at(load, i);

            stacks_apply(&load->stacks, &event);
        }
    }
    return true;
}

static void report_damage(struct tally *tally, uint64_t offset)
{
    struct walk walk = tally->stream->walk;

    walk.place.file = tally->number;
    walk_report(&walk, TRACE_DAMAGE, "the chunk at byte %" PRIu64 " is damaged", offset);
}

static void add_living(struct tally *tally, const struct load *load, const struct census *census)
{
    for (size_t i = 0; i < load->stacks.thread_capacity; i++) {
        const struct thread_stack *thread = &load->stacks.threads[i];

        if (!thread->frames || thread->exited || !thread->process ||
            thread->process >= census->slot_capacity ||
            census->slots[thread->process].last_ns < 0 ||
            !census->slots[thread->process].process.command)
            continue;
        struct trace_life life = census->slots[thread->process];
        life.events = life.dropped = life.samples = 0;
        life.is_alive = true;
        add_life(tally, life);
    }
}

/* From a key chunk up to `end`. At the `tail` of a stream, a write may still be under way. */
static void decode_range(struct tally *tally, uint64_t offset, uint64_t end, bool is_tail)
{
    const struct chunk_header *header = &tally->shared.chunk.header;
    struct census census = {0};
    struct load load = {
        .shared = &tally->shared,
        .map.stream = &tally->stream->public,
        .stacks = {.on_change = note_change, .on_remark = note_remark, .context = &census}};
    int64_t end_ns = -1;

    while (offset < end) {
        enum chunk_state state = chunk_file_read(&tally->file, offset, &tally->shared.chunk);
        struct chunk_header next;

        if (state == CHUNK_INTACT && count_chunk(&load, &tally->player, &census, end_ns < 0)) {
            end_ns = chunk_end_ns(header);
            offset += header->size;
            continue;
        }
        if (is_tail && state == CHUNK_UNFINISHED)
            break;
        report_damage(tally, offset);
        offset = chunk_file_find_after(&tally->file, offset + 1, &next) ? next.offset : end;
    }
    if (end_ns >= 0)
        census_count_living(&census, &load.stacks, end_ns);
    if (is_tail && !tally->stream->public.closed)
        add_living(tally, &load, &census);

    tally->column.size = 0;
    census_put(&tally->column, &census, (struct census_range){0});
    struct cursor cursor = cursor_over(&tally->column);
    census_get_range(&cursor);
    add_entries(tally, cursor);
    census_free(&census);
    load_free(&load);
}

/* ---- Files ---- */

static bool read_first_chunk(struct tally *tally, uint32_t number)
{
    const struct walk *walk = &tally->stream->walk;
    struct chunk_file file;

    if (!chunk_file_open_at(&file, walk->base, walk->folder, number))
        return false;
    bool is_intact = chunk_file_read(&file, 0, &tally->shared.chunk) == CHUNK_INTACT;
    chunk_file_close(&file);
    return is_intact;
}

static void tally_file(struct tally *tally)
{
    const struct walk_place surveyed = tally->stream->surveyed_end;
    bool is_tail = tally->number == surveyed.file;
    uint64_t end = is_tail ? surveyed.offset : tally->file.size;
    bool has_key = !is_tail && read_first_chunk(tally, tally->number + 1);

    for (struct chunk_header last; end > 0; is_tail = false) {
        if (has_key && take_stored(tally, &end))
            continue;
        const uint64_t start =
            chunk_file_find_before(&tally->file, end, &last) ? last.key_offset : 0;
        decode_range(tally, start, end, is_tail);
        end = start;
        has_key = chunk_file_read(&tally->file, end, &tally->shared.chunk) == CHUNK_INTACT;
    }
}

/* ---- Adding up ---- */

static int compare_lives(const void *left, const void *right)
{
    const struct trace_life *a = left, *b = right;

    return COMPARE(a->process.id, b->process.id)
               ?: COMPARE(a->first_ns, b->first_ns) ?: COMPARE(a->last_ns, b->last_ns);
}

static void absorb(struct trace_life *life, struct trace_life *later)
{
    life->process.rank = later->process.rank;
    life->process.job = later->process.job ?: life->process.job;
    life->last_ns = MAX(life->last_ns, later->last_ns);
    life->events += later->events;
    life->dropped += later->dropped;
    life->samples += later->samples;
    life->is_alive |= later->is_alive;
    trace_life_free_texts(later);
}

/* Makes one entry of each process, among those from `first` on. */
static void unite_lives(struct trace_census *census, size_t first)
{
    struct trace_life *lives = census->lives;
    size_t count = first;

    if (census->life_count > first)
        qsort(lives + first, census->life_count - first, sizeof *lives, compare_lives);
    for (size_t i = first; i < census->life_count; i++) {
        if (count > first && lives[count - 1].process.id == lives[i].process.id) {
            absorb(&lives[count - 1], &lives[i]);
        } else {
            lives[count] = lives[i];
            lives[count].process.index = count;
            count++;
        }
    }
    census->life_count = count;
}

static int compare_steps(const void *left, const void *right)
{
    return COMPARE(((const struct trace_step *)left)->ns, ((const struct trace_step *)right)->ns);
}

static void unite_steps(struct trace_census *census)
{
    size_t count = 0;

    if (census->step_count)
        qsort(census->steps, census->step_count, sizeof *census->steps, compare_steps);
    for (size_t i = 0; i < census->step_count; i++)
        if (!count || census->steps[count - 1].skew_ns != census->steps[i].skew_ns)
            census->steps[count++] = census->steps[i];
    census->step_count = count;
}

void tally_stream(struct stream *stream, bool keeps_time, struct trace_census *census)
{
    const struct file_list *files = &stream->walk.inventory.own;
    struct tally tally = {.stream = stream, .result = census, .keeps_time = keeps_time};
    const size_t first = census->life_count;

    load_shared_init(&tally.shared, NULL);
    for (size_t i = 0; i < files->count && files->numbers[i] <= stream->surveyed_end.file; i++) {
        tally.number = files->numbers[i];
        if (!chunk_file_open_at(&tally.file, stream->walk.base, stream->folder, tally.number))
            continue;
        tally_file(&tally);
        chunk_file_close(&tally.file);
    }
    load_shared_free(&tally.shared);
    player_free(&tally.player);
    bytes_free(&tally.column);
    unite_lives(census, first);
    if (keeps_time)
        unite_steps(census);
}

void trace_census_free(struct trace_census *census)
{
    for (size_t i = 0; i < census->life_count; i++)
        trace_life_free_texts(&census->lives[i]);
    free(census->lives);
    free(census->steps);
    *census = (struct trace_census){0};
}
