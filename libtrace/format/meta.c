#include "libtrace/format/meta.h"

#include <string.h>

enum { MAX_KIND_SIZE = 4 * FORMAT_MAX_STRING };

static void put_text(struct bytes *out, const char *text)
{
    bytes_put(out, text, strlen(text) + 1);
}

void definition_put(struct bytes *out, const struct definition *definition)
{
    enum { MOST_NUMBERS = 6 };
    uint8_t *at = bytes_reserve(out, MOST_NUMBERS * BYTES_MAX_UINT);

    at = bytes_store_uint(at, definition->type);
    at = bytes_store_uint(at, definition->id);
    switch (definition->type) {
    case DEFINES_KIND:
        at = bytes_store_uint(at, definition->kind.end - definition->kind.at);
        break;
    case DEFINES_PROCESS:
        at = bytes_store_uint(at, definition->process.identity);
        at = bytes_store_uint(at, zigzag(definition->process.pid));
        at = bytes_store_uint(at, zigzag(definition->process.parent_pid));
        at = bytes_store_uint(at, zigzag(definition->process.rank));
        break;
    case DEFINES_THREAD:
        at = bytes_store_uint(at, definition->thread.identity);
        at = bytes_store_uint(at, definition->thread.process);
        at = bytes_store_uint(at, zigzag(definition->thread.tid));
        at = bytes_store_uint(at, zigzag(definition->thread.worker));
        break;
    default:
        at = bytes_store_uint(at, definition->activity);
    }
    out->size = at - out->data;
    if (definition->type == DEFINES_KIND)
        bytes_put(out, definition->kind.at, definition->kind.end - definition->kind.at);
    else
        put_text(out, definition->text);
}

bool definition_get(struct cursor *cursor, struct definition *definition)
{
    if (!cursor_has_more(cursor))
        return false;
    definition->type = cursor_below(cursor, DEFINITION_TYPES);
    definition->id = cursor_below(cursor, FORMAT_MAX_IDS);
    switch (definition->type) {
    case DEFINES_KIND:
        definition->kind = cursor_take(cursor, cursor_below(cursor, MAX_KIND_SIZE));
        return !cursor->failed;
    case DEFINES_PROCESS:
        definition->process.identity = cursor_uint(cursor);
        definition->process.pid = (int32_t)cursor_int(cursor);
        definition->process.parent_pid = (int32_t)cursor_int(cursor);
        definition->process.rank = (int32_t)cursor_int(cursor);
        break;
    case DEFINES_THREAD:
        definition->thread.identity = cursor_uint(cursor);
        definition->thread.process = cursor_below(cursor, FORMAT_MAX_IDS);
        definition->thread.tid = (int32_t)cursor_int(cursor);
        definition->thread.worker = (int32_t)cursor_int(cursor);
        break;
    default:
        definition->activity = (uint32_t)cursor_uint(cursor);
    }
    definition->text = cursor_string(cursor, FORMAT_MAX_STRING);
    return !cursor->failed;
}

/* The plain numbers of a status, in the order they are stored. */
static const size_t status_words[] = {
    offsetof(struct status, totals.events),
    offsetof(struct status, totals.dropped),
    offsetof(struct status, totals.late),
    offsetof(struct status, totals.waits),
    offsetof(struct status, totals.wait_ns),
    offsetof(struct status, totals.spare_events),
    offsetof(struct status, lag_ns),
    offsetof(struct status, stranded),
    offsetof(struct status, program_ns_per_tick),
    offsetof(struct status, monotonic_offset_ns),
    offsetof(struct status, first_clock.round),
    offsetof(struct status, first_clock.ns),
    offsetof(struct status, first_clock.uncertainty_ns),
    offsetof(struct status, last_clock.round),
    offsetof(struct status, last_clock.ns),
    offsetof(struct status, last_clock.uncertainty_ns),
};

void status_put(struct bytes *out, const struct status *status)
{
    for (size_t i = 0; i < sizeof status_words / sizeof *status_words; i++)
        bytes_put_int(out, *(const int64_t *)((const char *)status + status_words[i]));
    bytes_put_uint(out, status->ring_count);
    uint8_t *at = bytes_reserve(out, 3 * BYTES_MAX_UINT * status->ring_count);
    for (size_t i = 0; i < status->ring_count; i++) {
        const struct ring_status ring = status->rings[i];

        at = bytes_store_uint(at, ring.position);
        at = bytes_store_uint(at, ring.fill);
        at = bytes_store_uint(at, ring.peak_fill);
    }
    out->size = at - out->data;
    if (status->totals.samples || status->totals.lost_samples) {
        bytes_put_uint(out, status->totals.samples);
        bytes_put_uint(out, status->totals.lost_samples);
    }
}

static bool clock_point_is_possible(const struct clock_point *point)
{
    return format_is_time(point->ns) && point->uncertainty_ns <= FORMAT_MAX_NS;
}

bool status_get(struct cursor cursor, struct status *status)
{
    for (size_t i = 0; i < sizeof status_words / sizeof *status_words; i++)
        *(int64_t *)((char *)status + status_words[i]) = cursor_int(&cursor);
    status->ring_count = cursor_below(&cursor, FORMAT_MAX_RINGS);
    ARRAY_REACH(status->rings, status->ring_capacity, status->ring_count);
    for (size_t i = 0; i < status->ring_count; i++) {
        status->rings[i].position = cursor_uint(&cursor);
        status->rings[i].fill = cursor_uint(&cursor);
        status->rings[i].peak_fill = cursor_uint(&cursor);
    }
    const bool has_samples = cursor_has_more(&cursor);
    status->totals.samples = has_samples ? cursor_uint(&cursor) : 0;
    status->totals.lost_samples = has_samples ? cursor_uint(&cursor) : 0;
    if (!cursor.failed && status->program_ns_per_tick &&
        clock_point_is_possible(&status->first_clock) &&
        clock_point_is_possible(&status->last_clock))
        return true;
    *status = (struct status){.rings = status->rings, .ring_capacity = status->ring_capacity};
    return false;
}

void status_put_reach(struct bytes *out, const struct status *status)
{
    bytes_put_uint(out, status->reach.behind_ns);
    bytes_put_uint(out, status->reach.ahead_ns);
    bytes_put_uint(out, status->farthest.behind_ns);
    bytes_put_uint(out, status->farthest.ahead_ns);
}

bool status_get_reach(struct cursor cursor, struct status *status)
{
    int64_t *const words[] = {&status->reach.behind_ns, &status->reach.ahead_ns,
                              &status->farthest.behind_ns, &status->farthest.ahead_ns};
    bool is_known = cursor_has_more(&cursor);

    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        *words[i] = is_known ? (int64_t)cursor_below(&cursor, SUPPLIED_UNKNOWN_NS + 1)
                             : SUPPLIED_UNKNOWN_NS;
    return !cursor.failed;
}

void status_put_skew(struct bytes *out, const struct status *status)
{
    if (status->wall_skew_ns)
        bytes_put_int(out, status->wall_skew_ns);
}

bool status_get_skew(struct cursor cursor, struct status *status)
{
    const int64_t skew_ns = cursor_has_more(&cursor) ? cursor_int(&cursor) : 0;

    status->wall_skew_ns = format_is_time(skew_ns) ? skew_ns : 0;
    return !cursor.failed && format_is_time(skew_ns);
}

int64_t status_time_field_ns(const struct status *status, const struct chunk_header *header,
                             uint64_t value)
{
    uint64_t start = status_start_word(status, header);
    double since_start = (double)(int64_t)(value - start) * (double)header->ns_per_tick /
                         (double)status->program_ns_per_tick;
    const double limit = (double)FORMAT_MAX_NS / 2;

    return header->start_ns + (int64_t)(since_start > limit    ? limit
                                        : since_start < -limit ? -limit
                                                               : since_start);
}

enum { EXCERPT_LACKS_THREADS = 1, EXCERPT_HAS_GAPS = 2, EXCERPT_LACKS_START = 4 };

void excerpt_put(struct bytes *out, const struct trace_excerpt *excerpt)
{
    bytes_put_uint(out, excerpt->start_realtime_ns);
    bytes_put_uint(out, excerpt->from_ns < FORMAT_MAX_NS ? excerpt->from_ns : FORMAT_MAX_NS);
    bytes_put_uint(out, excerpt->to_ns < FORMAT_MAX_NS ? excerpt->to_ns : FORMAT_MAX_NS);
    bytes_put_uint(out, excerpt->lacks_threads * EXCERPT_LACKS_THREADS |
                            excerpt->has_gaps * EXCERPT_HAS_GAPS |
                            excerpt->lacks_start * EXCERPT_LACKS_START);
}

bool excerpt_get(struct cursor cursor, struct trace_excerpt *excerpt)
{
    *excerpt = (struct trace_excerpt){0};
    if (!cursor_has_more(&cursor))
        return !cursor.failed;
    excerpt->start_realtime_ns = (int64_t)cursor_below(&cursor, 2 * FORMAT_MAX_NS);
    excerpt->from_ns = (int64_t)cursor_below(&cursor, FORMAT_MAX_NS + 1);
    excerpt->to_ns = (int64_t)cursor_below(&cursor, FORMAT_MAX_NS + 1);
    if (excerpt->to_ns == FORMAT_MAX_NS)
        excerpt->to_ns = INT64_MAX;

    const uint64_t flags = cursor_uint(&cursor);
    excerpt->lacks_threads = flags & EXCERPT_LACKS_THREADS;
    excerpt->lacks_start = flags & EXCERPT_LACKS_START;
    excerpt->has_gaps = flags & EXCERPT_HAS_GAPS;
    if (cursor.failed)
        *excerpt = (struct trace_excerpt){0};
    return !cursor.failed;
}

void stream_facts_put(struct bytes *out, const struct stream_facts *facts)
{
    put_text(out, facts->host);
    put_text(out, facts->session);
    put_text(out, facts->clock);
    put_text(out, facts->writer);
    bytes_put_uint(out, facts->ring_count);
    for (size_t i = 0; i < facts->ring_count; i++) {
        bytes_put_int(out, facts->rings[i].cpu);
        bytes_put_int(out, facts->rings[i].node);
        bytes_put_uint(out, facts->rings[i].size);
    }
    if (facts->idle_loops[0])
        put_text(out, facts->idle_loops);
}

bool stream_facts_get(struct cursor cursor, struct stream_facts *facts)
{
    strcpy(facts->host, cursor_string(&cursor, sizeof facts->host - 1));
    strcpy(facts->session, cursor_string(&cursor, sizeof facts->session - 1));
    strcpy(facts->clock, cursor_string(&cursor, sizeof facts->clock - 1));
    strcpy(facts->writer, cursor_string(&cursor, sizeof facts->writer - 1));
    facts->ring_count = cursor_below(&cursor, FORMAT_MAX_RINGS);
    ARRAY_REACH(facts->rings, facts->ring_capacity, facts->ring_count);
    for (size_t i = 0; i < facts->ring_count; i++) {
        facts->rings[i].cpu = (int32_t)cursor_int(&cursor);
        facts->rings[i].node = (int32_t)cursor_int(&cursor);
        facts->rings[i].size = cursor_uint(&cursor);
    }
    strcpy(facts->idle_loops,
           cursor_has_more(&cursor) ? cursor_string(&cursor, sizeof facts->idle_loops - 1) : "");
    return !cursor.failed;
}
