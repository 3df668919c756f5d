#include "libtrace/read/calls.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "libtrace/include/compare.h"
#include "libtrace/include/error.h"

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Hosts may keep the same library in different places. */
static int compare_functions(const void *a, const void *b)
{
    const struct trace_function *left = a, *right = b;

    return COMPARE(left->name->index, right->name->index)
               ?: strcmp(basename(left->object), basename(right->object));
}

static int compare_calls(const void *a, const void *b)
{
    const struct trace_call *left = a, *right = b;

    return COMPARE((uintptr_t)left->caller, (uintptr_t)right->caller)
               ?: COMPARE(left->function->index, right->function->index)
               ?: COMPARE(left->line, right->line)
               ?: COMPARE((uintptr_t)left->file, (uintptr_t)right->file)
               ?: COMPARE(left->kind, right->kind);
}

/* Returns the tree's equal of `model`, which is a new copy if it had none. */
static void *intern(void **tree, const void *model, size_t size,
                    int (*compare)(const void *, const void *))
{
    void **found = tsearch(model, tree, compare);

    if (!found)
        out_of_memory();
    if (*found == model)
        *found = memcpy(must_allocate(size), model, size);
    return *found;
}

static const char *intern_text(struct calls *calls, const char *text)
{
    char copy[FORMAT_MAX_STRING + 1]; /* `text` may be the tree's own. */

    return intern(&calls->texts, strcpy(copy, text), strlen(text) + 1, compare_texts);
}

static const struct trace_function *intern_function(struct calls *calls, struct catalog *catalog,
                                                    const char *name, const char *object)
{
    const struct trace_function model = {catalog_name(catalog, name), object,
                                         calls->function_count};
    const struct trace_function *function =
        intern(&calls->functions, &model, sizeof model, compare_functions);

    calls->function_count += function->index == model.index;
    return function;
}

/* A frame is kept as the call that it would be if it had no caller. */
static const struct trace_call *intern_call(struct calls *calls, struct trace_call model,
                                            const struct trace_call *caller)
{
    model.caller = caller;
    model.depth = caller ? caller->depth + 1 : 1;
    model.index = calls->count;
    struct trace_call *call = intern(&calls->tree, &model, sizeof model, compare_calls);
    if (call->index == model.index) {
        ARRAY_REACH(calls->items, calls->capacity, calls->count);
        calls->items[calls->count++] = call;
    }
    return call;
}

static const void *look_up(const struct calls_map *map, enum calls_list list, uint64_t id)
{
    return id < map->capacities[list] ? map->items[list][id] : NULL;
}

static const struct trace_call *unknown_call(struct calls *calls, struct catalog *catalog)
{
    const char *nothing = intern_text(calls, "");

    return intern_call(
        calls,
        (struct trace_call){.function = intern_function(calls, catalog, "[unknown]", nothing),
                            .file = nothing,
                            .kind = TRACE_FRAME_UNKNOWN},
        NULL);
}

const struct trace_call *calls_look_up(struct calls *calls, struct catalog *catalog,
                                       const struct calls_map *map, uint64_t id)
{
    return look_up(map, CALLS_CALLS, id) ?: unknown_call(calls, catalog);
}

const struct trace_call *calls_adopt(struct calls *calls, struct catalog *catalog,
                                     const struct trace_call *model)
{
    struct trace_call call = *model;

    call.function = intern_function(calls, catalog, model->function->name->text,
                                    intern_text(calls, model->function->object));
    call.file = intern_text(calls, model->file);
    return intern_call(calls, call, model->caller);
}

static const char *text_at(struct calls *calls, const struct calls_map *map, uint32_t id)
{
    return look_up(map, CALLS_TEXTS, id) ?: intern_text(calls, "");
}

static const void *read_frame(struct calls *calls, struct catalog *catalog,
                              const struct calls_map *map, struct cursor *column)
{
    const struct stored_frame frame = stored_frame_get(column);
    const char *name = look_up(map, CALLS_TEXTS, frame.function);

    if (!name)
        return unknown_call(calls, catalog);
    return intern_call(
        calls,
        (struct trace_call){
            .function = intern_function(calls, catalog, name, text_at(calls, map, frame.object)),
            .file = text_at(calls, map, frame.file),
            .line = frame.line,
            .kind = frame.kind},
        NULL);
}

static const void *read_call(struct calls *calls, struct catalog *catalog,
                             const struct calls_map *map, struct cursor *column, uint32_t id)
{
    const struct stored_call call = stored_call_get(column, id);
    const struct trace_call *frame =
        look_up(map, CALLS_FRAMES, call.frame) ?: unknown_call(calls, catalog);
    const struct trace_call *caller =
        call.caller ? calls_look_up(calls, catalog, map, call.caller) : NULL;

    column->failed |= caller && caller->depth == TRACE_MAX_CALL_DEPTH;
    return column->failed ? NULL : intern_call(calls, *frame, caller);
}

bool calls_define(struct calls *calls, struct catalog *catalog, struct calls_map *map,
                  struct cursor column)
{
    if (!cursor_has_more(&column))
        return !column.failed;
    const uint64_t key_sequence = cursor_uint(&column);
    if (key_sequence != map->key_sequence) {
        calls_map_free(map);
        map->key_sequence = key_sequence;
    }
    for (enum calls_list list = 0; list < CALLS_LISTS; list++) {
        uint64_t id = 0;

        for (uint64_t left = cursor_uint(&column); left; left--) {
            id += cursor_int(&column);
            if (column.failed || id == 0 || id >= CALLS_MAX_IDS)
                return false;
            const void *item = list == CALLS_TEXTS
                                   ? intern_text(calls, cursor_string(&column, FORMAT_MAX_STRING))
                               : list == CALLS_FRAMES ? read_frame(calls, catalog, map, &column)
                                                      : read_call(calls, catalog, map, &column, id);

            ARRAY_REACH(map->items[list], map->capacities[list], id);
            map->items[list][id] = column.failed ? NULL : item;
        }
    }
    return !column.failed;
}

void calls_free(struct calls *calls)
{
    tdestroy(calls->texts, free);
    tdestroy(calls->functions, free);
    tdestroy(calls->tree, free);
    free(calls->items);
}

void calls_map_free(struct calls_map *map)
{
    for (enum calls_list list = 0; list < CALLS_LISTS; list++) {
        free(map->items[list]);
        map->items[list] = NULL;
        map->capacities[list] = 0;
    }
}
