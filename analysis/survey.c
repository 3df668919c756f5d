#include "analysis/survey.h"

static void clear_thread(void *item)
{
    struct survey_thread *thread = item;

    if (thread->open_spans)
        g_array_unref(thread->open_spans);
    thread->open_spans = NULL;
}

static void note_unended(struct survey_thread *thread, const struct trace_event *event)
{
    struct survey_event span = {event->begin_ns, event->kind, event->name, {0}};

    if (!thread->open_spans)
        thread->open_spans = g_array_new(FALSE, FALSE, sizeof span);
    if (thread->open_spans->len < SURVEY_MAX_OPEN_SPANS)
        g_array_append_val(thread->open_spans, span);
}

static void note_notice(struct survey *survey, const char *text)
{
    if (survey->notices->len < SURVEY_MAX_NOTICES &&
        !g_ptr_array_find_with_equal_func(survey->notices, text, g_str_equal, NULL))
        g_ptr_array_add(survey->notices, g_strdup(text));
}

static void note(struct survey *survey, struct survey_thread *thread,
                 const struct trace_event *event)
{
    if (event->flags & (TRACE_TRUNCATED | TRACE_CLIPPED)) {
        if (event->type == TRACE_END && !(event->flags & TRACE_PARKED))
            note_unended(thread, event);
    } else if (trace_type_is_event(event->type)) {
        /* The thread went on, so what was cut short before is not where it stopped. */
        if (thread->open_spans)
            clear_thread(thread);
        thread->last[thread->events++ % SURVEY_LAST_EVENTS] =
            (struct survey_event){event->time_ns, event->kind, event->name,
                                  event->arg_count ? event->args[0] : (union trace_arg){0}};
    } else if (event->type == TRACE_DROPPED) {
        thread->dropped += event->args[0].u;
    } else if (event->type == TRACE_SAMPLE) {
        thread->samples++;
        survey->samples++;
    } else if (event->type == TRACE_SAMPLES_LOST) {
        survey->lost_samples += event->args[0].u;
    } else if (event->type == TRACE_THREAD_EXIT) {
        thread->fate = event->args[0].u ? THREAD_EXITED : THREAD_DIED;
    } else if (event->type == TRACE_NOTICE) {
        note_notice(survey, event->args[0].text);
    }
}

void survey_trace(struct trace_reader *reader, struct survey *survey)
{
    GArray *threads = survey->threads = g_array_new(FALSE, TRUE, sizeof(struct survey_thread));
    struct trace_summary summary;

    g_array_set_clear_func(threads, clear_thread);
    survey->notices = g_ptr_array_new_with_free_func(g_free);
    for (const struct trace_event *event; (event = trace_next(reader));) {
        if (event->thread->index >= threads->len)
            g_array_set_size(threads, event->thread->index + 1);
        note(survey, &g_array_index(threads, struct survey_thread, event->thread->index), event);
    }
    trace_summarize(reader, &summary);
    g_array_set_size(threads, summary.thread_count);
}

void survey_free(struct survey *survey)
{
    g_array_unref(survey->threads);
    g_ptr_array_unref(survey->notices);
}
