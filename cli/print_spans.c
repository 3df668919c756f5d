#include "cli/print_spans.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/text/span.h"
#include "export/export.h"
#include "libtrace/include/compare.h"
#include "libtrace/include/job_list.h"
#include "libtrace/include/units.h"
#include "libtrace/include/wall.h"

enum { POLL_US = 25000 };

struct line {
    int64_t duration_ns;
    char *text;
};

struct listing {
    struct span_writer *writer;
    enum event_format format;
    GString *buffer;
    uint32_t top;
    GArray *longest;         /* Candidates for the top. */
    int64_t beaten_ns;       /* A span that is no longer than this is none. */
    const char *timed_trace; /* The folder, if starts are shown by the wall clock. */
    struct job_list *clock;
    int64_t skew_ns;
};

static int longer_first(const void *left, const void *right)
{
    int64_t a = ((const struct line *)left)->duration_ns;
    int64_t b = ((const struct line *)right)->duration_ns;

    return COMPARE(b, a);
}

static void clear_line(void *line)
{
    g_free(((struct line *)line)->text);
}

/* GLib's sort is stable, so of equal spans the first stays. */
static void keep_top(struct listing *listing)
{
    g_array_sort(listing->longest, longer_first);
    if (listing->longest->len < listing->top)
        return;
    g_array_set_size(listing->longest, listing->top);
    listing->beaten_ns = g_array_index(listing->longest, struct line, listing->top - 1).duration_ns;
}

/* A live trace may have had another step of the clock since the last batch. */
static void update_clock(struct listing *listing)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = trace_open(listing->timed_trace, NULL, error);
    const int64_t skew_ns = reader ? trace_stream_at(reader, 0)->wall_skew_ns : listing->skew_ns;
    struct job_list *clock =
        skew_ns != listing->skew_ns ? job_list_open(listing->timed_trace, NULL, error) : NULL;

    trace_close(reader);
    if (!clock)
        return;
    g_clear_pointer(&listing->clock, job_list_close);
    listing->clock = clock;
    listing->skew_ns = skew_ns;
}

static void add_wall_time(struct listing *listing, int64_t start_ns)
{
    const struct wall_clock clock = {&listing->clock->summary, &listing->clock->census};
    GString *line = g_string_truncate(listing->buffer, listing->buffer->len - 1);

    event_put_wall_time(listing->format, "start", wall_at(clock, start_ns), line, 0);
    g_string_append_c(line, '\n');
}

static void take_batch(struct listing *listing, const struct cr_reader *reader)
{
    const int64_t *durations = cr_read_column(reader, "duration_ns")->values;
    const int64_t *starts = cr_read_column(reader, "start_ns")->values;
    size_t count = cr_read_batch(reader)->row_count;

    if (listing->timed_trace && count)
        update_clock(listing);
    span_writer_restart(listing->writer);
    for (size_t row = 0; row < count; row++) {
        if (durations[row] <= listing->beaten_ns)
            continue;
        span_writer_put(listing->writer, row, g_string_truncate(listing->buffer, 0));
        if (listing->clock)
            add_wall_time(listing, starts[row]);
        if (!listing->top) {
            fputs(listing->buffer->str, stdout);
            continue;
        }
        g_array_append_vals(listing->longest,
                            &(struct line){durations[row], g_strdup(listing->buffer->str)}, 1);
        if (listing->longest->len / 2 >= listing->top)
            keep_top(listing);
    }
}

/* Returns whether the trace is sound. */
static bool take_all(struct listing *listing, struct cr_reader *reader)
{
    bool is_sound = true;

    for (enum cr_read_status status; fflush(stdout) == 0 && !ferror(stdout) &&
                                     (status = cr_read_next(reader)) != CR_READ_END;) {
        if (status == CR_READ_ROWS)
            take_batch(listing, reader);
        else if (status == CR_READ_WAIT)
            g_usleep(POLL_US);
        else
            command_warn("%s", cr_read_message(reader));
        if (status == CR_READ_FAILED)
            return false;
        is_sound &= status != CR_READ_DAMAGE;
        if (listing->top) /* Otherwise the rows show it. */
            progress_update(NULL, export_fraction_read(cr_read_summary(reader)));
    }
    return is_sound;
}

int print_spans(const char *directory, const char *const *options, enum event_format format,
                uint32_t top, bool by_wall_clock)
{
    char error[CR_READ_ERROR_SIZE];
    struct cr_reader *reader = cr_read_open(directory, "spans", options, error);

    if (!reader)
        return errno == EINVAL ? command_misuse("--%s", error) : command_fail("%s", error);

    g_autoptr(GString) buffer = g_string_new(NULL);
    g_autoptr(GArray) longest = g_array_new(FALSE, FALSE, sizeof(struct line));
    struct listing listing = {span_writer_new(reader, format),  format, buffer,   top, longest, -1,
                              by_wall_clock ? directory : NULL, NULL,   INT64_MIN};

    g_array_set_clear_func(longest, clear_line);
    span_put_heading(cr_read_batch(reader), format, buffer);
    if (by_wall_clock && format == EVENT_CSV)
        g_string_insert(buffer, buffer->len - 1, ",start");
    else if (by_wall_clock && format == EVENT_TEXT)
        g_string_prepend(buffer, "                     "); /* The times are that much wider. */
    fputs(buffer->str, stdout);

    progress_start("Reading");
    bool is_sound = take_all(&listing, reader);
    progress_clear();
    if (top)
        keep_top(&listing);
    for (guint i = 0; i < longest->len; i++)
        fputs(g_array_index(longest, struct line, i).text, stdout);

    const uint64_t dropped = cr_read_summary(reader)->dropped;
    if (dropped)
        command_warn("%s %s dropped while recording, so spans may be missing",
                     units_count(dropped, "event").text, dropped == 1 ? "was" : "were");
    g_clear_pointer(&listing.clock, job_list_close);
    span_writer_free(listing.writer);
    cr_read_close(reader);
    return is_sound ? EXIT_DONE : EXIT_FAILED;
}
