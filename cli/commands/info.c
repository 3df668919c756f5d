#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/json.h"
#include "analysis/survey.h"
#include "cli/command.h"
#include "libtrace/include/rank.h"
#include "libtrace/include/text.h"
#include "libtrace/include/units.h"

enum { MAX_STREAMS_SHOWN = 16, MAX_THREADS_SHOWN = 64 };

static const char *const fates[] = {"running", "exited", "died"};

struct info {
    const struct trace_reader *reader;
    struct trace_summary summary;
    struct survey survey;
    uint32_t hosts, processes, threads;
    uint64_t sampler_bytes;
};

static bool is_listed(const struct trace_thread *thread)
{
    return thread->tid && !thread->is_alias;
}

static void count_programs(struct info *info)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);

    for (uint32_t i = 0; i < info->summary.stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(info->reader, i);

        info->hosts += g_hash_table_add(hosts, (char *)stream->host);
        info->sampler_bytes += stream->is_sampler ? stream->bytes : 0;
    }
    for (uint32_t i = 0; i < info->summary.process_count; i++) {
        const struct trace_process *process = trace_process_at(info->reader, i);

        info->processes += process->pid && !process->is_alias;
    }
    for (uint32_t i = 0; i < info->summary.thread_count; i++)
        info->threads += is_listed(trace_thread_at(info->reader, i));
}

static const char *recorded_through(const struct trace_stream *stream)
{
    if (stream->is_sampler)
        return "sampler";
    return !stream->totals.spare_events                          ? "rseq"
           : stream->totals.spare_events < stream->totals.events ? "rseq and spare rings"
                                                                 : "spare rings";
}

static const struct survey_thread *surveyed(const struct info *info, uint32_t index)
{
    return &g_array_index(info->survey.threads, struct survey_thread, index);
}

static uint64_t first_kept_event(const struct survey_thread *thread)
{
    return thread->events > SURVEY_LAST_EVENTS ? thread->events - SURVEY_LAST_EVENTS : 0;
}

static const struct survey_event *open_span(const struct survey_thread *thread, guint from_outside)
{
    return thread->open_spans && from_outside < thread->open_spans->len
               ? &g_array_index(thread->open_spans, struct survey_event,
                                thread->open_spans->len - 1 - from_outside)
               : NULL;
}

/* ---- JSON ---- */

static json_t *stream_to_json(const struct trace_stream *stream)
{
    json_t *rings = json_array(), *spares = json_array();

    for (const struct trace_ring *ring = stream->rings; ring < stream->rings + stream->ring_count;
         ring++)
        json_array_append_new(ring->cpu < 0 ? spares : rings,
                              json_pack("{si si so so}", "cpu", ring->cpu, "node", ring->node,
                                        "size", sum_to_json(ring->size), "peak_fill",
                                        sum_to_json(ring->peak_fill)));
    return json_pack("{so so so so ss sb sb so so ss so so so}", "host", text_to_json(stream->host),
                     "session", text_to_json(stream->session), "clock", text_to_json(stream->clock),
                     "writer", text_to_json(stream->writer), "recorded_through",
                     recorded_through(stream), "closed", stream->closed, "rotated_away",
                     stream->rotated_away, "bytes", sum_to_json(stream->bytes), "spare_events",
                     sum_to_json(stream->totals.spare_events), "alignment",
                     stream->aligned ? "measured" : "realtime", "uncertainty_ns",
                     stream->aligned ? json_integer(stream->uncertainty_ns) : json_null(), "rings",
                     rings, "spare_rings", spares);
}

static json_t *event_to_json(const struct survey_event *event)
{
    json_t *json =
        json_pack("{sI so so}", "time_ns", (json_int_t)event->time_ns, "kind",
                  text_to_json(event->kind->name), "name", text_to_json(event->name->text));

    if (event->kind->type == TRACE_COUNTER)
        json_object_set_new(json, "value", json_integer(event->first_arg.i));
    else if (event->kind->type == TRACE_GAUGE && isfinite(event->first_arg.f))
        json_object_set_new(json, "value", json_real(event->first_arg.f));
    return json;
}

static json_t *thread_to_json(const struct trace_thread *thread, const struct survey_thread *seen)
{
    const struct trace_process *process = thread->process;
    json_t *spans = json_array(), *last = json_array();
    const struct survey_event *span;

    for (guint i = 0; (span = open_span(seen, i)); i++)
        json_array_append_new(spans, json_pack("{so sI}", "name", text_to_json(span->name->text),
                                               "since_ns", (json_int_t)span->time_ns));
    for (uint64_t i = first_kept_event(seen); i < seen->events; i++)
        json_array_append_new(last, event_to_json(&seen->last[i % SURVEY_LAST_EVENTS]));
    return json_pack("{so si si so so so so so so so ss so so}", "host",
                     text_to_json(process->stream->host), "pid", process->pid, "tid", thread->tid,
                     "rank", process->rank < 0 ? json_null() : json_integer(process->rank),
                     "worker", thread->worker < 0 ? json_null() : json_integer(thread->worker),
                     "command", text_to_json(process->command), "name", text_to_json(thread->name),
                     "events", sum_to_json(seen->events), "dropped", sum_to_json(seen->dropped),
                     "samples", sum_to_json(seen->samples), "fate", fates[seen->fate], "open_spans",
                     spans, "last_events", last);
}

static void dump(json_t *json, size_t flags)
{
    json_dumpf(json, stdout, flags | JSON_ENSURE_ASCII);
    json_decref(json);
}

static void print_json(const struct info *info)
{
    const struct trace_summary *summary = &info->summary;
    json_t *streams = json_array(), *notices = json_array();
    const char *separator = "\n";

    for (uint32_t i = 0; i < summary->stream_count; i++)
        json_array_append_new(streams, stream_to_json(trace_stream_at(info->reader, i)));
    for (guint i = 0; i < info->survey.notices->len; i++)
        json_array_append_new(notices, text_to_json(info->survey.notices->pdata[i]));
    fputs("{", stdout);
    dump(json_pack("{so so so so so so si si si sb sI sI sI so so so so so}", "events",
                   sum_to_json(summary->events), "dropped", sum_to_json(summary->dropped), "late",
                   sum_to_json(summary->late), "waits", sum_to_json(summary->waits), "wait_ns",
                   sum_to_json(summary->wait_ns), "bytes", sum_to_json(summary->bytes), "threads",
                   info->threads, "processes", info->processes, "hosts", info->hosts, "complete",
                   summary->complete, "start_realtime_ns", (json_int_t)summary->start_realtime_ns,
                   "first_ns", (json_int_t)summary->first_ns, "end_ns", (json_int_t)summary->end_ns,
                   "truncated_spans", sum_to_json(summary->truncated_spans), "unmatched_ends",
                   sum_to_json(summary->unmatched_ends), "damaged_places",
                   sum_to_json(summary->damaged_places), "notices", notices, "streams", streams),
         JSON_EMBED);
    printf(", \"missed_events\": %" PRIu64, summary->missed_events);
    printf(", \"samples\": %" PRIu64 ", \"lost_samples\": %" PRIu64 ", \"sampler_bytes\": %" PRIu64,
           info->survey.samples, info->survey.lost_samples, info->sampler_bytes);
    /* One at a time: there may be hundreds of thousands. */
    fputs(", \"thread_list\": [", stdout);
    for (uint32_t i = 0; i < summary->thread_count; i++) {
        if (!is_listed(trace_thread_at(info->reader, i)))
            continue;
        fputs(separator, stdout);
        separator = ",\n";
        dump(thread_to_json(trace_thread_at(info->reader, i), surveyed(info, i)), 0);
    }
    puts("]}");
}

/* ---- Text ---- */

static __attribute__((format(printf, 1, 2))) void line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments), *safe = text_for_terminal(text);
    va_end(arguments);
    puts(safe);
}

static void print_stream(const struct trace_stream *stream, bool one_of_many)
{
    puts("");
    line("%shost %s: session %s, %s", stream->is_sampler ? "sampler of " : "", stream->host,
         stream->session, stream->closed ? "closed" : "not closed");
    if (stream->is_copy)
        line("  a copy of another host's folder: its events count again");
    if (stream->is_sampler)
        line("  %s, written with %s", units_size(stream->bytes).text, stream->writer);
    else
        line("  recorded through %s, clock %s, written with %s", recorded_through(stream),
             stream->clock, stream->writer);
    if (stream->shares_host)
        return;
    if (stream->aligned)
        line("  aligned by measurement, uncertainty %s",
             units_duration(stream->uncertainty_ns).text);
    else if (one_of_many)
        line("  aligned by its real-time clock, with unknown uncertainty");
    for (const struct trace_ring *ring = stream->rings; ring < stream->rings + stream->ring_count;
         ring++) {
        char label[32] = "spare ring";

        if (ring->cpu >= 0)
            snprintf(label, sizeof label, "ring %d", ring->cpu);
        if (ring->cpu >= 0 || ring->peak_fill)
            line("  %-10s %s, peak fill %s (%.0f%%)", label, units_size(ring->size).text,
                 units_size(ring->peak_fill).text,
                 100.0 * (double)ring->peak_fill / (double)MAX(ring->size, 1));
    }
}

static void print_thread(const struct trace_thread *thread, const struct survey_thread *seen)
{
    const struct trace_process *process = thread->process;
    const struct survey_event *span;
    g_autoptr(GString) text = g_string_new(NULL);

    if (process->rank >= 0)
        g_string_printf(text, "%s, ", rank_title(process).text);
    g_string_append_printf(text, "%" PRIu64 " event%s, ", seen->events,
                           seen->events == 1 ? "" : "s");
    if (seen->samples)
        g_string_append_printf(text, "%" PRIu64 " sample%s, ", seen->samples,
                               seen->samples == 1 ? "" : "s");
    if (seen->dropped)
        g_string_append_printf(text, "%" PRIu64 " dropped, ", seen->dropped);
    line("thread %d/%d %s (%s on %s): %s%s", process->pid, thread->tid, thread->name,
         process->command, process->stream->host, text->str, fates[seen->fate]);
    for (guint i = 0; (span = open_span(seen, i)); i++)
        line("  open  %.9f %s", (double)span->time_ns / 1e9, span->name->text);
    if (seen->fate == THREAD_EXITED && !seen->open_spans)
        return;
    for (uint64_t i = first_kept_event(seen); i < seen->events; i++) {
        const struct survey_event *event = &seen->last[i % SURVEY_LAST_EVENTS];

        g_string_truncate(text, 0);
        if (event->kind->type == TRACE_COUNTER)
            g_string_printf(text, " %" PRId64, event->first_arg.i);
        else if (event->kind->type == TRACE_GAUGE)
            g_string_printf(text, " %g", event->first_arg.f);
        line("  last  %.9f %s %s%s", (double)event->time_ns / 1e9, event->kind->name,
             event->name->text, text->str);
    }
}

/* Those that did not exit in good order are all shown. */
static void print_threads(const struct info *info)
{
    uint32_t shown = 0;

    puts("");
    for (uint32_t i = 0; i < info->summary.thread_count; i++) {
        const struct trace_thread *thread = trace_thread_at(info->reader, i);
        const struct survey_thread *seen = surveyed(info, i);

        if (is_listed(thread) &&
            (shown < MAX_THREADS_SHOWN || seen->fate != THREAD_EXITED || seen->open_spans)) {
            print_thread(thread, seen);
            shown++;
        }
    }
    if (shown < info->threads)
        line("and %u more threads that exited; --json lists them all", info->threads - shown);
}

static void print_size(const struct info *info)
{
    const struct trace_summary *summary = &info->summary;
    g_autoptr(GString) text = g_string_new(units_size(summary->bytes).text);

    if (summary->events || !summary->sampler_count)
        g_string_append_printf(text, ", %.2f bytes per event",
                               (double)(summary->bytes - info->sampler_bytes) /
                                   (double)MAX(summary->events, 1));
    if (summary->sampler_count)
        g_string_append_printf(text, "; the sampler wrote %s",
                               units_size(info->sampler_bytes).text);
    if (info->survey.samples)
        g_string_append_printf(text, ", %.1f bytes per sample",
                               (double)info->sampler_bytes / (double)info->survey.samples);
    line("size       %s", text->str);
}

static void print_text(const struct info *info)
{
    const struct trace_summary *summary = &info->summary;
    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_utc(summary->start_realtime_ns / 1000000000);
    g_autofree char *started = start ? g_date_time_format(start, "%F %T UTC") : NULL;

    line("state      %s%s",
         summary->complete
             ? "complete"
             : "incomplete: live, or its collector was killed (see `corering recover`)",
         summary->damaged_places ? ", damaged" : "");
    line("began      %s, and lasts %s", started ? started : "?",
         units_duration(summary->end_ns).text);
    if (summary->whole_ns)
        line("kept       from %s on%s; older files were deleted",
             units_moment(summary->whole_ns).text,
             summary->host_count > 1 ? " for every host" : "");
    line("events     %" PRIu64, summary->events);
    if (summary->missed_events)
        line("missed     %" PRIu64 " more were deleted before they could be read",
             summary->missed_events);
    line("dropped    %" PRIu64, summary->dropped);
    line("waits      %" PRIu64 " (%s)", summary->waits, units_duration(summary->wait_ns).text);
    line("late       %" PRIu64, summary->late);
    if (summary->truncated_spans || summary->unmatched_ends)
        line("spans      %" PRIu64 " truncated; %" PRIu64 " ends without a begin",
             summary->truncated_spans, summary->unmatched_ends);
    if (summary->sampler_count)
        line("samples    %" PRIu64 ", and %" PRIu64 " samples or switches lost",
             info->survey.samples, info->survey.lost_samples);
    print_size(info);
    printf("hosts      %u\nprocesses  %u\nthreads    %u\n", info->hosts, info->processes,
           info->threads);
    for (guint i = 0; i < info->survey.notices->len; i++)
        line("notice     %s", (char *)info->survey.notices->pdata[i]);
    for (uint32_t i = 0; i < summary->stream_count && i < MAX_STREAMS_SHOWN; i++)
        print_stream(trace_stream_at(info->reader, i), summary->host_count > 1);
    if (summary->stream_count > MAX_STREAMS_SHOWN)
        line("and %u more streams; --json lists them all",
             summary->stream_count - MAX_STREAMS_SHOWN);
    if (info->threads)
        print_threads(info);
}

static bool as_json;

static int run_info(char **operands)
{
    struct trace_reader *reader =
        command_open_trace(operands[0], &(struct trace_options){.with_cpu = true});

    if (!reader)
        return EXIT_FAILED;

    struct info info = {.reader = reader};
    survey_trace(reader, &info.survey);
    trace_summarize(reader, &info.summary);
    count_programs(&info);
    (as_json ? print_json : print_text)(&info);
    survey_free(&info.survey);
    return command_close_trace(reader);
}

COMMAND("info", run_info, .summary = "Sum up a trace: its counts, rings and threads",
        .details = "For a thread that was killed or still runs, it adds the open spans and the\n"
                   "last events.\n",
        .operands = ONE_TRACE,
        .options = OPTIONS({"json", .flag = &as_json,
                            .help = "print the same, and every thread, as JSON"}))
