/* Keeps a writer off its disk's reserve, and with its folder when that is moved or deleted. */
#include <sys/param.h>

#include "libtrace/include/units.h"
#include "libtrace/write/private.h"

#define MIN_CHUNK_EVENTS 64
#define FILES_OF_SHARED_SIZE 8
/* Near the reserve chunks get smaller, so that those under way do not reach into it. */
#define HEADROOM_PER_EVENT 128
#define LEAST_HEADROOM (32 << 10)
#define LONGEST_WARNING_S 3600
#define MOST_RESCUED_WHOLE (64 << 20)
/* A file that appeared while `rm -r` is at work would make it fail. */
#define REMOVAL_PATIENCE_NS 300000000ull

void writer_set_error(struct writer *writer, int error)
{
    const int before = writer->state->error;

    error = error ?: writer->rescue_error ?: writer->is_at_reserve ? WRITER_AT_RESERVE : 0;
    if (error == before)
        return;
    writer->state->error = error;
    writer_tell_change(writer);
    if (error && error != WRITER_AT_RESERVE)
        writer_tell(writer, WRITER_REMARK,
                    "cannot write to %s: %s. Trying again; events that find no room meanwhile "
                    "are dropped and counted",
                    writer->state->directory, strerror(error));
    else if (!error && before != WRITER_AT_RESERVE)
        writer_tell(writer, WRITER_REMARK, "writing to %s again", writer->state->directory);
}

/* ---- The reserve ---- */

static uint64_t stream_size(const struct writer *writer)
{
    return writer->store.kept + writer->store.end;
}

/* What the finished files may take, or UINT64_MAX for all. */
static uint64_t room_for_old_files(const struct writer *writer)
{
    const uint64_t keep_size = writer->settings->keep_size;

    return keep_size ? keep_size - writer->ceded - writer->rotate_size : UINT64_MAX;
}

void writer_retain(struct writer *writer)
{
    if (writer->settings->keep_size && !store_retain(&writer->store, room_for_old_files(writer)))
        writer_tell_store_error(writer);
}

uint64_t writer_share(struct writer *writer, uint64_t other_claim)
{
    const uint64_t keep_size = writer->settings->keep_size;

    if (!keep_size)
        return 0;
    writer->rotate_size = MIN(writer->rotate_size, keep_size / FILES_OF_SHARED_SIZE);
    writer->ceded = MIN(other_claim, keep_size / 2);
    if (writer->store.kept > room_for_old_files(writer))
        writer_retain(writer);
    /* The present file will fill up, and the next may too before the other stream hears of it. */
    return writer->store.kept + 2 * writer->rotate_size;
}

static const char *advice(const struct writer *writer)
{
    return writer->settings->keep_size
               ? "Make room, or lower output.keep_size or output.keep_free"
               : "Make room, set output.keep_size to keep only the newest events, or lower "
                 "output.keep_free";
}

/* A short job is not warned of an end that it is unlikely to reach. */
static void warn_of_reserve(struct writer *writer, uint64_t now)
{
    const struct space *space = &writer->space;
    const uint64_t keep_size = writer->settings->keep_size;
    const uint64_t seconds_run = (now - writer->started_ns) / 1000000000;

    if (writer->has_warned || space->seconds_left > LONGEST_WARNING_S ||
        (space->seconds_left >= 4 * seconds_run &&
         space->headroom > writer->first_headroom - writer->first_headroom / 5) ||
        (keep_size && stream_size(writer) + space->headroom > keep_size + LEAST_HEADROOM))
        return;
    writer->has_warned = true;
    writer_tell(
        writer, WRITER_NOTICE,
        "at this rate recording will stop in about %s, when only the reserve of %s is left of "
        "%s. %s",
        units_duration((int64_t)MAX(space->seconds_left, 1) * 1000000000).text,
        units_size(space->reserve).text, space->limit, advice(writer));
}

static void set_at_reserve(struct writer *writer, bool is_at_reserve)
{
    writer->is_at_reserve = is_at_reserve;
    writer->has_warned &= is_at_reserve;
    if (!writer->state->error || writer->state->error == WRITER_AT_RESERVE)
        writer_set_error(writer, 0);
    if (is_at_reserve)
        writer_tell(
            writer, WRITER_LAST_NOTICE,
            "recording has stopped, to leave a reserve of %s of %s. Events that cannot be held "
            "in memory are dropped and counted until there is room. %s",
            units_size(writer->space.reserve).text, writer->space.limit, advice(writer));
    else
        writer_tell(writer, WRITER_NOTICE, "there is room again: recording goes on");
}

static void look_at_space(struct writer *writer, uint64_t now)
{
    struct space *space = &writer->space;
    const uint64_t room = room_for_old_files(writer);

    space_look(space, writer->store.fd, now);
    /* These would go at the next rotation, which the reserve would never let come. */
    if (space->headroom < LEAST_HEADROOM && !writer->is_at_reserve && writer->store.kept &&
        stream_size(writer) > room) {
        if (!store_retain(&writer->store, room - MIN(room, writer->store.end)))
            writer_tell_store_error(writer);
        space_look(space, writer->store.fd, now);
    }
    writer->first_headroom = MAX(writer->first_headroom, space->headroom);

    /* It takes more to resume, or every little change would start and stop it. */
    int64_t needed = writer->is_at_reserve
                         ? 2 * LEAST_HEADROOM + (int64_t)MIN(space->reserve / 16, 64u << 20)
                         : LEAST_HEADROOM;
    if ((space->headroom < needed) != writer->is_at_reserve)
        set_at_reserve(writer, !writer->is_at_reserve);
    else if (!writer->is_at_reserve)
        warn_of_reserve(writer, now);
}

bool writer_has_room(struct writer *writer)
{
    const uint64_t now = timebase_now_ns(CLOCK_MONOTONIC);

    if (space_look_is_due(&writer->space, now))
        look_at_space(writer, now);
    return !writer->rescue_error && (!writer->is_at_reserve || writer->may_use_reserve);
}

uint32_t writer_max_events(const struct writer *writer)
{
    uint64_t events = MIN(writer->rotate_size / 32,
                          (uint64_t)MAX(writer->space.headroom, 0) / HEADROOM_PER_EVENT);

    return MAX(MIN(events, FORMAT_MAX_EVENTS), MIN_CHUNK_EVENTS);
}

bool writer_has_inode(struct writer *writer)
{
    bool has_one =
        writer->space.has_spare_inodes || stream_size(writer) > room_for_old_files(writer);

    if (!has_one && !writer->lacked_inodes) {
        writer->lacked_inodes = true;
        writer_tell(writer, WRITER_NOTICE,
                    "few more files may be made on this disk, so the present one "
                    "grows past output.rotate_size");
    }
    return has_one;
}

/* ---- The folder ---- */

static void follow_move(struct writer *writer)
{
    char directory[PATH_MAX];

    if (!place_directory(writer->store.place, writer->client.suffix, directory) ||
        strcmp(directory, writer->state->directory) == 0)
        return;
    strcpy(writer->state->directory, directory);
    writer_tell_change(writer);
    writer_tell(writer, WRITER_REMARK, "the trace has been moved; recording goes on in %s",
                directory);
}

static void rescue(struct writer *writer)
{
    struct store *store = &writer->store;
    const uint64_t whole_up_to = MIN(MAX(writer->space.headroom, 0) / 4, MOST_RESCUED_WHOLE);

    if (!writer_wait(writer)) {
        store_shed(store);
        return;
    }
    writer->rescue_error = store_rescue(store, writer->state->facts.session, whole_up_to,
                                        &writer->state->next.key_offset);
    writer_set_error(writer, 0);
    if (writer->rescue_error)
        return;
    writer->removed_at_ns = writer->space.look_at_ns = 0;
    if (store->end == 0) {
        writer_write_key(writer);
        writer_wait(writer);
    }
    writer_tell_change(writer);
    writer_tell(writer, WRITER_NOTICE,
                "the file being written was deleted; recording goes on in %s", store->directory);
}

bool writer_follow_folder(struct writer *writer, bool at_once)
{
    const uint64_t now = timebase_now_ns(CLOCK_MONOTONIC), released = writer->state->next.released;
    const uint64_t written = released == writer->state->next.sequence
                                 ? writer->store.end
                                 : writer->pending[released % QUEUE_DEPTH].write.offset;

    follow_move(writer);
    if (!store_is_removed(&writer->store, written))
        return true;
    if (store_folder_has_changed(&writer->store) || !writer->removed_at_ns)
        writer->removed_at_ns = now;
    if (at_once || now - writer->removed_at_ns >= REMOVAL_PATIENCE_NS)
        rescue(writer);
    return !writer->removed_at_ns;
}

void writer_tend(struct writer *writer)
{
    writer_follow_folder(writer, false);
    writer_has_room(writer);
}
