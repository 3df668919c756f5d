#include "libtrace/read/catalog.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/format/kinds.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/name_glob.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct trace_name *)a)->text, ((const struct trace_name *)b)->text);
}

static int compare_kinds(const void *a, const void *b)
{
    const struct bytes *left = &((const struct catalog_kind *)a)->stored;
    const struct bytes *right = &((const struct catalog_kind *)b)->stored;

    return COMPARE(left->size, right->size) ?: memcmp(left->data, right->data, left->size);
}

static int compare_processes(const void *a, const void *b)
{
    const struct trace_process *left = a, *right = b;

    return COMPARE(left->stream->index, right->stream->index) ?: COMPARE(left->id, right->id);
}

static int compare_threads(const void *a, const void *b)
{
    const struct catalog_thread *left = a, *right = b;

    return COMPARE(left->process->public.index, right->process->public.index)
               ?: COMPARE(left->public.id, right->public.id);
}

static const struct {
    int (*compare)(const void *a, const void *b);
    size_t size;
} sorts[DEFINITION_TYPES] = {
    [DEFINES_NAME] = {compare_names, sizeof(struct catalog_name)},
    [DEFINES_KIND] = {compare_kinds, sizeof(struct catalog_kind)},
    [DEFINES_PROCESS] = {compare_processes, sizeof(struct catalog_process)},
    [DEFINES_THREAD] = {compare_threads, sizeof(struct catalog_thread)},
};

/* `likely` is what the same id stood for last time, which nearly always saves the search. */
static void *find(struct catalog *catalog, enum definition_type type, const void *key, void *likely)
{
    if (likely && sorts[type].compare(key, likely) == 0)
        return likely;
    void **found = tfind(key, &catalog->lists[type].tree, sorts[type].compare);
    return found ? *found : NULL;
}

static void *add(struct catalog *catalog, enum definition_type type, const void *model)
{
    struct catalog_list *list = &catalog->lists[type];
    void *item = memcpy(must_allocate(sorts[type].size), model, sorts[type].size);

    if (!tsearch(item, &list->tree, sorts[type].compare))
        out_of_memory();
    ARRAY_REACH(list->items, list->capacity, list->count);
    return list->items[list->count++] = item;
}

static struct catalog_name *define_name(struct catalog *catalog, const char *text,
                                        uint32_t activity, void *likely)
{
    struct catalog_name model = {.public.text = text};
    struct catalog_name *name = find(catalog, DEFINES_NAME, &model, likely);

    if (!name) {
        model.public = (struct trace_name){must_copy(text), strlen(text),
                                           catalog->lists[DEFINES_NAME].count, TRACE_UNCLASSIFIED};
        model.wanted = !catalog->name_glob || name_matches(catalog->name_glob, text);
        name = add(catalog, DEFINES_NAME, &model);
    }
    if (activity && activity < TRACE_ACTIVITY_COUNT)
        name->public.activity = activity;
    return name;
}

static struct catalog_name *define_function(struct catalog *catalog,
                                            const struct definition *definition,
                                            const struct origin *origin,
                                            struct catalog_name *likely)
{
    char text[FORMAT_MAX_STRING + ORIGIN_QUALIFIER_BYTES + 1];

    strcpy(text, definition->text);
    if (!likely || likely->path_hash != origin->path_hash || strcmp(likely->public.text, text) != 0)
        name_owners_claim(catalog->owners, text, origin);
    struct catalog_name *name = define_name(catalog, text, definition->activity, likely);
    name->path_hash = origin->path_hash;
    if (!name->origin.file_name && strcmp(text, definition->text) == 0) {
        name->origin = *origin;
        name->origin.file_name = must_copy(origin->file_name);
    }
    return name;
}

static struct catalog_kind *define_kind(struct catalog *catalog, struct cursor stored, void *likely)
{
    struct catalog_kind model;

    if (stored.at == stored.end)
        return NULL;
    model.stored = (struct bytes){(uint8_t *)stored.at, stored.end - stored.at, 0};
    struct catalog_kind *kind = find(catalog, DEFINES_KIND, &model, likely);
    for (uint32_t i = 0; !kind && i < catalog->borrowed_kinds; i++)
        kind = compare_kinds(&model, catalog->plain_kinds[i]) ? NULL : catalog->plain_kinds[i];
    if (kind)
        return kind;
    model.stored = (struct bytes){0};
    bytes_put(&model.stored, stored.at, stored.end - stored.at);
    if (!kind_parse(cursor_over(&model.stored), &model.public)) {
        kind_free(&model.public);
        bytes_free(&model.stored);
        return NULL;
    }
    model.public.index = catalog->borrowed_kinds + catalog->lists[DEFINES_KIND].count;
    model.text_fields = kind_fields_of_type(&model.public, TRACE_TEXT);
    model.time_fields = kind_fields_of_type(&model.public, TRACE_TIME);
    return add(catalog, DEFINES_KIND, &model);
}

static struct catalog_process *define_process(struct catalog *catalog,
                                              const struct trace_stream *stream,
                                              const struct definition *definition, void *likely)
{
    struct catalog_process model = {.public = {.index = catalog->lists[DEFINES_PROCESS].count,
                                               .id = definition->process.identity,
                                               .birth = definition->process.identity,
                                               .stream = stream,
                                               .pid = definition->process.pid,
                                               .parent_pid = definition->process.parent_pid}};
    struct catalog_process *process = find(catalog, DEFINES_PROCESS, &model, likely);

    if (!process) {
        model.public.command = must_copy(definition->text);
        process = add(catalog, DEFINES_PROCESS, &model);
        process->described = &process->public;
    }
    process->described->rank = definition->process.rank < 0 ? -1 : definition->process.rank;
    return process;
}

static struct trace_thread *define_thread(struct catalog *catalog, struct catalog_process *process,
                                          const struct definition *definition, void *likely)
{
    struct catalog_thread model = {.public = {.index = catalog->lists[DEFINES_THREAD].count,
                                              .id = definition->thread.identity,
                                              .process = &process->public,
                                              .tid = definition->thread.tid},
                                   .process = process};
    struct catalog_thread *thread = find(catalog, DEFINES_THREAD, &model, likely);

    if (!thread) {
        thread = add(catalog, DEFINES_THREAD, &model);
        thread->described = &thread->public;
    }
    thread->described->worker = definition->thread.worker < 0 ? -1 : definition->thread.worker;
    snprintf(thread->described->name, sizeof thread->described->name, "%s", definition->text);
    if (!process->any_thread)
        process->any_thread = &thread->public;
    return &thread->public;
}

const struct trace_name *catalog_name(struct catalog *catalog, const char *text)
{
    return &define_name(catalog, text, TRACE_UNCLASSIFIED, NULL)->public;
}

const struct trace_name *catalog_adopt_name(struct catalog *catalog,
                                            const struct definition *definition,
                                            const struct origin *origin)
{
    return origin ? &define_function(catalog, definition, origin, NULL)->public
                  : &define_name(catalog, definition->text, definition->activity, NULL)->public;
}

static const char *replace_text(const char *old, const char *text)
{
    free((void *)old);
    return text ? must_copy(text) : NULL;
}

const struct trace_thread *catalog_adopt_thread(struct catalog *catalog,
                                                const struct trace_thread *model, bool describes)
{
    const struct trace_process *other = model->process;
    struct catalog_process *process =
        find(catalog, DEFINES_PROCESS, other, NULL)
            ?: define_process(catalog, other->stream,
                              &(struct definition){.text = "", .process.identity = other->id},
                              NULL);
    struct catalog_thread *known =
        find(catalog, DEFINES_THREAD,
             &(struct catalog_thread){.public.id = model->id, .process = process}, NULL);
    struct trace_thread *thread =
        known ? &known->public
              : define_thread(catalog, process,
                              &(struct definition){.text = "", .thread.identity = model->id}, NULL);

    if (!describes)
        return thread;

    const struct trace_process before = process->public;
    const uint32_t index = thread->index;
    *thread = *model;
    thread->index = index;
    thread->process = &process->public;
    process->public = *other;
    process->public.index = before.index;
    process->public.shown_job = 0;
    process->public.command = replace_text(before.command, other->command);
    process->public.scheduler_id = replace_text(before.scheduler_id, other->scheduler_id);
    process->public.arguments = replace_text(before.arguments, other->arguments);
    process->is_wanted = true;
    catalog_set_job(catalog, process, other->job);
    return thread;
}

void catalog_join_process(struct catalog_process *shown, struct catalog_process *alias,
                          bool knows_better)
{
    const char *command = shown->public.command;

    alias->public.is_alias = true;
    if (!knows_better)
        return;
    shown->public.command = alias->public.command;
    alias->public.command = command;
    shown->public.birth = alias->public.birth;
    shown->public.rank = alias->public.rank;
    shown->public.job = alias->public.job;
    shown->public.shown_job = alias->public.shown_job;
    shown->described = &alias->public;
    alias->described = &shown->public;
}

void catalog_join_thread(struct catalog_thread *shown, struct catalog_thread *alias,
                         bool knows_better)
{
    alias->public.is_alias = true;
    alias->joined_to = &shown->public;
    if (!knows_better)
        return;
    shown->public.worker = alias->public.worker;
    strcpy(shown->public.name, alias->public.name);
    shown->described = &alias->public;
    alias->described = &shown->public;
}

struct trace_thread *catalog_any_thread(struct catalog *catalog, struct catalog_process *process)
{
    const struct definition nobody = {.text = "",
                                      .thread = {.identity = process->public.id, .worker = -1}};

    return process->any_thread ?: define_thread(catalog, process, &nobody, NULL);
}

bool catalog_define(struct catalog *catalog, struct catalog_map *map,
                    const struct definition *definition, const struct origin *origin)
{
    enum definition_type type = definition->type;
    void *item = catalog_look_up(map, type, definition->id);

    if (type == DEFINES_NAME && origin) {
        item = define_function(catalog, definition, origin, item);
    } else if (type == DEFINES_NAME) {
        item = define_name(catalog, definition->text, definition->activity, item);
    } else if (type == DEFINES_KIND) {
        item = define_kind(catalog, definition->kind, item);
    } else if (type == DEFINES_PROCESS) {
        item = define_process(catalog, map->stream, definition, item);
    } else {
        void *process = catalog_look_up(map, DEFINES_PROCESS, definition->thread.process);

        item = process ? define_thread(catalog, process, definition, item) : NULL;
    }
    if (!item)
        return false;
    ARRAY_REACH(map->items[type], map->capacities[type], definition->id);
    map->changes += map->items[type][definition->id] != item;
    map->items[type][definition->id] = item;
    return true;
}

static void count_job(struct catalog *catalog, struct trace_process *process)
{
    const struct catalog_list *processes = &catalog->lists[DEFINES_PROCESS];
    const uint32_t job = process->job;

    if (!catalog->first_job)
        catalog->first_job = job;
    if (catalog->has_several_jobs) {
        process->shown_job = job;
    } else if (job && job != catalog->first_job) {
        catalog->has_several_jobs = true;
        for (uint32_t i = 0; i < processes->count; i++) {
            struct catalog_process *other = processes->items[i];

            other->public.shown_job = other->public.job;
        }
    }
}

void catalog_set_job(struct catalog *catalog, struct catalog_process *process, uint32_t job)
{
    process->described->job = job;
    if (!catalog->awaits_verdicts || ((struct catalog_process *)process->described)->is_wanted)
        count_job(catalog, process->described);
}

void catalog_want_process(struct catalog *catalog, uint32_t index)
{
    struct catalog_process *process = catalog->lists[DEFINES_PROCESS].items[index];

    process->is_wanted = true;
    count_job(catalog, &process->public);
}

void catalog_init(struct catalog *catalog, const char *name_glob, const struct catalog *lender)
{
    struct bytes stored = {0};

    *catalog = (struct catalog){.name_glob = name_glob ? must_copy(name_glob) : NULL};
    catalog->owners = catalog->own_owners = name_owners_new();
    catalog->no_name = define_name(catalog, "", TRACE_UNCLASSIFIED, NULL);
    if (lender) {
        memcpy(catalog->plain_kinds, lender->plain_kinds, sizeof catalog->plain_kinds);
        catalog->borrowed_kinds = TRACE_TYPE_COUNT;
        return;
    }
    for (enum trace_type type = 0; type < TRACE_TYPE_COUNT; type++) {
        stored.size = 0;
        kind_put_plain(&stored, type);
        catalog->plain_kinds[type] = define_kind(catalog, cursor_over(&stored), NULL);
    }
    bytes_free(&stored);
}

static void free_name(void *item)
{
    free((void *)((struct trace_name *)item)->text);
    free((void *)((struct catalog_name *)item)->origin.file_name);
    free(item);
}

static void free_kind(void *item)
{
    struct catalog_kind *kind = item;

    kind_free(&kind->public);
    bytes_free(&kind->stored);
    free(kind);
}

static void free_process(void *item)
{
    free((void *)((struct trace_process *)item)->command);
    free((void *)((struct trace_process *)item)->scheduler_id);
    free((void *)((struct trace_process *)item)->arguments);
    free(item);
}

void catalog_free(struct catalog *catalog)
{
    void (*const frees[DEFINITION_TYPES])(void *) = {free_name, free_kind, free_process, free};

    for (int type = 0; type < DEFINITION_TYPES; type++) {
        tdestroy(catalog->lists[type].tree, frees[type]);
        free(catalog->lists[type].items);
    }
    free((void *)catalog->name_glob);
    name_owners_free(catalog->own_owners);
}

void catalog_map_free(struct catalog_map *map)
{
    for (int type = 0; type < DEFINITION_TYPES; type++)
        free(map->items[type]);
}
