#include "libtrace/read/load.h"

#include <stdlib.h>
#include <xxhash.h>

#include "libtrace/format/snapshot.h"

void load_shared_init_borrowing(struct load_shared *shared, const char *name_glob,
                                const struct catalog *kinds, struct decode_scratch *scratch)
{
    *shared = (struct load_shared){.scratch = scratch ?: &shared->own_scratch};
    catalog_init(&shared->catalog, name_glob, kinds);
    if (!scratch)
        decode_scratch_init(shared->scratch, numbers_best());
}

void load_shared_init(struct load_shared *shared, const char *name_glob)
{
    load_shared_init_borrowing(shared, name_glob, NULL, NULL);
}

void load_shared_free(struct load_shared *shared)
{
    catalog_free(&shared->catalog);
    calls_free(&shared->calls);
    if (shared->scratch == &shared->own_scratch)
        decode_scratch_free(shared->scratch);
    bytes_free(&shared->chunk.stored);
    bytes_free(&shared->origins);
}

void load_free(struct load *load)
{
    catalog_map_free(&load->map);
    calls_map_free(&load->calls);
    stacks_clear(&load->stacks);
    decoded_free(&load->decoded);
    free(load->status.rings);
    free(load->facts.rings);
}

/* Valid until the next column is opened. */
static struct cursor open_column(struct load *load, enum column column)
{
    struct decode_scratch *scratch = load->shared->scratch;
    bool unpacked =
        chunk_unpack(&load->shared->chunk, scratch->decompressor, column, &scratch->meta);
    struct cursor cursor = cursor_over(&scratch->meta);

    cursor.failed = !unpacked;
    return cursor;
}

bool load_status(struct load *load)
{
    load->is_sampler |= load->shared->chunk.columns[COLUMN_CALLS].size > 0;
    return status_get(open_column(load, COLUMN_STATUS), &load->status) &&
           status_get_reach(open_column(load, COLUMN_SUPPLIED), &load->status) &&
           status_get_skew(open_column(load, COLUMN_WALL_SKEW), &load->status) &&
           (!(load->shared->chunk.header.flags & CHUNK_KEY) ||
            (stream_facts_get(open_column(load, COLUMN_STREAM), &load->facts) &&
             excerpt_get(open_column(load, COLUMN_EXCERPT), &load->excerpt)));
}

static bool is_defined(void *context, enum definition_type type, uint32_t id)
{
    const struct load *load = context;

    return catalog_look_up(&load->map, type, id) &&
           (type != DEFINES_THREAD ||
            (id < load->stacks.thread_capacity && load->stacks.threads[id].frames));
}

static struct cursor open_origins(struct load *load)
{
    struct load_shared *shared = load->shared;
    bool unpacked = chunk_unpack(&shared->chunk, shared->scratch->decompressor, COLUMN_ORIGINS,
                                 &shared->origins);
    struct cursor cursor = cursor_over(&shared->origins);

    cursor.failed = !unpacked;
    return cursor;
}

/* The origins are in the order of their names' definitions. */
static bool define_all(struct load *load, enum column column)
{
    const bool has_names =
        (column == COLUMN_DEFINITIONS) == !!(load->shared->chunk.header.flags & CHUNK_KEY);
    struct cursor cursor = open_column(load, column);
    struct cursor origins = has_names ? open_origins(load) : (struct cursor){0};
    struct origin origin = {0};
    bool has_origin = origin_get(&origins, &origin);

    for (struct definition definition; definition_get(&cursor, &definition);) {
        const bool is_function =
            has_origin && definition.type == DEFINES_NAME && definition.id == origin.name;

        if (definition.type == DEFINES_THREAD) {
            if (!is_defined(load, DEFINES_PROCESS, definition.thread.process))
                return false;
            /* First, so that whatever the slot's last thread left open still ends as its own. */
            stacks_introduce(&load->stacks, definition.id, definition.thread.process,
                             definition.thread.identity);
        }
        if (!catalog_define(&load->shared->catalog, &load->map, &definition,
                            is_function ? &origin : NULL))
            return false;
        if (is_function)
            has_origin = origin_get(&origins, &origin);
    }
    return !cursor.failed && !origins.failed;
}

/* COLUMN_JOBS or COLUMN_NAMESPACES: a number for some of the processes. */
static bool define_more_of_processes(struct load *load, enum column column)
{
    struct cursor cursor = open_column(load, column);

    while (cursor_has_more(&cursor)) {
        uint32_t id = cursor_below(&cursor, FORMAT_MAX_IDS), value = (uint32_t)cursor_uint(&cursor);
        struct catalog_process *process = catalog_look_up(&load->map, DEFINES_PROCESS, id);

        if (!process || cursor.failed)
            return false;
        if (column == COLUMN_JOBS)
            catalog_set_job(&load->shared->catalog, process, value);
        else
            process->namespace = value;
    }
    return !cursor.failed;
}

static bool define_launches(struct load *load)
{
    struct cursor cursor = open_column(load, COLUMN_LAUNCHES);

    while (cursor_has_more(&cursor)) {
        struct catalog_process *process =
            catalog_look_up(&load->map, DEFINES_PROCESS, cursor_below(&cursor, FORMAT_MAX_IDS));
        const char *scheduler_id = cursor_string(&cursor, FORMAT_MAX_STRING);
        const char *arguments = cursor_string(&cursor, FORMAT_MAX_STRING);

        if (!process || cursor.failed)
            return false;
        if (!process->public.arguments) {
            process->public.scheduler_id = must_copy(scheduler_id);
            process->public.arguments = must_copy(arguments);
        }
    }
    return !cursor.failed;
}

static uint64_t hash_column(const struct load *load, enum column column)
{
    struct cursor stored = load->shared->chunk.columns[column].stored;

    return stored.at ? XXH3_64bits(stored.at, stored.end - stored.at) : 0;
}

/* A busy stream repeats it in chunk after chunk. */
static bool define_vocabulary(struct load *load)
{
    uint64_t hash = hash_column(load, COLUMN_VOCABULARY) ^ hash_column(load, COLUMN_ORIGINS);

    if (hash == load->vocabulary.hash && load->map.changes == load->vocabulary.map_changes)
        return true;
    if (!define_all(load, COLUMN_VOCABULARY))
        return false;
    load->vocabulary.hash = hash;
    load->vocabulary.map_changes = load->map.changes;
    return true;
}

bool load_definitions(struct load *load)
{
    struct batch *batch = &load->decoded.batch;

    load->decoded.event_count = 0;
    if (!define_all(load, COLUMN_DEFINITIONS) || !define_more_of_processes(load, COLUMN_JOBS) ||
        !define_more_of_processes(load, COLUMN_NAMESPACES) || !define_launches(load) ||
        !calls_define(&load->shared->calls, &load->shared->catalog, &load->calls,
                      open_column(load, COLUMN_CALLS)) ||
        !define_vocabulary(load) ||
        !decode_layout(&load->shared->chunk, load->shared->scratch, &load->decoded))
        return false;
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        struct batch_shape *shape = &batch->shapes[i];
        const struct catalog_kind *kind = catalog_look_up(&load->map, DEFINES_KIND, shape->kind);

        if (!kind || !is_defined(load, DEFINES_NAME, shape->name))
            return false;
        shape->field_count = kind->public.field_count;
        shape->text_fields = kind->text_fields;
    }
    for (uint32_t i = 0; i < batch->stretch_count; i++)
        if (!is_defined(load, DEFINES_THREAD, batch->stretches[i].thread))
            return false;
    return true;
}

bool load_snapshot(struct load *load)
{
    if (snapshot_get(open_column(load, COLUMN_SNAPSHOT), &load->stacks, is_defined, load) &&
        snapshot_get_pauses(open_column(load, COLUMN_PAUSES), &load->stacks))
        return true;
    stacks_clear(&load->stacks);
    return false;
}

bool load_events(struct load *load)
{
    return decode_events(&load->shared->chunk, load->shared->scratch, &load->decoded);
}

struct stack_event load_event_at(const struct load *load, uint32_t position)
{
    const struct batch *batch = &load->decoded.batch;
    struct decoded_event event = load->decoded.events[position];
    struct batch_shape shape = batch->shapes[event.shape];
    const struct trace_kind *kind = catalog_look_up(&load->map, DEFINES_KIND, shape.kind);

    return (struct stack_event){.type = kind->type,
                                .thread = batch->stretches[event.stretch].thread,
                                .kind = shape.kind,
                                .name = shape.name,
                                .arg_count = shape.text_fields & 1 ? 0 : shape.field_count,
                                .args = load->decoded.words + event.args_at,
                                .ns = load->decoded.times_ns[position]};
}
