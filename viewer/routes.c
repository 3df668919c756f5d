#include "viewer/routes.h"

#include <semaphore.h>

#include "analysis/json.h"
#include "analysis/monitor.h"
#include "analysis/report.h"
#include "viewer/assets.h"
#include "viewer/call.h"
#include "viewer/durations.h"
#include "viewer/flame.h"
#include "viewer/inside.h"
#include "viewer/inspect.h"
#include "viewer/jobs.h"
#include "viewer/matrix.h"
#include "viewer/metrics.h"
#include "viewer/overview.h"
#include "viewer/picture.h"
#include "viewer/search.h"

enum { MAX_SEARCH_BYTES = 1024, PATIENCE_SECONDS = 5, FLAME_FRAMES = 20000 };

/* Requests of one kind share a few slots, which bounds the server's memory. */
enum slots { NO_SLOT, READING_SLOTS, REPORT_SLOTS, REPLAY_SLOTS, CENSUS_SLOTS, SLOT_KINDS };

struct routes {
    struct summary *summary;
    struct metrics *metrics;
    struct overview *overview;
    struct monitor *monitor; /* Started when it is first needed, since it reads the trace again. */
    int64_t monitored_start_ns; /* Of the trace that it follows. */
    GMutex monitor_lock;
    char *base;
    char *instance; /* Tells a page that its server has been started anew. */
    sem_t slots[SLOT_KINDS];
};

static struct legend *legend_of(const struct call *call)
{
    return summary_source(call->routes->summary)->legend;
}

static json_t *course_of(struct routes *routes, bool may_start, int64_t patience_us)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&routes->monitor_lock);
    int64_t start_ns = summary_status(routes->summary).start_realtime_ns;

    if (start_ns != routes->monitored_start_ns)
        g_clear_pointer(&routes->monitor, monitor_stop);
    if (!routes->monitor && may_start)
        routes->monitor =
            monitor_start(summary_source(routes->summary)->directory, NULL, MONITOR_LONG_LOOK);
    routes->monitored_start_ns = start_ns;
    return routes->monitor ? monitor_result(routes->monitor, patience_us) : NULL;
}

static struct reply serve_status(struct call *call)
{
    const struct source *source = summary_source(call->routes->summary);
    struct summary_status status = summary_status(call->routes->summary);
    const char *notice = status.notice;

    if (!*notice && status.damaged)
        notice = "The trace is damaged, so events are missing. `corering check` says where.";
    if (!*notice && status.has_copies)
        notice = "A host's folder is a copy of another, so its events count twice.";
    if (!*notice && status.missed)
        notice = "keep_size deleted events before they could be read, so the totals lack them.";
    if (!*notice && status.delayed)
        notice = "A host wrote its events late. Wide views draw them late too, until the job ends.";
    if (!*notice && legend_size(source->legend).overflowed)
        notice =
            "The trace has more threads, tracks, names, plots or levels than the timeline shows.";
    if (!*notice && status.samples && status.summarized_ns >= status.end_ns &&
        !legend_size(source->legend).bands)
        notice = "The timeline is empty, since this trace has neither spans nor context switches. "
                 "The overview and the flame graph show its samples.";

    json_t *answer =
        json_pack("{ss so sI sI sI ss sI sI sI so sI si sb sb sI}", "instance",
                  call->routes->instance, "directory", text_to_json(source->directory), "first_ns",
                  (json_int_t)status.first_ns, "end_ns", (json_int_t)status.end_ns, "summarized_ns",
                  (json_int_t)status.summarized_ns, "state",
                  status.complete  ? "complete"
                  : status.growing ? "live"
                                   : "stopped",
                  "events", (json_int_t)status.events, "dropped", (json_int_t)status.dropped,
                  "samples", (json_int_t)status.samples, "notice", text_to_json(notice),
                  "start_realtime_ns", (json_int_t)status.start_realtime_ns, "revision",
                  (int)status.revision, "paused", status.paused, "partly_deleted",
                  status.partly_deleted, "deleted_events", (json_int_t)status.deleted_events);

    /* The page has the report for a trace that was already finished. */
    json_auto_t *course = course_of(call->routes, !status.complete, 0);
    json_object_set_new(answer, "findings",
                        course ? json_incref(json_object_get(course, "findings")) : json_array());
    return call_reply(call, answer);
}

static struct reply serve_legend(struct call *call)
{
    struct legend *legend = legend_of(call);
    int64_t since = call_number(call, "since", 0, INT64_MAX);

    return call_reply(call, call->complaint ? NULL : legend_changes(legend, since));
}

static struct reply serve_timeline(struct call *call)
{
    struct summary *summary = call->routes->summary;
    struct picture_query query = {0};
    const char *list = call_argument(call, "rows");
    g_auto(GStrv) rows = g_strsplit(list ? list : "", ",", -1);

    call_range(call, &query.from_ns, &query.to_ns);
    query.width = call_number(call, "width", 16, PICTURE_MAX_WIDTH);
    struct summary_status status = summary_status(summary);
    query.summarized_ns = status.summarized_ns;
    query.tail_reach_ns = status.tail_reach_ns;
    if (g_strv_length(rows) > PICTURE_MAX_ROWS && !call->complaint)
        call->complaint = g_strdup_printf("rows may list at most %d", PICTURE_MAX_ROWS);
    for (char **row = rows; *row; row++)
        query.rows[call_parse_number(call, "each of rows", *row, 0, LEGEND_MAX_ROWS - 1)] = true;

    GString *text =
        call->complaint ? NULL : picture_build(summary_source(summary), &query, call->error);
    return text ? (struct reply){MHD_HTTP_OK, "application/json", text} : call_reply(call, NULL);
}

static struct reply serve_detail(struct call *call)
{
    uint32_t band = call_number(call, "band", 0, INT32_MAX);
    uint32_t name = call_number_or(call, "name", LEGEND_MAX_NAMES - 1, LEGEND_NONE);
    int64_t from_ns, to_ns;

    call_range(call, &from_ns, &to_ns);
    return call_reply(
        call,
        call->complaint ? NULL : inspect_detail(call->routes->summary, band, name, from_ns, to_ns));
}

static struct reply serve_find(struct call *call)
{
    const char *text = call_argument(call, "text");
    bool backward = call_argument(call, "before") != NULL;
    struct search_place start = {
        .time_ns = call_number(call, backward ? "before" : "after", -1, TILE_MAX_TIME_NS),
        .band = call_number_or(call, "band", INT32_MAX, backward ? -1 : INT64_MAX),
        .name = call_number_or(call, "name", LEGEND_MAX_NAMES - 1, 0),
    };

    if (!call->complaint &&
        (!text || strlen(text) > MAX_SEARCH_BYTES || !g_utf8_validate(text, -1, NULL)))
        call->complaint = g_strdup_printf("text must be UTF-8, up to %d bytes", MAX_SEARCH_BYTES);
    return call_reply(
        call, call->complaint ? NULL : search_find(call->routes->summary, text, start, backward));
}

static json_t *answer_report(struct call *call, const struct replay_options *how)
{
    return report_build(call->directory, &(struct report_options){.replay = *how}, call->error);
}

static struct reply serve_report(struct call *call)
{
    return call_replay(call, answer_report);
}

static json_t *answer_flame(struct call *call, const struct replay_options *how)
{
    struct selection baseline = {0};
    struct flame_query query = {
        .source = g_strcmp0(call_argument(call, "of"), "spans") == 0 ? FLAME_SPANS : FLAME_SAMPLES,
        .replay = *how,
        .baseline = call_argument(call, "base_from") ? &baseline : NULL,
        .max_frames = FLAME_FRAMES,
    };

    query.replay.name_owners = legend_name_owners(legend_of(call));
    if (query.baseline)
        call_selection(call, "base_", &baseline);

    json_t *flame = call->complaint ? NULL : flame_build(call->directory, &query, call->error);
    selection_clear(&baseline);
    return flame;
}

static struct reply serve_flame(struct call *call)
{
    return call_replay(call, answer_flame);
}

static struct heat_query parse_heat_query(struct call *call)
{
    struct heat_query query = {
        .columns = call_number(call, "columns", 16, HEAT_MAP_MAX_COLUMNS),
        .lines = call_number(call, "lines", 1, HEAT_MAP_MAX_LINES),
        .first_row = call_number_or(call, "first_row", INT32_MAX, 0),
        .rows = call_number_or(call, "rows", INT32_MAX, INT32_MAX),
        .marked = call_argument(call, "marked"),
        .by_process = call_number_or(call, "by_process", 1, 0),
        .with_helpers = call_number_or(call, "with_helpers", 1, 0),
    };

    call_range(call, &query.from_ns, &query.to_ns);
    return query;
}

static struct reply serve_overview(struct call *call)
{
    struct heat_query query = parse_heat_query(call);

    return call_reply(
        call, call->complaint ? NULL : overview_draw(call->routes->overview, &query, call->error));
}

static json_t *answer_closeup(struct call *call, const struct replay_options *how)
{
    struct heat_query query = parse_heat_query(call);

    return call->complaint
               ? NULL
               : overview_draw_closely(call->routes->overview, how, &query, call->error);
}

static struct reply serve_closeup(struct call *call)
{
    return call_replay(call, answer_closeup);
}

static json_t *answer_inside(struct call *call, const struct replay_options *how)
{
    struct summary *summary = call->routes->summary;
    const int64_t bands = legend_size(summary_source(summary)->legend).bands;

    if (bands == 0)
        call->complaint = g_strdup("The timeline has no bands");

    const uint32_t band = call_number(call, "band", 0, bands - 1);
    return call->complaint ? NULL : inside_measure(summary, band, how, call->error);
}

static struct reply serve_inside(struct call *call)
{
    return call_replay(call, answer_inside);
}

static json_t *answer_matrix(struct call *call, const struct replay_options *how)
{
    return matrix_build(call->directory, legend_of(call), how, call->error);
}

static struct reply serve_matrix(struct call *call)
{
    return call_replay(call, answer_matrix);
}

static json_t *answer_durations(struct call *call, const struct replay_options *how)
{
    struct durations_query query = {call_argument(call, "name"),
                                    call_number_or(call, "least", INT64_MAX, 0),
                                    call_number_or(call, "most", INT64_MAX, INT64_MAX)};

    return call->complaint
               ? NULL
               : durations_build(call->directory, legend_of(call), how, &query, call->error);
}

static struct reply serve_durations(struct call *call)
{
    return call_replay(call, answer_durations);
}

static struct reply serve_jobs(struct call *call)
{
    return call_reply(call,
                      jobs_answer(call->directory, legend_of(call), call_argument(call, "text"),
                                  call_argument(call, "job"), call->error));
}

/* Reads times as the command line does. */
static struct reply serve_range(struct call *call)
{
    static const char *const words[] = {"from", "until", "job"};
    struct selection selection = {0};

    call_resolve_words(call, "", words, G_N_ELEMENTS(words), &selection);
    if (!call->complaint && selection.has_to && selection.to_ns < selection.from_ns)
        call->complaint = g_strdup("The range would end before it starts");

    json_t *range =
        call->complaint
            ? NULL
            : json_pack("{sI so*}", "from_ns", (json_int_t)selection.from_ns, "last_ns",
                        selection.has_to ? json_integer(MIN(selection.to_ns, TILE_MAX_TIME_NS - 1))
                                         : NULL);
    selection_clear(&selection);
    return call_reply(call, range);
}

static struct reply serve_metrics(struct call *call)
{
    json_auto_t *course = course_of(call->routes, true, G_USEC_PER_SEC);
    GString *text = metrics_scrape(call->routes->metrics, course, call->error);

    if (!text)
        return server_refusal(MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", call->error);
    return (struct reply){MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text};
}

static struct reply serve_asset(const char *base, const char *path)
{
    bool is_page = strcmp(path, "/") == 0;
    const struct asset *asset = assets_find(is_page ? "/index.html" : path);

    if (!asset)
        return server_refusal(MHD_HTTP_NOT_FOUND, "There is no such page.");

    struct reply reply = {MHD_HTTP_OK, asset->type, g_string_new(asset->text)};
    g_string_replace(reply.body, "@BASE@", base, 0);
    return reply;
}

static const struct route {
    const char *path;
    struct reply (*serve)(struct call *call);
    enum slots slots;
} table[] = {
    {"/api/matrix", serve_matrix, REPLAY_SLOTS},
    {"/api/durations", serve_durations, REPLAY_SLOTS},
    {"/api/jobs", serve_jobs, CENSUS_SLOTS},
    {"/api/range", serve_range, CENSUS_SLOTS},
    {"/api/overview", serve_overview, READING_SLOTS},
    {"/api/closeup", serve_closeup, REPLAY_SLOTS},
    {"/api/status", serve_status, NO_SLOT},
    {"/api/legend", serve_legend, READING_SLOTS},
    {"/api/timeline", serve_timeline, READING_SLOTS},
    {"/api/detail", serve_detail, READING_SLOTS},
    {"/api/find", serve_find, READING_SLOTS},
    {"/api/report", serve_report, REPORT_SLOTS},
    {"/api/flame", serve_flame, REPLAY_SLOTS},
    {"/api/inside", serve_inside, REPLAY_SLOTS},
    {"/metrics", serve_metrics, READING_SLOTS},
};

static struct reply serve(const struct route *route, struct call *call)
{
    sem_t *slots = &call->routes->slots[route->slots];
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    if (sem_timedwait(slots, &deadline) != 0)
        return server_refusal(MHD_HTTP_SERVICE_UNAVAILABLE, "The server is busy. Try again.");

    struct reply reply = route->serve(call);
    sem_post(slots);
    g_free(call->complaint);
    return reply;
}

struct reply routes_handle(void *context, struct MHD_Connection *request, const char *path,
                           bool had_token_prefix)
{
    struct routes *routes = context;
    struct call call = {routes, request, .directory = summary_source(routes->summary)->directory};

    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (strcmp(path, table[i].path) == 0)
            return serve(&table[i], &call);
    }
    return serve_asset(had_token_prefix ? "." : routes->base, path);
}

struct routes *routes_new(struct summary *summary, const char *token)
{
    static const unsigned slots[SLOT_KINDS] = {[NO_SLOT] = SERVER_MAX_CONNECTIONS,
                                               [READING_SLOTS] = 3,
                                               [CENSUS_SLOTS] = 2,
                                               [REPORT_SLOTS] = 2,
                                               [REPLAY_SLOTS] = 2};
    struct routes *routes = g_new0(struct routes, 1);
    g_autofree char *escaped = g_uri_escape_string(token, NULL, FALSE);

    g_mutex_init(&routes->monitor_lock);
    routes->summary = summary;
    routes->metrics = metrics_new(summary);
    routes->overview = overview_new(summary);
    /* Relative, so that a proxy may serve the page below a path of its own. */
    routes->base = g_strconcat("." SERVER_TOKEN_PREFIX, escaped, NULL);
    routes->instance = g_uuid_string_random();
    for (int kind = 0; kind < SLOT_KINDS; kind++)
        sem_init(&routes->slots[kind], 0, slots[kind]);
    return routes;
}

void routes_free(struct routes *routes)
{
    for (int kind = 0; kind < SLOT_KINDS; kind++)
        sem_destroy(&routes->slots[kind]);
    g_clear_pointer(&routes->monitor, monitor_stop);
    g_mutex_clear(&routes->monitor_lock);
    metrics_free(routes->metrics);
    overview_free(routes->overview);
    g_free(routes->base);
    g_free(routes->instance);
    g_free(routes);
}
