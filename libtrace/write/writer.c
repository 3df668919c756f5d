/* Opens a stream where it stopped, and closes it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libtrace/include/units.h"
#include "libtrace/write/private.h"

bool writer_tell(struct writer *writer, enum writer_news news, const char *format, ...)
{
    char text[PATH_MAX + 200];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    writer->client.on_news(writer->client.context, news, text);
    return false;
}

bool writer_tell_store_error(struct writer *writer)
{
    return writer_tell(writer, WRITER_REMARK, "%s", writer->store.error);
}

void writer_tell_change(struct writer *writer)
{
    if (writer->client.on_change)
        writer->client.on_change(writer->client.context);
}

static void add_loss(void *context, const struct stack_change *change)
{
    struct writer *writer = context;
    struct trace_totals *totals = &writer->state->status.totals;

    census_note_change(&writer->census, change);
    if (change->made_up && change->type == TRACE_DROPPED) {
        totals->dropped += change->values[0];
    } else if (change->made_up && change->type == TRACE_WAIT) {
        totals->wait_ns += change->values[0];
        totals->waits += change->values[1];
    }
}

static void note_remark(void *writer, uint32_t process, const struct stack_event *event)
{
    census_note_remark(&((struct writer *)writer)->census, process, event);
}

static bool take_up(struct writer *writer, struct writer_backlog backlog)
{
    struct stream_state *state = writer->state;
    struct chunk_header *next = &state->next;

    if (!resume_stream(&writer->store, backlog, state))
        return false;
    state->stacks.on_change = add_loss;
    state->stacks.on_remark = note_remark;
    state->stacks.context = writer;
    writer->counted = (struct census_range){0};
    writer->continues = next->size && next->segment_id == backlog.id &&
                        state->status.ring_count == state->facts.ring_count;
    next->segment_id = backlog.id;
    next->sequence += next->size != 0;
    next->released = next->sequence;
    return true;
}

static void choose_rotate_size(struct writer *writer)
{
    struct rlimit limit;

    writer->rotate_size = writer->settings->rotate_size;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur / 2 >= writer->rotate_size)
        return;
    writer->rotate_size = limit.rlim_cur / 2;
    writer_tell(writer, WRITER_REMARK,
                "the file size limit (ulimit -f) is %s: starting a new file every %s",
                units_size(limit.rlim_cur).text, units_size(writer->rotate_size).text);
}

struct writer *writer_open(int place, struct stream_state *state,
                           const struct stream_settings *settings,
                           const struct writer_client *client, const struct writer_backlog *backlog,
                           char error[TRACE_ERROR_SIZE])
{
    struct writer *writer = must_allocate(sizeof *writer);
    /* Without a backlog, no earlier chunk may seem to be this run's. */
    const struct writer_backlog none = {.id = timebase_now_ns(CLOCK_REALTIME)};

    writer->state = state;
    writer->settings = settings;
    writer->client = *client;
    writer->definitions.client = &writer->client;
    writer->definitions.stacks = &state->stacks;
    writer->definitions.census = &writer->census;
    writer->space.rule = settings->keep_free;
    writer->store = store_at(place, &writer->client, state->directory);
    if (!place_directory(place, client->suffix, state->directory) && !*state->directory)
        strcpy(state->directory, settings->directory);
    choose_rotate_size(writer);
    if (!store_lock(&writer->store) || !take_up(writer, backlog ? *backlog : none)) {
        strcpy(error, writer->store.error);
        writer_free(writer);
        return NULL;
    }
    packer_init(&writer->packer);
    queue_init(&writer->queue, !settings->force_pwrite);
    folder_host_name(state->facts.host);
    strcpy(state->facts.clock, "monotonic");
    strcpy(state->facts.writer, writer->queue.has_ring ? "io_uring" : "pwrite");
    timebase_init(&state->timebase, (struct clock_sample){0, 0}, CLOCK_RATE_ONE, false);
    return writer;
}

bool writer_continues(const struct writer *writer)
{
    return writer->continues;
}

int writer_place(const struct writer *writer)
{
    return writer->store.place;
}

/* New ticks may have nothing to do with the old ones, so the time of day bridges the gap. */
static void begin_time_anew(struct stream_state *state, uint64_t ticks)
{
    struct chunk_header *next = &state->next;
    const int64_t monotonic = timebase_monotonic_at(&state->timebase, ticks);
    const int64_t realtime =
        monotonic +
        (state->boot_ns
             ?: (int64_t)(timebase_now_ns(CLOCK_REALTIME) - timebase_now_ns(CLOCK_MONOTONIC)));
    const int64_t end_ns = next->size ? chunk_end_ns(next) : 0;

    if (!next->size)
        next->origin_ns = MAX(realtime, 0);
    next->start_ns = MAX(realtime - next->origin_ns, end_ns);
    next->start_ticks = ticks;
    state->status.monotonic_offset_ns = next->start_ns - monotonic;
}

bool writer_start(struct writer *writer, uint64_t ticks)
{
    struct stream_state *state = writer->state;
    struct status *status = &state->status;

    if (writer->continues) {
        state->next.start_ns = chunk_end_ns(&state->next);
        state->next.start_ticks = state->next.end_ticks;
    } else if (!state->has_given_time) {
        begin_time_anew(state, ticks);
        /* Nothing can write them now. */
        status->totals.dropped += status->stranded;
    }
    status->stranded = 0;
    status->program_ns_per_tick = state->timebase.nominal_rate;
    status->ring_count = state->facts.ring_count;
    state->timebase.offset_ns = status->monotonic_offset_ns;
    /* After a rewind there is room for a last word and no more. */
    if (!writer->is_rewound || writer->store.end == 0) {
        writer->file_is_new = writer->store.end == 0;
        writer_write_key(writer);
    }
    if (writer->is_rewound)
        return true;

    writer->started_ns = timebase_now_ns(CLOCK_MONOTONIC);
    bool is_written = writer_wait(writer);
    writer_tell_change(writer);
    writer_retain(writer);
    writer_has_room(writer);
    return is_written;
}

void writer_hurry(struct writer *writer, bool may_use_reserve)
{
    writer->retry_at_ns = writer->space.look_at_ns = 0;
    writer->may_use_reserve = may_use_reserve;
}

bool writer_rewind(struct writer *writer, const struct writer_backlog *backlog)
{
    queue_wait(&writer->queue);
    close(writer->store.fd);
    writer->store.fd = -1;
    writer->retry_at_ns = 0;
    writer->is_rewound = take_up(writer, *backlog) || writer_tell_store_error(writer);
    if (!store_spend_spare(&writer->store))
        writer_tell_store_error(writer);
    return writer->is_rewound;
}

bool writer_sync(struct writer *writer)
{
    const struct chunk_header *next = &writer->state->next;

    /* Half of a last word would look like damage. */
    if (writer->is_rewound && next->released < next->sequence &&
        !store_cut(&writer->store, writer->pending[next->released % QUEUE_DEPTH].write.offset))
        writer_tell_store_error(writer);
    return store_sync(&writer->store) || writer_tell_store_error(writer);
}

void writer_free(struct writer *writer)
{
    packer_free(&writer->packer);
    chunk_draft_free(&writer->draft);
    queue_wait(&writer->queue);
    queue_free(&writer->queue);
    store_close(&writer->store);
    definitions_free(&writer->definitions);
    census_free(&writer->census);
    writer_free_added(writer);
    for (int i = 0; i < QUEUE_DEPTH; i++)
        bytes_free(&writer->pending[i].write.data);
    stacks_clear(&writer->state->stacks);
    free(writer->state->status.rings);
    free(writer->state->facts.rings);
    free(writer);
}
