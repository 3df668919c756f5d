#include "cli/top/dashboard.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/json.h"
#include "cli/top/names.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/newest.h"
#include "libtrace/include/units.h"

enum { MOST_SPANS = 10, MOST_VALUES = 50, MOST_CYCLES = 2, MOST_IN_CYCLE = 6, TABLE_HEAD = 2 };
enum { MOST_FINDINGS = 3 };

const char *const order_names[ORDER_COUNT] = {"rank", "time", "busy", "span"};

static void draw_header(const struct dashboard *dashboard, const struct watch *watch,
                        struct sheet *sheet)
{
    const struct trace_reader *reader = replay_reader(watch->replay);
    struct trace_totals totals = newest_totals(reader);
    int64_t quiet_ns = (g_get_monotonic_time() - dashboard->grown_us) * 1000;
    bool stale = !watch->finished && quiet_ns > NEWEST_STALE_NS;
    struct trace_summary summary;
    uint64_t lag_ns = 0;
    trace_sum wait_ns = 0;
    double fill = 0;
    const char *of_all = watch->given->processes.are_wanted ? " in all jobs" : "";

    if (*of_all) {
        totals.events = watch->of_jobs.events;
        totals.dropped = watch->of_jobs.dropped;
        totals.samples = watch->of_jobs.samples;
    }
    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++) {
        fill = MAX(fill, newest_ring_fill(trace_stream_at(reader, i)));
        lag_ns = MAX(lag_ns, trace_stream_at(reader, i)->lag_ns);
        wait_ns += trace_stream_at(reader, i)->totals.wait_ns;
    }
    sheet_add(sheet, stale ? STYLE_WARNING : STYLE_TITLE, "%s%s at %s, %" PRIu32 " host%s: %s",
              watch->has_ended  ? "finished"
              : watch->finished ? "as it was"
              : stale           ? "nothing written for "
                                : "live",
              stale ? units_moment(quiet_ns).text : "", units_moment(watch->now_ns).text,
              summary.host_count, summary.host_count == 1 ? "" : "s", watch->directory);
    sheet_add(sheet, STYLE_PLAIN, "events %s, %s/s   disk%s %s   ring fill %.0f%%   lag %s",
              sheet_count((double)totals.events).text,
              sheet_count(recent_sum(&watch->events, watch->now_ns) / watch_seconds(watch)).text,
              of_all, units_size(summary.bytes).text, 100 * fill,
              units_duration((int64_t)lag_ns).text);
    sheet_add(sheet, totals.dropped || summary.damaged_places ? STYLE_WARNING : STYLE_PLAIN,
              "dropped %" PRIu64 "   waits for a ring%s %" PRIu64 " (%s)%s", totals.dropped, of_all,
              totals.waits, units_duration(wait_ns).text,
              summary.damaged_places ? "   the trace is damaged" : "");
    if (summary.sampler_count)
        sheet_add(sheet, totals.lost_samples ? STYLE_WARNING : STYLE_PLAIN,
                  "samples %s   lost%s %" PRIu64, sheet_count((double)totals.samples).text, of_all,
                  totals.lost_samples);
}

/* Returns whether there are any. */
static bool draw_cycles(const GPtrArray *workers, struct sheet *sheet)
{
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    int cycles = 0;

    for (uint32_t i = 0; i < workers->len && cycles < MOST_CYCLES; i++) {
        struct worker *first = workers->pdata[i];
        int length = 0;

        if (first->health != WORKER_DEADLOCKED || g_hash_table_contains(told, first))
            continue;

        g_autofree char *title = worker_title(first, first->blocker);
        g_autoptr(GString) text = g_string_new(title);
        for (struct worker *at = first; g_hash_table_add(told, at); at = at->blocker, length++) {
            g_autofree char *next = worker_title(at->blocker, at);

            if (length < MOST_IN_CYCLE)
                g_string_append_printf(text, "%s waits for %s", length ? ", which" : "", next);
        }
        sheet_add(sheet, STYLE_ALARM, "DEADLOCK? %s%s", text->str,
                  length > MOST_IN_CYCLE ? ", and so on in a circle" : "");
        cycles++;
    }
    return cycles > 0;
}

static void draw_paragraph(struct sheet *sheet, enum style style, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autoptr(GString) line = g_string_new(words[0]);

    for (char **word = words + 1; *words && *word; word++) {
        if (line->len + strlen(*word) >= (size_t)sheet->width) {
            sheet_add(sheet, style, "%s", line->str);
            g_string_assign(line, " ");
        }
        g_string_append_printf(line, " %s", *word);
    }
    sheet_add(sheet, style, "%s", line->str);
}

/* The newest job's steps, and the newest findings. */
static void draw_course(const json_t *course, bool has_shown_cycles, struct sheet *sheet)
{
    const json_t *jobs = json_object_get(course, "steps");
    const json_t *steps = json_array_get(jobs, json_array_size(jobs) - 1);
    const json_t *findings = json_object_get(course, "findings");
    size_t count = json_array_size(findings);

    if (steps)
        sheet_add(sheet, STYLE_PLAIN, "steps %s   usually %s   last %s",
                  sheet_count(number_at(steps, "count")).text,
                  units_duration(sum_at(steps, "step_ns")).text,
                  units_duration(sum_at(steps, "last_step_ns")).text);
    for (size_t i = count - MIN(count, MOST_FINDINGS); i < count; i++) {
        const json_t *finding = json_array_get(findings, i);

        if (!(has_shown_cycles && json_object_get(finding, "cycle")))
            draw_paragraph(sheet,
                           g_str_equal(string_at(finding, "kind"), "hung") ? STYLE_ALARM
                                                                           : STYLE_WARNING,
                           string_at(finding, "text"));
    }
}

static int compare_places(const struct trace_thread *a, const struct trace_thread *b)
{
    return COMPARE(a->process->rank, b->process->rank) ?: strverscmp(a->process->stream->host, b->process->stream->host) ?: COMPARE(a->process->pid, b->process->pid) ?: COMPARE(a->tid, b->tid);
}

static int compare_workers(const void *left, const void *right, void *context)
{
    const struct worker *a = *(struct worker *const *)left, *b = *(struct worker *const *)right;
    const struct dashboard *dashboard = context;
    int order = 0;

    if (dashboard->order == BY_TIME)
        order = COMPARE(b->for_ns, a->for_ns);
    else if (dashboard->order == BY_BUSY)
        order = COMPARE(lround(100 * b->busy), lround(100 * a->busy));
    else if (dashboard->order == BY_SPAN)
        order = g_strcmp0(a->doing, b->doing);
    else /* Among a thousand ranks, those in trouble must be on the first screen. */
        order = COMPARE(b->health, a->health);
    order = order ? order : COMPARE(a->watched->replayed->exited, b->watched->replayed->exited);
    order = order ? order : compare_places(a->thread, b->thread);
    return dashboard->reversed ? -order : order;
}

static char *describe_doing(const struct worker *worker, bool finished)
{
    const struct replay_thread *replayed = worker->watched->replayed;

    if (replayed->exited || finished)
        return worker->watched->lost_in ? g_strdup_printf("(ended in %s)", worker->watched->lost_in)
                                        : g_strdup("(ended)");
    if (replayed->activity == TRACE_UNCLASSIFIED)
        return g_strdup("(paused)");
    if (replayed->state && replayed->depth > 0)
        return g_strdup_printf("%s [%s]", worker->doing, replayed->state->text);
    return g_strdup(worker->doing ? worker->doing : "-");
}

static char *describe_busy(const struct worker *worker)
{
    return g_strdup_printf("%.0f%%", 100 * MIN(worker->busy, 1));
}

static char *describe_share(const struct worker *worker, enum sampled_share share)
{
    return worker->has_shares ? g_strdup_printf("%.0f%%", 100 * worker->shares[share])
                              : g_strdup("");
}

static char *describe_function(const struct worker *worker)
{
    return worker->function ? g_strdup_printf("%3.0f%% %s", 100 * worker->function_share,
                                              worker->function->name->text)
                            : g_strdup("");
}

static void add_worker(GPtrArray *rows, const struct worker *worker, const struct watch *watch,
                       bool many_hosts)
{
    static const char *const verdicts[] = {
        [WORKER_FINE] = "", [WORKER_STUCK] = "STUCK?", [WORKER_DEADLOCKED] = "DEADLOCK?"};
    const struct trace_thread *thread = worker->thread;
    int32_t rank = thread->process->rank;

    SHEET_ADD_ROW(
        rows, rank < 0 ? g_strdup("") : g_strdup_printf("%" PRId32, rank),
        g_strdup(many_hosts ? thread->process->stream->host : ""),
        g_strdup_printf("%" PRId32, thread->tid), g_strdup(thread->name), describe_busy(worker),
        describe_share(worker, SAMPLED_RUNNING), describe_share(worker, SAMPLED_PREEMPTED),
        describe_share(worker, SAMPLED_BLOCKED), describe_function(worker),
        describe_doing(worker, watch->has_ended),
        g_strdup(worker->doing ? units_moment(worker->for_ns).text : ""),
        g_strdup(worker->waits_for ? worker->waits_for : ""), g_strdup(verdicts[worker->health]));
}

static GPtrArray *filter_workers(const struct dashboard *dashboard, const GPtrArray *workers)
{
    GPtrArray *kept = g_ptr_array_new();

    for (uint32_t i = 0; i < workers->len; i++) {
        const struct worker *worker = workers->pdata[i];
        const struct trace_thread *thread = worker->thread;
        g_autofree char *doing = describe_doing(worker, false);
        g_autofree char *text =
            g_strdup_printf("rank %" PRId32 " %s %" PRId32 " %s %s %s", thread->process->rank,
                            thread->process->stream->host, thread->tid, thread->name, doing,
                            worker->function ? worker->function->name->text : "");

        if (strcasestr(text, dashboard->filter))
            g_ptr_array_add(kept, workers->pdata[i]);
    }
    return kept;
}

static const struct worker *place_cursor(struct dashboard *dashboard, const struct watch *watch,
                                         const GPtrArray *workers)
{
    if (workers->len == 0)
        return NULL;
    for (uint32_t i = 0; i < workers->len && dashboard->cursor_host; i++) {
        const struct trace_thread *thread = ((const struct worker *)workers->pdata[i])->thread;

        if (watch_thread_key(watch, thread) == dashboard->cursor_thread &&
            strcmp(thread->process->stream->host, dashboard->cursor_host) == 0)
            dashboard->position = (int)i;
    }
    dashboard->position = CLAMP(dashboard->position + dashboard->move, 0, (int)workers->len - 1);

    /* Until it is moved it stays at the top, and so does the list. */
    const struct worker *worker = workers->pdata[dashboard->position];
    if (dashboard->move || dashboard->shows_stack || dashboard->cursor_host) {
        dashboard->cursor_host = g_intern_string(worker->thread->process->stream->host);
        dashboard->cursor_thread = watch_thread_key(watch, worker->thread);
    }
    dashboard->move = 0;
    return worker;
}

static void draw_workers(struct dashboard *dashboard, const struct watch *watch,
                         const GPtrArray *workers, int room, struct sheet *sheet)
{
    g_autoptr(GPtrArray) rows = sheet_new_table(
        "RANK|HOST|TID|THREAD|BUSY|RUN|PRE-EMPT|BLOCK|FUNCTION|SPAN OR STATE|FOR|WAITS FOR|");
    int all = (int)workers->len, shown = all <= room ? all : MAX(room - 1, 1);
    int first = CLAMP(dashboard->first_shown, dashboard->position - shown + 1, dashboard->position);
    struct trace_summary summary;

    first = dashboard->first_shown = CLAMP(first, 0, all - shown);
    trace_summarize(replay_reader(watch->replay), &summary);
    sheet_add(sheet, STYLE_PLAIN, "%s", "");
    if (all == 0) {
        sheet_add(sheet, STYLE_QUIET, "%s",
                  *dashboard->filter ? "No thread passes the filter."
                                     : "No thread has recorded anything lately.");
        return;
    }
    for (int i = first; i < first + shown; i++)
        add_worker(rows, workers->pdata[i], watch, summary.host_count > 1);
    sheet_add_table(sheet, rows, "rLrLrrrrLLrLl");
    for (int i = first; i < first + shown; i++) {
        const struct worker *worker = workers->pdata[i];
        struct line *line = sheet_line(sheet, sheet->lines->len - shown + i - first);

        line->selected = dashboard->has_cursor && i == dashboard->position;
        line->style = worker->health == WORKER_DEADLOCKED ? STYLE_ALARM
                      : worker->health == WORKER_STUCK    ? STYLE_WARNING
                      : worker->watched->replayed->exited ? STYLE_QUIET
                                                          : STYLE_PLAIN;
    }
    if (shown < all)
        sheet_add(sheet, STYLE_QUIET, "threads %d-%d of %d", first + 1, first + shown, all);
}

static void draw_calls(const struct watch *watch, const struct replay_thread *replayed,
                       struct sheet *sheet)
{
    g_autoptr(GPtrArray) rows = sheet_new_table("FUNCTION, INNERMOST FIRST|PLACE");

    sheet_add(sheet, STYLE_PLAIN, "%s", "");
    sheet_add(sheet, STYLE_TITLE, "Its last sample, %s ago",
              units_moment(MAX(watch->now_ns - replayed->last_call_ns, 0)).text);
    for (const struct trace_call *call = replayed->last_call; call; call = call->caller)
        SHEET_ADD_ROW(rows, g_strdup(call->function->name->text),
                      call->line ? g_strdup_printf("%s:%" PRIu32, basename(call->file), call->line)
                                 : g_strdup(basename(call->function->object)));
    sheet_add_table(sheet, rows, "LL");
}

static void draw_stack(const struct watch *watch, const struct worker *worker, struct sheet *sheet)
{
    const struct replay_thread *replayed = worker->watched->replayed;
    const struct trace_process *process = worker->thread->process;
    g_autoptr(GPtrArray) rows = sheet_new_table("FOR|ACTIVITY|SPAN, INNERMOST FIRST");

    sheet_add(sheet, STYLE_PLAIN, "%s", "");
    sheet_add(sheet, STYLE_TITLE, "Stack of %s (%" PRId32 ") in process %" PRId32 " on %s: %s",
              worker->thread->name, worker->thread->tid, process->pid, process->stream->host,
              process->command);
    if (replayed->process->phase)
        sheet_add(sheet, STYLE_PLAIN, "phase %s", replayed->process->phase->text);
    if (replayed->state)
        sheet_add(sheet, STYLE_PLAIN, "state %s", replayed->state->text);
    if (worker->waits_for)
        sheet_add(sheet, STYLE_PLAIN, "waits for %s", worker->waits_for);
    for (uint32_t depth = worker->doing ? replayed->depth : 0; depth > 0; depth--) {
        const struct replay_span *span = &replayed->stack[depth];
        int64_t for_ns = watch->now_ns - watch_begin_of(worker->watched, depth);

        SHEET_ADD_ROW(
            rows, g_strdup(units_moment(for_ns).text),
            g_strdup(replay_activity_name(span->activity)),
            g_strconcat(span->role == REPLAY_TASK ? "task " : "", span->name->text, NULL));
    }
    if (rows->len > 1)
        sheet_add_table(sheet, rows, "rlL");
    else
        sheet_add(sheet, STYLE_QUIET, "It is in no span.");
    if (replayed->last_call)
        draw_calls(watch, replayed, sheet);
}

/* How many of `wanted` rows fit in *room, with their heading. Takes their lines from it. */
static int take_room(int *room, int wanted)
{
    int rows = MAX(MIN(*room - TABLE_HEAD, wanted), 0);

    *room -= rows ? rows + TABLE_HEAD : 0;
    return rows;
}

static void draw_tables(struct dashboard *dashboard, const struct watch *watch,
                        const GPtrArray *workers, struct sheet *sheet)
{
    double all_ns = 0;
    g_autoptr(GArray) spans = names_rank(dashboard->filter, watch, false, &all_ns);
    g_autoptr(GArray) values = names_rank(dashboard->filter, watch, true, &all_ns);
    int room = dashboard->height - (int)sheet->lines->len - TABLE_HEAD;
    /* The threads may claim half of the room. Of the rest, the values may claim half. */
    int spare = MAX(room - MAX((int)workers->len, 1), room / 2), before = spare;
    int spans_wanted = MIN(spans->len, MOST_SPANS);
    int value_rows =
        take_room(&spare, MIN(MIN((int)values->len, MOST_VALUES),
                              MAX(spare / 2 - TABLE_HEAD, spare - spans_wanted - 2 * TABLE_HEAD)));
    int span_rows = take_room(&spare, spans_wanted);

    draw_workers(dashboard, watch, workers, room - (before - spare), sheet);
    if (span_rows > 0)
        names_draw_spans(watch, spans, all_ns, span_rows, sheet);
    if (value_rows > 0)
        names_draw_values(watch, values, value_rows, sheet);
}

void dashboard_draw(struct dashboard *dashboard, const struct watch *watch, struct sheet *sheet)
{
    json_auto_t *course = monitor_result(dashboard->monitor, 0);
    g_autoptr(GPtrArray) all = workers_list(watch, json_object_get(course, "findings"));

    g_ptr_array_sort_with_data(all, compare_workers, dashboard);

    g_autoptr(GPtrArray) workers = filter_workers(dashboard, all);
    const struct worker *chosen = place_cursor(dashboard, watch, workers);
    draw_header(dashboard, watch, sheet);
    draw_course(course, draw_cycles(all, sheet), sheet);
    if (dashboard->shows_stack && chosen)
        draw_stack(watch, chosen, sheet);
    else
        draw_tables(dashboard, watch, workers, sheet);
}
