/* Count, total and self time, and the spread of durations, for each name of span or task. */
#include "analysis/profile.h"

#include "analysis/gpu.h"
enum { PAGE_NAMES = 64, BATCH_SIZE = 64, MAX_BREAKDOWN_ROWS = 1 << 17 };

struct page {
    int64_t self_ns[PAGE_NAMES];
    uint16_t open[PAGE_NAMES]; /* On the thread's stack. */
};

/* A living thread's mark. */
struct pages {
    uint32_t count;
    struct page *by_number[];
};

/* Decoding sweeps the cache, so the sums are often not in it. Each piece of a span asks for its
 * lines and waits in a batch, and the misses of a batch overlap. */
struct piece {
    int64_t *self_sum;
    int64_t self_ns, total_ns;
    int64_t duration_ns;
    uint32_t name;
    bool counts, cut;
};

struct profile {
    GArray *spreads; /* struct spread, by name */
    struct replay *replay;
    struct gpus *const *gpus;
    GArray *threads; /* struct cells. Only a breakdown fills more than their self time. */
    bool by_thread;
    profile_cut_handler *on_cut;
    void *context;
    uint32_t piece_count;
    struct piece pieces[BATCH_SIZE];
};

static void add_pieces(struct profile *profile)
{
    struct spread *spreads = (void *)profile->spreads->data;
    const struct piece *end = profile->pieces + profile->piece_count;

    for (const struct piece *piece = profile->pieces; piece < end; piece++)
        __builtin_prefetch(histogram_place(&spreads[piece->name].durations, piece->duration_ns));
    for (const struct piece *piece = profile->pieces; piece < end; piece++) {
        struct spread *spread = &spreads[piece->name];

        *piece->self_sum += piece->self_ns;
        spread->total_ns += piece->total_ns;
        spread->cut += piece->cut;
        if (G_LIKELY(piece->counts))
            histogram_add(&spread->durations, piece->duration_ns);
    }
    profile->piece_count = 0;
}

static struct page *add_page(struct replay_thread *thread, uint32_t number)
{
    struct pages *pages = thread->mark;
    uint32_t count = pages ? pages->count : 0;

    if (!pages || number >= count) {
        pages = thread->mark =
            g_realloc(pages, sizeof(*pages) + (number + 1) * sizeof(struct page *));
        for (pages->count = count; pages->count <= number; pages->count++)
            pages->by_number[pages->count] = NULL;
    }
    return pages->by_number[number] = g_new0(struct page, 1);
}

static inline struct page *page_of(struct replay_thread *thread, uint32_t name)
{
    const struct pages *pages = thread->mark;
    uint32_t number = name / PAGE_NAMES;
    struct page *page = pages && number < pages->count ? pages->by_number[number] : NULL;

    return G_LIKELY(page) ? page : add_page(thread, number);
}

/* Pages are quick but large, so a thread that has ended gives them up. */
static void retire(struct profile *profile, struct replay_thread *thread)
{
    struct pages *pages = g_steal_pointer(&thread->mark);
    struct cells *cells = ELEMENT(profile->threads, struct cells, thread->thread->index);

    add_pieces(profile);
    for (uint32_t number = 0; pages && number < pages->count; number++) {
        struct page *page = pages->by_number[number];

        for (uint32_t at = 0; page && at < PAGE_NAMES; at++) {
            if (page->self_ns[at])
                cells_get(cells, cells_key_of_index(0, number * PAGE_NAMES + at))->self +=
                    page->self_ns[at];
        }
        g_free(page);
    }
    g_free(pages);
}

static void retire_all(struct profile *profile)
{
    for (uint32_t i = 0; i < replay_thread_count(profile->replay); i++) {
        if (replay_thread_at(profile->replay, i))
            retire(profile, replay_thread_at(profile->replay, i));
    }
}

static void on_thread_exit(void *context, struct replay_thread *thread,
                           const struct trace_event *event)
{
    (void)event;
    retire(context, thread);
}

static void on_enter(void *context, struct replay_thread *thread, struct replay_span *span)
{
    uint32_t name = span->name->index;

    (void)context;
    page_of(thread, name)->open[name % PAGE_NAMES]++;
}

static void on_leave(void *context, struct replay_thread *thread, struct replay_span *span)
{
    struct profile *profile = context;
    uint32_t name = span->name->index;
    struct page *page = page_of(thread, name);
    struct spread *spread = ELEMENT(profile->spreads, struct spread, name);
    int64_t elapsed_ns = thread->now_ns - span->entered_ns;
    /* Under recursion, the outermost span covers the others. */
    int64_t total_ns = --page->open[name % PAGE_NAMES] == 0 ? elapsed_ns : 0;
    bool counts = span->ending, cut = false;

    if (G_UNLIKELY(span->flags & (TRACE_TRUNCATED | TRACE_CLIPPED)) && counts) {
        bool taken = span->flags & TRACE_CLIPPED && profile->on_cut &&
                     profile->on_cut(profile->context, thread, span, span->earlier_ns + elapsed_ns);

        counts = cut = !taken && !is_only_touched(thread, span);
    }

    /* A consumer of its own would cost every trace a call for each span. */
    if (G_UNLIKELY(*profile->gpus))
        gpu_take_span(*profile->gpus, thread, span);
    __builtin_prefetch(&page->self_ns[name % PAGE_NAMES]);
    __builtin_prefetch(spread);
    __builtin_prefetch(&spread->durations.size);
    profile->pieces[profile->piece_count++] = (struct piece){&page->self_ns[name % PAGE_NAMES],
                                                             span->self_ns,
                                                             total_ns,
                                                             span->earlier_ns + elapsed_ns,
                                                             name,
                                                             counts,
                                                             cut};
    if (profile->piece_count == BATCH_SIZE)
        add_pieces(profile);
    if (G_UNLIKELY(profile->by_thread)) {
        struct cell *cell =
            cells_get(ELEMENT(profile->threads, struct cells, thread->thread->index),
                      cells_key(0, span->name));

        cell->count += counts;
        cell->total += total_ns;
    }
}

static void clear_spread(struct spread *spread)
{
    histogram_clear(&spread->durations);
}

static void *start(struct report *report)
{
    struct profile *profile = REPORT_NEW(report, struct profile);

    profile->spreads = REPORT_ARRAY(report, struct spread, clear_spread);
    profile->replay = report->replay;
    profile->gpus = &report->gpus;
    profile->threads = report->profiles;
    profile->by_thread = report->options->by != REPORT_WHOLE;
    report_own(report, profile, (GDestroyNotify)retire_all);
    replay_add(report->replay, &(struct replay_consumer){.context = profile,
                                                         .types = REPLAY_BIT(TRACE_THREAD_EXIT),
                                                         .event = on_thread_exit,
                                                         .roles = REPLAY_ALL,
                                                         .enter = on_enter,
                                                         .leave = on_leave});
    return profile;
}

static void add_cells(struct cells *sums, const struct cells *parts)
{
    for (const struct cell *part = NULL; (part = cells_next(parts, part));) {
        if (part->count || part->total || part->self)
            cells_add_to(sums, part);
    }
}

static json_t *add_row(json_t *list, const struct trace_name *name, const struct cell *cell)
{
    json_t *row = report_row(list);

    put_name(row, "name", name);
    put_int(row, "count", cell->count);
    put_int(row, "total_ns", cell->total);
    put_int(row, "self_ns", cell->self);
    return row;
}

bool ends_group(const struct report *report, const GPtrArray *threads, guint index)
{
    if (report->options->by != REPORT_BY_RANK || index + 1 == threads->len)
        return true;

    const struct replay_thread *thread = threads->pdata[index], *next = threads->pdata[index + 1];
    return next->thread->process->rank != thread->thread->process->rank ||
           next->thread->process->shown_job != thread->thread->process->shown_job;
}

static void write_breakdown(struct report *report)
{
    bool by_rank = report->options->by == REPORT_BY_RANK;
    const char *key = by_rank ? "by_rank" : "by_thread";
    json_t *list = report_list(report, key);
    g_autoptr(GPtrArray) threads = report_threads(report);
    struct cells sums = {0};
    size_t rows = 0;

    for (guint i = 0; i < threads->len; i++) {
        const struct replay_thread *thread = threads->pdata[i];
        int32_t rank = thread->thread->process->rank;

        add_cells(&sums, ELEMENT(report->profiles, struct cells, thread->thread->index));
        if (!ends_group(report, threads, i))
            continue;
        if ((rows += sums.used) > MAX_BREAKDOWN_ROWS) {
            json_t *note = report_limit(report, key, "breakdown_cut");

            put_int(note, "limit", MAX_BREAKDOWN_ROWS);
            put_worker(report, note, "worker", thread);
            break;
        }

        json_t *group = report_row(list), *spans = json_array();
        put_job(group, thread->thread->process);
        if (by_rank)
            json_object_set_new(group, "rank", rank >= 0 ? json_integer(rank) : json_null());
        else
            put_worker(report, group, "worker", thread);
        for (const struct cell *cell = NULL; (cell = cells_next(&sums, cell));)
            add_row(spans, name_of_cell(report, cell), cell);
        report_sort(spans, "self_ns");
        json_object_set_new(group, "spans", spans);
        cells_clear(&sums);
    }
    cells_clear(&sums);
}

void profile_on_cut(void *state, profile_cut_handler *handler, void *context)
{
    struct profile *profile = state;

    profile->on_cut = handler;
    profile->context = context;
}

const GArray *profile_sum(void *state, struct report *report)
{
    struct profile *profile = state;

    retire_all(profile);
    for (guint i = 0; i < profile->threads->len; i++)
        add_cells(&report->spans, &g_array_index(profile->threads, struct cells, i));
    for (guint i = 0; i < profile->spreads->len; i++) {
        const struct spread *spread = &g_array_index(profile->spreads, struct spread, i);

        if (spread->durations.count == 0 && spread->total_ns == 0)
            continue;

        struct cell *cell = cells_get(&report->spans, cells_key_of_index(0, i));
        cell->count = spread->durations.count;
        cell->total = spread->total_ns;
    }
    return profile->spreads;
}

void profile_add_row(json_t *list, const struct trace_name *name, const struct spread *spread,
                     trace_sum self_ns)
{
    json_t *row =
        add_row(list, name,
                &(struct cell){
                    .count = spread->durations.count, .total = spread->total_ns, .self = self_ns});

    histogram_describe(&spread->durations, row);
    put_int(row, "cut", spread->cut);
    put_activity(row, name);
}

static void conclude(void *state, struct report *report)
{
    const GArray *spreads = profile_sum(state, report);
    json_t *list = report_list(report, "spans");

    for (const struct cell *cell = NULL; (cell = cells_next(&report->spans, cell));) {
        profile_add_row(list, name_of_cell(report, cell),
                        &g_array_index(spreads, struct spread, cell_name_index(cell)), cell->self);
        *ELEMENT(report->span_rows, json_t *, cell_name_index(cell)) =
            json_array_get(list, json_array_size(list) - 1);
    }
    report_sort(list, "self_ns");
    if (report->options->by != REPORT_WHOLE)
        write_breakdown(report);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct profile *profile = state;

    (void)report;
    if (!partial->is_merging)
        retire_all(profile);
    merge_cells_by_thread(partial, profile->threads, merge_cells_by_name);
    for (guint i = 0; i < partial->names->len; i++) {
        struct spread *spread = OF_NAME(partial, profile->spreads, struct spread, i);

        PARTIAL_ADD(partial, spread->cut);
        PARTIAL_ADD(partial, spread->total_ns);
        merge_histogram(partial, &spread->durations);
    }
}

const struct analysis profile_analysis = {start, conclude, merge};
