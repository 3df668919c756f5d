#include "analysis/polling.h"

#include "analysis/analysis.h"

enum { START = 1, END = 2 };

/* Runs of different calls overlap, and come in the order of their starts. */
int64_t polling_take(struct polling *polling, const struct replay_thread *thread,
                     const struct trace_event *event)
{
    enum trace_activity activity = event->name->activity;

    if (event->type != TRACE_INTERVAL ||
        (activity != TRACE_COMMUNICATING && activity != TRACE_WAITING) ||
        trace_field_index(event->kind, "count") < 0)
        return 0;

    int64_t from_ns = MAX(event->args[START].i, MAX(polling->until_ns, thread->first_ns));
    if (event->args[END].i <= from_ns)
        return 0;
    polling->until_ns = event->args[END].i;
    polling->ns += polling->until_ns - from_ns;
    return polling->until_ns - from_ns;
}

static void on_interval(void *context, struct replay_thread *thread,
                        const struct trace_event *event)
{
    polling_take(ELEMENT(context, struct polling, thread->thread->index), thread, event);
}

int64_t polling_time(const struct report *report, const struct replay_thread *thread)
{
    return MIN(ELEMENT(report->polling, struct polling, thread->thread->index)->ns,
               useful_ns(thread));
}

static void *start(struct report *report)
{
    replay_add(report->replay, &(struct replay_consumer){.context = report->polling,
                                                         .types = REPLAY_BIT(TRACE_INTERVAL),
                                                         .event = on_interval});
    return NULL;
}

static void conclude(void *state, struct report *report)
{
    static const char *const affected[] = {"findings", "efficiency", "phases"};

    (void)state;
    if (100 * report->polling_ns <= report->worker_ns)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(affected); i++) {
        json_t *note = report_unknown(report, affected[i], "polling");

        put_int(note, "polling_ns", report->polling_ns);
        put_real(note, "polling_share",
                 ratio((double)report->polling_ns, (double)report->worker_ns));
    }
}

const struct analysis polling_analysis = {start, conclude};
