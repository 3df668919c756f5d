#include "triggers/incidents.h"

#include "libtrace/include/files.h"
#include "libtrace/include/text.h"
#include "triggers/shelf.h"

#define SECOND_NS 1000000000ll
#define LEAST_LONGEST_NS (10 * SECOND_NS)

enum { MAX_REASONS = 20, MAX_PENDING = 4, MAX_HALVINGS = 24, WINDOWS_IN_ONE = 4 };

struct incident {
    const char *kind; /* This and the times are of its first trigger. */
    int64_t at_ns, at_realtime_ns;
    struct trace_extent window;
    GString *reasons;
    uint64_t reason_count;
    struct pins *pins;
};

static void say(const struct incidents *incidents, char *text)
{
    incidents->say(text);
    g_free(text);
}

static bool holds(struct trace_extent outer, struct trace_extent inner)
{
    return outer.start_ns <= inner.start_ns && inner.end_ns <= outer.end_ns;
}

static int64_t realtime_of(const struct incidents *incidents, int64_t ns)
{
    struct trace_summary summary;

    trace_summarize(incidents->reader, &summary);
    return summary.end_realtime_ns - (summary.end_ns - ns);
}

static void add_reason(const struct incidents *incidents, struct incident *incident, int64_t ns,
                       const char *why)
{
    if (++incident->reason_count > MAX_REASONS)
        return;
    const time_t seconds = realtime_of(incidents, ns) / SECOND_NS;
    g_autofree char *safe = text_for_terminal(why);
    char when[64];
    struct tm local;

    strftime(when, sizeof when, "%Y-%m-%d %H:%M:%S %z", localtime_r(&seconds, &local));
    g_string_append_printf(incident->reasons, "%s (%.6f s): %s\n", when, (double)ns / SECOND_NS,
                           safe);
}

static char *shelf_of(const struct trigger_orders *orders)
{
    return *orders->settings.directory ? g_strdup(orders->settings.directory)
                                       : g_strconcat(orders->trace, TRIGGERS_SUFFIX, NULL);
}

static struct incident *open_incident(struct incidents *incidents, const char *kind, int64_t at_ns,
                                      struct trace_extent window)
{
    struct incident *incident = g_new(struct incident, 1);
    /* A service may be allowed to write nowhere else. */
    g_autofree char *shelf = shelf_of(incidents->orders);
    char error[TRACE_ERROR_SIZE];

    *incident = (struct incident){
        kind,
        at_ns,
        realtime_of(incidents, at_ns),
        window,
        g_string_new(NULL),
        0,
        pins_new(incidents->orders->trace, shelf, realtime_of(incidents, window.start_ns), error)};
    if (!incident->pins)
        incidents->say(error);
    g_queue_push_tail(&incidents->pending, incident);
    return incident;
}

/* Triggers that keep coming make a row of cuts, each of a bounded length. */
static bool can_take(const struct incidents *incidents, const struct incident *incident,
                     struct trace_extent window)
{
    const struct trigger_settings *settings = &incidents->orders->settings;
    const int64_t longest_ns =
        MAX(WINDOWS_IN_ONE * (int64_t)(settings->before_ns + settings->after_ns), LEAST_LONGEST_NS);

    return incidents->pending.length == MAX_PENDING || holds(incident->window, window) ||
           (window.start_ns <= incident->window.end_ns &&
            window.start_ns >= MIN(incident->window.start_ns, incident->at_ns - longest_ns) &&
            window.end_ns - incident->window.start_ns <= longest_ns);
}

void incidents_add(struct incidents *incidents, const char *kind, struct trace_extent when,
                   char *why)
{
    const struct trigger_settings *settings = &incidents->orders->settings;
    struct trace_extent window = {MAX(when.start_ns - (int64_t)settings->before_ns, 0),
                                  when.end_ns + (int64_t)settings->after_ns};
    struct incident *incident = g_queue_peek_tail(&incidents->pending);
    g_autofree char *owned = why;

    if (holds(incidents->kept, window))
        return;
    if (incident && can_take(incidents, incident, window)) {
        incident->window.start_ns = MIN(incident->window.start_ns, window.start_ns);
        incident->window.end_ns = MAX(incident->window.end_ns, window.end_ns);
    } else {
        incident = open_incident(incidents, kind, when.start_ns, window);
    }
    add_reason(incidents, incident, when.start_ns, owned);
}

/* A cut that would take over half of the budget is narrowed towards its first trigger. */
static bool cut_to_fit(const struct incidents *incidents, struct incident *incident,
                       const char *target, char error[TRACE_ERROR_SIZE])
{
    const struct trigger_orders *orders = incidents->orders;
    struct trace_extent *window = &incident->window;

    for (int halvings = 0;; halvings++) {
        const struct selection selection = {
            .from_ns = window->start_ns, .to_ns = window->end_ns, .has_to = true};
        struct cut_result result;

        if (cut_trace(orders->trace, target,
                      &(struct cut_options){.selection = &selection,
                                            .pins = incident->pins,
                                            .most_bytes = orders->settings.keep_size / 2,
                                            .keep_free = orders->keep_free},
                      &result, error))
            return true;
        if (!result.is_too_large || halvings == MAX_HALVINGS)
            return false;
        if (halvings == 0)
            g_string_append(incident->reasons,
                            "Less time is kept than was asked for, since one cut "
                            "may take half of triggers.keep_size.\n");
        window->start_ns += (incident->at_ns - window->start_ns) / 2;
        window->end_ns -= (window->end_ns - incident->at_ns) / 2;
    }
}

static void save(struct incidents *incidents, struct incident *incident)
{
    const struct trigger_settings *settings = &incidents->orders->settings;
    g_autofree char *shelf = shelf_of(incidents->orders);
    g_autofree char *target = shelf_name(shelf, incident->at_realtime_ns, incident->kind);
    char error[TRACE_ERROR_SIZE];
    struct trace_summary summary;

    trace_summarize(incidents->reader, &summary);
    incident->window.end_ns = MAX(MIN(incident->window.end_ns, summary.end_ns), incident->at_ns);
    if (incident->reason_count > MAX_REASONS)
        g_string_append_printf(incident->reasons, "And %" G_GUINT64_FORMAT " more.\n",
                               incident->reason_count - MAX_REASONS);

    bool is_saved = cut_to_fit(incidents, incident, target, error);
    if (is_saved && !shelf_label(target, incident->reasons->str)) {
        is_saved = trace_fail(error, "cannot write in %s", target);
        files_remove_tree(target);
    }
    *strchrnul(incident->reasons->str, '\n') = 0;
    if (is_saved) {
        incidents->kept = incident->window;
        shelf_trim(shelf, settings->keep_size);
        say(incidents, g_strdup_printf("kept %s for %s", target, incident->reasons->str));
    } else {
        say(incidents,
            g_strdup_printf("cannot keep the time around %s: %s", incident->reasons->str, error));
    }
}

void incidents_tend(struct incidents *incidents, int64_t reached_ns)
{
    const uint64_t most_held = incidents->orders->settings.keep_size;

    for (GList *link = incidents->pending.head, *next; link; link = next) {
        struct incident *incident = link->data;
        const bool holds_too_much = incident->pins && pins_renew(incident->pins) > most_held;

        next = link->next;
        if (reached_ns < incident->window.end_ns && !holds_too_much)
            continue;
        if (reached_ns < incident->window.end_ns)
            g_string_append(incident->reasons, "It ends early, since the trace grew faster than "
                                               "triggers.keep_size could hold.\n");
        save(incidents, incident);
        pins_free(incident->pins);
        g_string_free(incident->reasons, TRUE);
        g_free(incident);
        g_queue_delete_link(&incidents->pending, link);
    }
}
