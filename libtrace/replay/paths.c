#include "libtrace/include/paths.h"

#include "libtrace/include/arrays.h"
#include "libtrace/include/compare.h"

enum { FIRST_SLOT_BITS = 8 };

const struct trace_name paths_others = {.index = UINT32_MAX - 1, .text = "(other paths)"};

void paths_init(struct paths *paths, uint32_t limit)
{
    *paths = (struct paths){
        .list = g_array_set_size(ZEROED_ARRAY(struct path), 1),
        .limit = limit,
        .slots = g_new0(uint32_t, 1u << FIRST_SLOT_BITS),
        .slot_bits = FIRST_SLOT_BITS,
        .of_calls = ZEROED_ARRAY(uint32_t),
    };
}

void paths_clear(struct paths *paths)
{
    g_array_unref(paths->list);
    g_array_unref(paths->of_calls);
    g_free(paths->slots);
}

/* The slot that has the path, or the empty one where it belongs. */
static inline uint32_t *slot_of(const struct paths *paths, uint32_t parent,
                                const struct trace_name *name)
{
    uint64_t key = (uintptr_t)name ^ (uint64_t)parent << 32;
    uint32_t at = (uint32_t)(key * 0x9e3779b97f4a7c15 >> (64 - paths->slot_bits));

    for (; paths->slots[at]; at = (at + 1) & ((1u << paths->slot_bits) - 1)) {
        const struct path *path = paths_at(paths, paths->slots[at]);

        if (path->name == name && path->parent == parent)
            break;
    }
    return &paths->slots[at];
}

static uint32_t add_child(struct paths *paths, uint32_t parent, const struct trace_name *name)
{
    const uint32_t number = paths->list->len;

    if (number >= paths->limit && name != &paths_others) {
        paths->is_full = true;
        return paths_child(paths, parent, &paths_others) | PATHS_FOLDED;
    }
    if (number >> (paths->slot_bits - 1)) {
        g_free(paths->slots);
        paths->slots = g_new0(uint32_t, 1u << ++paths->slot_bits);
        for (uint32_t i = 1; i < number; i++)
            *slot_of(paths, paths_at(paths, i)->parent, paths_at(paths, i)->name) = i;
    }

    struct path path = {name, parent, .depth = paths_at(paths, parent)->depth + 1};
    g_array_append_val(paths->list, path);
    return *slot_of(paths, parent, name) = number;
}

uint32_t paths_child(struct paths *paths, uint32_t parent, const struct trace_name *name)
{
    if (parent & PATHS_FOLDED)
        return parent;
    return *slot_of(paths, parent, name) ?: add_child(paths, parent, name);
}

uint32_t paths_of_call(struct paths *paths, const struct trace_call *call)
{
    if (call && !*ELEMENT(paths->of_calls, uint32_t, call->index)) {
        uint32_t parent = paths_of_call(paths, call->caller);

        *ELEMENT(paths->of_calls, uint32_t, call->index) =
            paths_child(paths, parent, call->function->name);
    }
    return call ? *ELEMENT(paths->of_calls, uint32_t, call->index) : 0;
}

static int compare_totals(const void *left, const void *right, void *context)
{
    const struct path_links *links = context;

    return COMPARE(links[*(const uint32_t *)left].total_ns,
                   links[*(const uint32_t *)right].total_ns);
}

struct path_links *paths_link(const struct paths *paths)
{
    struct path_links *links = g_new0(struct path_links, paths->list->len);
    g_autoptr(GArray) order = ZEROED_ARRAY(uint32_t);

    for (uint32_t i = paths->list->len - 1; i > 0; i--) {
        const struct path *path = paths_at(paths, i);

        links[i].total_ns += path->self_ns;
        links[path->parent].total_ns += links[i].total_ns;
        if (path->count > 0 || links[i].total_ns > 0)
            g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, compare_totals, links);
    for (guint i = 0; i < order->len; i++) {
        uint32_t number = g_array_index(order, uint32_t, i);
        struct path_links *parent = &links[paths_at(paths, number)->parent];

        links[number].next_sibling = parent->first_child;
        parent->first_child = number;
    }
    return links;
}

uint32_t paths_next(const struct paths *paths, const struct path_links *links, uint32_t number)
{
    if (links[number].first_child)
        return links[number].first_child;
    while (number && !links[number].next_sibling)
        number = paths_at(paths, number)->parent;
    return links[number].next_sibling;
}
