#include "libtrace/write/definitions.h"

#include <string.h>

#include "libtrace/format/snapshot.h"

static bool mention(void *context, enum definition_type type, uint32_t id)
{
    struct definitions *definitions = context;

    if (!definitions->mentions[type].is_listed[id]) {
        definitions->mentions[type].is_listed[id] = true;
        definitions->mentions[type].ids[definitions->mentions[type].count++] = id;
    }
    return true;
}

static void put_unless_zero(struct bytes *column, uint32_t id, uint32_t value)
{
    if (!value)
        return;
    bytes_put_uint(column, id);
    bytes_put_uint(column, value);
}

static void write_more_of_process(struct definitions *definitions,
                                  const struct description *description, struct bytes *columns)
{
    const struct definition *definition = &description->definition;
    const struct trace_process process = {.id = definition->process.identity,
                                          .pid = definition->process.pid,
                                          .parent_pid = definition->process.parent_pid,
                                          .rank = definition->process.rank,
                                          .job = description->job,
                                          .command = definition->text,
                                          .scheduler_id = description->scheduler_id ?: "",
                                          .arguments = description->arguments ?: ""};
    struct bytes *launches = &columns[COLUMN_LAUNCHES];

    put_unless_zero(&columns[COLUMN_JOBS], definition->id, description->job);
    put_unless_zero(&columns[COLUMN_NAMESPACES], definition->id, description->pid_namespace);
    if (*process.scheduler_id || *process.arguments) {
        bytes_put_uint(launches, definition->id);
        bytes_put_string(launches, process.scheduler_id, strlen(process.scheduler_id));
        bytes_put_string(launches, process.arguments, strlen(process.arguments));
    }
    census_define(
        definitions->census, definition->id,
        &(struct trace_life){.process = process, .pid_namespace = description->pid_namespace});
}

static void write_mentioned(struct definitions *definitions, struct bytes *out,
                            struct bytes *origins, struct bytes *columns)
{
    /* Threads mention their processes, which must come before them in the column. */
    static const enum definition_type order[] = {DEFINES_THREAD, DEFINES_NAME, DEFINES_KIND,
                                                 DEFINES_PROCESS};
    struct bytes *threads = &definitions->threads;
    struct origin previous = {0};

    for (size_t i = 0; i < DEFINITION_TYPES; i++) {
        const enum definition_type type = order[i];

        for (uint32_t j = 0; j < definitions->mentions[type].count; j++) {
            const uint32_t id = definitions->mentions[type].ids[j];
            struct description description = {.definition = {type, id, .text = ""},
                                              .origin.name = id};
            const struct definition *definition = &description.definition;

            definitions->mentions[type].is_listed[id] = false;
            definitions->client->describe(definitions->client->context, &description);
            definition_put(type == DEFINES_THREAD ? threads : out, definition);
            if (type == DEFINES_THREAD) {
                mention(definitions, DEFINES_PROCESS, definition->thread.process);
                stacks_introduce(definitions->stacks, id, definition->thread.process,
                                 definition->thread.identity);
            } else if (type == DEFINES_NAME && description.origin.file_name) {
                origin_put(origins, &description.origin, &previous);
            } else if (type == DEFINES_PROCESS) {
                write_more_of_process(definitions, &description, columns);
            }
        }
        definitions->mentions[type].count = 0;
    }
    bytes_put(out, threads->data, threads->size);
    threads->size = 0;
}

void definitions_write_for_key(struct definitions *definitions, struct bytes *columns)
{
    snapshot_put(&columns[COLUMN_SNAPSHOT], definitions->stacks, mention, definitions);
    snapshot_put_pauses(&columns[COLUMN_PAUSES], definitions->stacks);
    write_mentioned(definitions, &columns[COLUMN_DEFINITIONS], &columns[COLUMN_ORIGINS], columns);
}

void definitions_write_for_events(struct definitions *definitions, const struct encoder *encoder,
                                  struct bytes *columns)
{
    const struct batch *batch = &encoder->batch;
    struct bytes *words = &definitions->vocabulary, *origins = &definitions->vocabulary_origins;

    if (encoder->has_new_shapes) {
        for (uint32_t i = 0; i < batch->shape_count; i++) {
            mention(definitions, DEFINES_KIND, batch->shapes[i].kind);
            mention(definitions, DEFINES_NAME, batch->shapes[i].name);
        }
        words->size = origins->size = 0;
        write_mentioned(definitions, words, origins, columns);
    }
    bytes_put(&columns[COLUMN_VOCABULARY], words->data, words->size);
    bytes_put(&columns[COLUMN_ORIGINS], origins->data, origins->size);
    for (uint32_t i = 0; i < batch->stretch_count; i++)
        mention(definitions, DEFINES_THREAD, batch->stretches[i].thread);
    write_mentioned(definitions, &columns[COLUMN_DEFINITIONS], NULL, columns);
}

void definitions_free(struct definitions *definitions)
{
    bytes_free(&definitions->threads);
    bytes_free(&definitions->vocabulary);
    bytes_free(&definitions->vocabulary_origins);
}
