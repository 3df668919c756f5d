#include "libproducer/adapters/omp/depend.h"

#include <stdlib.h>
#include <string.h>

#include "libproducer/adapters/common/adapter.h"

#define FIRST_BITS 4
#define MAX_ADDRESSES (1u << 18) /* Then the history starts afresh. */
#define MAX_GROUP 4096           /* Tasks past this have no edge to the next group. */
#define RECENT_EDGES 16

/* Most groups have one task, and need no allocation. */
struct group {
    cr_track first;
    cr_track *others;
    uint32_t count;
    uint32_t capacity; /* Of `others`. */
};

/* The tasks that last accessed an address in the same way, and those that they wait for. */
struct entry {
    const void *address;
    struct group latest;
    struct group earlier;
    enum depend_access access;
    bool used;
};

struct depend_history {
    unsigned bits;
    unsigned count;
    cr_track task; /* Its latest edges, so that two clauses do not draw the same one. */
    cr_track edges[RECENT_EDGES];
    unsigned edge_count;
    struct entry entries[];
};

static struct entry *entry_for(struct depend_history *history, const void *address)
{
    size_t index = adapter_hash((uintptr_t)address, history->bits);

    while (history->entries[index].used && history->entries[index].address != address)
        index = (index + 1) & ((1u << history->bits) - 1);
    return &history->entries[index];
}

static void tell_of_missing_edges(void)
{
    NOTICE_ONCE("from here on some dependences of OpenMP tasks are left out, as there are too "
                "many: the critical path may be longer than it seems");
}

/* Returns NULL, having freed the history, if there is no memory. */
static struct depend_history *with_room(struct depend_history *old)
{
    if (old && old->count == MAX_ADDRESSES) {
        tell_of_missing_edges();
        depend_free(old);
        old = NULL;
    }
    if (old && old->count < 1u << (old->bits - 1))
        return old;

    unsigned bits = old ? old->bits + 1 : FIRST_BITS;
    struct depend_history *grown = calloc(1, sizeof *grown + (sizeof(struct entry) << bits));

    if (!grown) {
        depend_free(old);
        return NULL;
    }
    if (old)
        memcpy(grown, old, sizeof *old);
    grown->bits = bits;
    for (size_t i = 0; old && i < 1u << old->bits; i++) {
        if (old->entries[i].used)
            *entry_for(grown, old->entries[i].address) = old->entries[i];
    }
    free(old);
    return grown;
}

static cr_track *member(struct group *group, uint32_t index)
{
    return index ? &group->others[index - 1] : &group->first;
}

static void join_group(struct group *group, cr_track task)
{
    if (group->count == MAX_GROUP)
        return tell_of_missing_edges();
    if (group->count > group->capacity) {
        uint32_t capacity = 2 * group->capacity + 3;
        cr_track *others = realloc(group->others, capacity * sizeof *others);

        if (!others)
            return;
        group->others = others;
        group->capacity = capacity;
    }
    *member(group, group->count++) = task;
}

static void draw_edge(struct depend_history *history, cr_name name, cr_track before, cr_track task)
{
    if (history->task != task) {
        history->task = task;
        history->edge_count = 0;
    }
    for (unsigned i = 0; i < history->edge_count && i < RECENT_EDGES; i++) {
        if (history->edges[i] == before)
            return;
    }
    history->edges[history->edge_count++ % RECENT_EDGES] = before;
    cr_depend(name, before, task);
}

static void add_access(struct depend_history *history, cr_name name, cr_track task,
                       const void *address, enum depend_access access)
{
    struct entry *entry = entry_for(history, address);
    struct group *latest = &entry->latest;

    history->count += !entry->used;
    entry->used = true;
    entry->address = address;
    /* One task that names an address twice counts as writing it if either clause does. */
    if (latest->count && *member(latest, latest->count - 1) == task) {
        if (access == entry->access || entry->access == DEPEND_OUT)
            return;
        latest->count--;
        access = DEPEND_OUT;
    }
    if (latest->count && (access == DEPEND_OUT || access != entry->access)) {
        struct group spare = entry->earlier;

        entry->earlier = *latest;
        *latest = spare;
        latest->count = 0;
    }
    entry->access = access;
    join_group(latest, task);
    for (uint32_t i = 0; i < entry->earlier.count; i++) {
        if (*member(&entry->earlier, i) != task)
            draw_edge(history, name, *member(&entry->earlier, i), task);
    }
}

void depend_add(struct depend_history **history, cr_name name, cr_track task, const void *address,
                enum depend_access access)
{
    struct adapter_work work = adapter_work_begin();

    *history = with_room(*history);
    if (*history)
        add_access(*history, name, task, address, access);
    adapter_work_end(work);
}

void depend_free(struct depend_history *history)
{
    if (!history)
        return;

    struct adapter_work work = adapter_work_begin();

    for (size_t i = 0; i < 1u << history->bits; i++) {
        free(history->entries[i].latest.others);
        free(history->entries[i].earlier.others);
    }
    free(history);
    adapter_work_end(work);
}
