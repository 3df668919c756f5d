/* Time by call path, over all threads. Tasks start at the root, since they move between threads. */
#include "analysis/analysis.h"

#include "libtrace/include/compare.h"

#define MAX_NODES (1u << 17)
#define FOLDED (1u << 31) /* In a span's mark: it found no room, and counts as `other_paths`. */

/* Under each node, it stands for all the paths that had no room. */
static const struct trace_name other_paths = {.index = UINT32_MAX - 1, .text = "(other paths)"};

struct node {
    const struct trace_name *name;
    uint32_t parent;
    uint32_t depth;
    uint64_t count;
    trace_sum self_ns;
    trace_sum total_ns;
    uint32_t first_child, next_sibling;
};

struct call_tree {
    GArray *nodes;         /* 0 is the root. A parent comes before its children. */
    struct cells children; /* By parent and name; `count` is the node. */
    bool full;
};

static struct node *node_at(const struct call_tree *tree, uint32_t index)
{
    return &g_array_index(tree->nodes, struct node, index);
}

static uint32_t child_of(struct call_tree *tree, uint32_t parent, const struct trace_name *name)
{
    if (parent & FOLDED)
        return parent;

    const struct cell *known = cells_find(&tree->children, cells_key(parent, name));
    if (known)
        return (uint32_t)known->count;
    if (tree->nodes->len >= MAX_NODES && name != &other_paths) {
        tree->full = true;
        return child_of(tree, parent, &other_paths) | FOLDED;
    }

    struct node node = {.name = name, .parent = parent, .depth = node_at(tree, parent)->depth + 1};
    cells_add(&tree->children, cells_key(parent, name))->count = tree->nodes->len;
    g_array_append_val(tree->nodes, node);
    return tree->nodes->len - 1;
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    (void)thread;
    if (!span->mark)
        span->mark = child_of(context, span->role == REPLAY_TASK ? 0 : span[-1].mark, span->name);
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct node *node = node_at(context, span->mark & ~FOLDED);

    node->self_ns += span->self_ns;
    node->count += span->ending && !is_only_touched(thread, span);
}

static void *start(struct report *report)
{
    if (!report->options->tree)
        return NULL;

    struct call_tree *tree = REPORT_NEW(report, struct call_tree);
    tree->nodes = g_array_set_size(REPORT_ARRAY(report, struct node, NULL), 1);
    report_own(report, &tree->children, (GDestroyNotify)cells_clear);
    replay_add(report->replay,
               &(struct replay_consumer){
                   .context = tree, .roles = REPLAY_ALL, .enter = on_enter, .leave = on_leave});
    return tree;
}

static int compare_totals(const void *left, const void *right, void *tree)
{
    trace_sum a = node_at(tree, *(const uint32_t *)left)->total_ns;
    trace_sum b = node_at(tree, *(const uint32_t *)right)->total_ns;

    return COMPARE(a, b);
}

/* Sums the totals, and links the children of each node, largest first. */
static void link_nodes(struct call_tree *tree)
{
    g_autoptr(GArray) order = ZEROED_ARRAY(uint32_t);

    for (uint32_t i = tree->nodes->len - 1; i > 0; i--) {
        struct node *node = node_at(tree, i);

        node->total_ns += node->self_ns;
        node_at(tree, node->parent)->total_ns += node->total_ns;
        if (node->count > 0 || node->total_ns > 0)
            g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, compare_totals, tree);
    for (guint i = 0; i < order->len; i++) {
        uint32_t index = g_array_index(order, uint32_t, i);
        struct node *node = node_at(tree, index), *parent = node_at(tree, node->parent);

        node->next_sibling = parent->first_child;
        parent->first_child = index;
    }
}

static uint32_t next_in_preorder(const struct call_tree *tree, uint32_t index)
{
    if (node_at(tree, index)->first_child)
        return node_at(tree, index)->first_child;
    while (index && !node_at(tree, index)->next_sibling)
        index = node_at(tree, index)->parent;
    return node_at(tree, index)->next_sibling;
}

static void conclude(void *state, struct report *report)
{
    struct call_tree *tree = state;

    if (!tree)
        return;
    link_nodes(tree);

    json_t *list = report_list(report, "tree");
    for (uint32_t index = 0; (index = next_in_preorder(tree, index));) {
        const struct node *node = node_at(tree, index);
        json_t *row = report_row(list);

        put_int(row, "depth", node->depth - 1);
        put_name(row, "name", node->name);
        put_int(row, "count", node->count);
        put_int(row, "total_ns", node->total_ns);
        put_int(row, "self_ns", node->self_ns);
    }
    if (tree->full) {
        json_t *note = report_limit(report, "tree", "tree_full");

        put_int(note, "limit", MAX_NODES);
        put_name(note, "name", &other_paths);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct call_tree *tree = state;

    (void)report;
    if (!tree)
        return;

    const uint32_t count = partial_number(partial, tree->nodes->len);
    uint32_t *places = g_new0(uint32_t, count); /* Of the host's nodes. */
    tree->full |= partial_number(partial, tree->full) != 0;
    partial_pair(partial, &other_paths);
    for (uint32_t i = 1; i < count; i++) {
        struct node part = *node_at(tree, partial->is_merging ? 0 : i);

        PARTIAL_COPY(partial, part);
        if (!partial->is_merging)
            continue;
        places[i] = child_of(tree, places[part.parent], partial_equal(partial, part.name));
        node_at(tree, places[i] & ~FOLDED)->count += part.count;
        node_at(tree, places[i] & ~FOLDED)->self_ns += part.self_ns;
    }
    g_free(places);
}

const struct analysis call_tree_analysis = {start, conclude, merge};
