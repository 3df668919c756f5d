/* The names, kinds, processes and threads that a reader has met, each once. */
#ifndef LIBTRACE_READ_CATALOG_H
#define LIBTRACE_READ_CATALOG_H

#include "libtrace/format/meta.h"
#include "libtrace/format/origin.h"

struct catalog_name {
    struct trace_name public;
    uint32_t path_hash;   /* Of the object that a function was last defined in. */
    struct origin origin; /* Of a function that has kept its name. It owns the file name. */
    bool wanted;          /* By the reader's name_glob. */
};

struct catalog_kind {
    struct trace_kind public;
    struct bytes stored;
    uint16_t text_fields, time_fields;
};

struct catalog_process {
    struct trace_process public;
    struct trace_thread *any_thread;
    uint32_t namespace;              /* Of its pid; 0 for that of its stream's writer. */
    struct trace_process *described; /* What its definitions change. At first, itself. */
    bool is_wanted;
};

struct catalog_thread {
    struct trace_thread public;
    struct catalog_process *process; /* As it is defined, even if that is an alias. */
    struct trace_thread *described;
    const struct trace_thread *joined_to; /* If it is an alias. */
};

struct catalog_list {
    void **items; /* By index. */
    size_t count, capacity;
    void *tree;
};

struct catalog {
    struct catalog_list lists[DEFINITION_TYPES];
    const char *name_glob;
    uint32_t first_job;
    bool has_several_jobs;
    bool awaits_verdicts;                    /* Only the jobs of wanted processes count for that. */
    struct name_owners *owners, *own_owners; /* Readers of one trace may share them. */
    struct catalog_name *no_name;
    struct catalog_kind *plain_kinds[TRACE_TYPE_COUNT];
    uint32_t borrowed_kinds; /* The first of plain_kinds. They are in no list. */
};

/* `lender` is NULL, or one that lives longer and whose plain kinds it then shares. */
void catalog_init(struct catalog *catalog, const char *name_glob, const struct catalog *lender);
void catalog_free(struct catalog *catalog);

/* What one stream's ids stand for at present. */
struct catalog_map {
    const struct trace_stream *stream;
    void **items[DEFINITION_TYPES];
    size_t capacities[DEFINITION_TYPES];
    uint64_t changes; /* How often an id has got a new meaning. */
};

static inline void *catalog_look_up(const struct catalog_map *map, enum definition_type type,
                                    uint32_t id)
{
    return id < map->capacities[type] ? map->items[type][id] : NULL;
}

/* False if the definition makes no sense. The origin is that of a function's name, or NULL. */
bool catalog_define(struct catalog *catalog, struct catalog_map *map,
                    const struct definition *definition, const struct origin *origin);
void catalog_set_job(struct catalog *catalog, struct catalog_process *process, uint32_t job);
void catalog_want_process(struct catalog *catalog, uint32_t index);
const struct trace_name *catalog_name(struct catalog *catalog, const char *text);

/* For adoption.h. */
const struct trace_name *catalog_adopt_name(struct catalog *catalog,
                                            const struct definition *definition,
                                            const struct origin *origin);
const struct trace_thread *catalog_adopt_thread(struct catalog *catalog,
                                                const struct trace_thread *model, bool describes);

/* Makes the second an alias of the first. If it `knows_better`, its definitions go on to describe
 * the first, and those of the first no longer do. */
void catalog_join_process(struct catalog_process *shown, struct catalog_process *alias,
                          bool knows_better);
void catalog_join_thread(struct catalog_thread *shown, struct catalog_thread *alias,
                         bool knows_better);

void catalog_map_free(struct catalog_map *map);

/* For what concerns a process as a whole. Invents a thread with tid 0 if it has shown none. */
struct trace_thread *catalog_any_thread(struct catalog *catalog, struct catalog_process *process);

#endif
