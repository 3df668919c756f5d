/* Time by call path, over all threads. Tasks start at the root, since they move between threads. */
#include "analysis/analysis.h"

#include "libtrace/include/paths.h"

#define MAX_PATHS (1u << 17)

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    (void)thread;
    if (!span->mark)
        span->mark =
            paths_child(context, span->role == REPLAY_TASK ? 0 : span[-1].mark, span->name);
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct path *path = paths_at(context, span->mark);

    path->self_ns += span->self_ns;
    path->count += span->ending && !is_only_touched(thread, span);
}

static void *start(struct report *report)
{
    if (!report->options->tree)
        return NULL;

    struct paths *tree = REPORT_NEW(report, struct paths);
    paths_init(report_own(report, tree, (GDestroyNotify)paths_clear), MAX_PATHS);
    replay_add(report->replay,
               &(struct replay_consumer){
                   .context = tree, .roles = REPLAY_ALL, .enter = on_enter, .leave = on_leave});
    return tree;
}

static void conclude(void *state, struct report *report)
{
    const struct paths *tree = state;

    if (!tree)
        return;

    g_autofree struct path_links *links = paths_link(tree);
    json_t *list = report_list(report, "tree");
    for (uint32_t number = 0; (number = paths_next(tree, links, number));) {
        const struct path *path = paths_at(tree, number);
        json_t *row = report_row(list);

        put_int(row, "depth", path->depth - 1);
        put_name(row, "name", path->name);
        put_int(row, "count", path->count);
        put_int(row, "total_ns", links[number].total_ns);
        put_int(row, "self_ns", path->self_ns);
    }
    if (tree->is_full) {
        json_t *note = report_limit(report, "tree", "tree_full");

        put_int(note, "limit", MAX_PATHS);
        put_name(note, "name", &paths_others);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct paths *tree = state;

    (void)report;
    if (!tree)
        return;

    const uint32_t count = partial_number(partial, tree->list->len);
    uint32_t *places = g_new0(uint32_t, count); /* Of the host's paths. */
    tree->is_full |= partial_number(partial, tree->is_full) != 0;
    partial_pair(partial, &paths_others);
    for (uint32_t i = 1; i < count; i++) {
        struct path part = *paths_at(tree, partial->is_merging ? 0 : i);

        PARTIAL_COPY(partial, part);
        if (!partial->is_merging)
            continue;
        places[i] = paths_child(tree, places[part.parent], partial_equal(partial, part.name));
        paths_at(tree, places[i])->count += part.count;
        paths_at(tree, places[i])->self_ns += part.self_ns;
    }
    g_free(places);
}

const struct analysis call_tree_analysis = {start, conclude, merge};
