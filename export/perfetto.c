/* Perfetto's protobuf format: track events on one sequence, with interned names. */
#include <string.h>

#include "export/common/protobuf.h"
#include "export/common/sink.h"
#include "export/common/timeline.h"

/* Field numbers, by message. */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
    PACKET_PERF_SAMPLE = 66,
};
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
};
enum { OWNER_PID = 1, THREAD_TID = 2, THREAD_NAME = 5, PROCESS_NAME = 6 };
enum {
    EVENT_CATEGORY_ID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
    EVENT_COUNTER = 30,
    EVENT_GAUGE = 44,
    EVENT_FLOW = 47,
    EVENT_LAST_OF_FLOW = 48,
};
enum {
    ANNOTATION_NAME_ID = 1,
    ANNOTATION_BOOL = 2,
    ANNOTATION_UINT = 3,
    ANNOTATION_INT = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_TEXT = 6,
    ANNOTATION_POINTER = 7,
    ANNOTATION_NAME = 10,
};
enum {
    INTERNED_CATEGORY = 1,
    INTERNED_NAME = 2,
    INTERNED_ANNOTATION = 3,
    INTERNED_FUNCTION = 5,
    INTERNED_FRAME = 6,
    INTERNED_STACK = 7,
    INTERNED_BUILD_ID = 16,
    INTERNED_PATH = 17,
    INTERNED_MAPPING = 19,
};
enum { MAPPING_BUILD_ID = 2, MAPPING_PATH = 7 };
enum { FRAME_FUNCTION = 2, FRAME_MAPPING = 3 };
enum { STACK_FRAME = 2 };
enum { PERF_CPU = 1, PERF_PID = 2, PERF_TID = 3, PERF_STACK = 4, PERF_MODE = 5, PERF_CLOCK = 6 };
enum { ITEM_ID = 1, ITEM_TEXT = 2 };

enum { TYPE_COUNTER = 4 }; /* The other types are those of enum slice_edge. */
enum { MODE_KERNEL = 1, MODE_USER = 2 };
enum { NO_BUILD_ID = 1 };
enum { SEQUENCE = 1, STATE_CLEARED = 1, NEEDS_STATE = 2 };

_Static_assert((CR_TRACE_MAX_FIELDS + 3) * (3 * LABEL_MAX_BYTES + 64) < SINK_ROOM, "a packet fits");
_Static_assert(8 * CR_TRACE_MAX_CALL_DEPTH < SINK_ROOM, "and so does a call stack");

struct perfetto {
    struct timeline timeline;
    struct sink *sink;
    uint64_t interned_types;
    GArray *interned_names;     /* By name, a bit for each type. */
    GHashTable *interned_kinds; /* The id of each kind's first field. */
    const struct cr_trace_kind *last_kind;
    uint64_t last_kind_id, field_ids;
    GHashTable *counter_tracks;
    struct dictionary objects;
    GArray *interned_functions, *interned_stacks; /* Flags by index. An id is the index plus 1. */
    GHashTable *sampled_ns;                       /* The total of each core. */
};

static inline char *begin_packet(struct perfetto *perfetto)
{
    return begin_nested(sink_reserve(perfetto->sink), TRACE_PACKET);
}

static inline void end_packet(struct perfetto *perfetto, char *packet, char *to)
{
    perfetto->sink->next = end_nested(packet, put_number(to, PACKET_SEQUENCE, SEQUENCE));
}

static void intern(struct perfetto *perfetto, unsigned table, uint64_t id, const char *text)
{
    char *packet = begin_packet(perfetto);
    char *interned = begin_nested(packet, PACKET_INTERNED);
    char *item = begin_nested(interned, table);
    char *to = put_text(put_number(item, ITEM_ID, id), ITEM_TEXT, text);

    end_packet(perfetto, packet, end_nested(interned, end_nested(item, to)));
}

/* The key is the id of the name, and its type that of the category. */
static void intern_label(struct perfetto *perfetto, const struct slice *slice, uint64_t key)
{
    uint64_t bit = UINT64_C(1) << key % 64;
    uint64_t *types = ELEMENT(perfetto->interned_names, uint64_t, key / 64);

    if (*types & bit)
        return;
    if (!(perfetto->interned_types & bit))
        intern(perfetto, INTERNED_CATEGORY, key % 64, timeline_category(slice));
    perfetto->interned_types |= bit;
    *types |= bit;

    g_autofree char *label = timeline_label(slice);
    intern(perfetto, INTERNED_NAME, key, label);
}

static uint64_t intern_fields(struct perfetto *perfetto, const struct cr_trace_kind *kind)
{
    if (kind == perfetto->last_kind)
        return perfetto->last_kind_id;

    uint64_t first = GPOINTER_TO_SIZE(g_hash_table_lookup(perfetto->interned_kinds, kind));
    if (!first) {
        first = perfetto->field_ids + 1;
        g_hash_table_insert(perfetto->interned_kinds, (void *)kind, GSIZE_TO_POINTER(first));
        for (uint32_t i = 0; i < kind->field_count; i++)
            intern(perfetto, INTERNED_ANNOTATION, ++perfetto->field_ids, kind->fields[i].name);
    }
    perfetto->last_kind = kind;
    return perfetto->last_kind_id = first;
}

static uint64_t row_uuid(const struct row *row)
{
    return 3 * (uint64_t)row->index + 1;
}

static uint64_t group_uuid(const struct row_group *group)
{
    return 3 * (uint64_t)group->index + 2;
}

static void describe_process(struct perfetto *perfetto, const struct row *row)
{
    g_autofree char *name = row_group_name(row->group);
    char *packet = begin_packet(perfetto);
    char *track = begin_nested(packet, PACKET_TRACK);
    char *process =
        begin_nested(put_number(track, TRACK_UUID, group_uuid(row->group)), TRACK_PROCESS);
    char *to = put_number(process, OWNER_PID, timeline_pid(&perfetto->timeline, row));

    to = end_nested(process, put_text(to, PROCESS_NAME, name));
    end_packet(perfetto, packet, end_nested(track, to));
}

static void describe(struct timeline *timeline, const struct row *row, bool with_group)
{
    struct perfetto *perfetto = (struct perfetto *)timeline;
    g_autofree char *name = row_name(row);

    if (with_group)
        describe_process(perfetto, row);

    char *packet = begin_packet(perfetto);
    char *track = begin_nested(packet, PACKET_TRACK);
    char *to = put_number(track, TRACK_UUID, row_uuid(row));
    if (row->kind == ROW_THREAD) {
        char *thread = begin_nested(to, TRACK_THREAD);

        to = put_number(thread, OWNER_PID, timeline_pid(timeline, row));
        to = put_number(to, THREAD_TID, timeline_tid(row));
        to = end_nested(thread, put_text(to, THREAD_NAME, name));
    } else {
        to = put_text(put_number(to, TRACK_PARENT, group_uuid(row->group)), TRACK_NAME, name);
    }
    end_packet(perfetto, packet, end_nested(track, to));
}

static char *put_value(char *to, const struct cr_trace_event *event, unsigned index)
{
    const char *text = label_argument(event, index);
    uint64_t bits = event->args[index].u;

    if (text)
        return put_text(to, ANNOTATION_TEXT, text);
    switch (event->kind->fields[index].type) {
    case CR_TRACE_FLOAT:
        return put_fixed(to, ANNOTATION_DOUBLE, bits);
    case CR_TRACE_UINT:
        return put_number(to, ANNOTATION_UINT, bits);
    case CR_TRACE_ADDRESS:
        return put_number(to, ANNOTATION_POINTER, bits);
    case CR_TRACE_TIME:
        if (event->args[index].i == CR_TRACE_NO_TIME)
            return put_text(to, ANNOTATION_TEXT, "unknown");
        /* fall through */
    default:
        return put_number(to, ANNOTATION_INT, bits);
    }
}

static char *put_flag(char *to, const char *name)
{
    char *annotation = begin_nested(to, EVENT_ANNOTATION);

    to = put_text(annotation, ANNOTATION_NAME, name);
    return end_nested(annotation, put_number(to, ANNOTATION_BOOL, true));
}

static char *put_own_label(char *to, const struct slice *slice)
{
    g_autofree char *label = timeline_label(slice);

    return put_text(put_text(to, EVENT_CATEGORY, timeline_category(slice)), EVENT_NAME, label);
}

static void write_slice(struct timeline *timeline, const struct slice *slice)
{
    struct perfetto *perfetto = (struct perfetto *)timeline;
    uint64_t key = slice->edge == SLICE_END ? 0 : timeline_label_key(slice);
    unsigned arg_count = slice->event ? slice->event->arg_count : 0;
    uint64_t first_field = arg_count ? intern_fields(perfetto, slice->event->kind) : 0;

    if (key)
        intern_label(perfetto, slice, key);

    char *packet = begin_packet(perfetto);
    char *event = begin_nested(put_number(packet, PACKET_TIMESTAMP, slice->time_ns), PACKET_EVENT);
    char *to = put_number(event, EVENT_TYPE, slice->edge);
    to = put_number(to, EVENT_TRACK, row_uuid(slice->row));
    if (key)
        to = put_number(put_number(to, EVENT_CATEGORY_ID, key % 64), EVENT_NAME_ID, key);
    else if (slice->edge != SLICE_END)
        to = put_own_label(to, slice);
    for (unsigned i = 0; i < arg_count; i++) {
        char *annotation = begin_nested(to, EVENT_ANNOTATION);

        to = put_number(annotation, ANNOTATION_NAME_ID, first_field + i);
        to = end_nested(annotation, put_value(to, slice->event, i));
    }
    if (slice->flags)
        to = put_flag(to, slice->flags & CR_TRACE_TRUNCATED ? "truncated" : "clipped");
    if (slice->arrow)
        to = put_fixed(to, slice->ends_arrow ? EVENT_LAST_OF_FLOW : EVENT_FLOW, slice->arrow);
    to = end_nested(event, to);
    end_packet(perfetto, packet, key || arg_count ? put_number(to, PACKET_FLAGS, NEEDS_STATE) : to);
}

/* Most events are plain begins and ends. Their packets are short, so lengths take one byte. */
static inline bool write_plain_edge(struct perfetto *perfetto, enum slice_edge edge,
                                    const struct row *row, const struct cr_trace_event *event)
{
    enum cr_trace_type type = edge == SLICE_BEGIN ? CR_TRACE_BEGIN : CR_TRACE_END;
    const GArray *names = perfetto->interned_names;

    if (!event || event->type != type || event->arg_count || event->flags ||
        perfetto->timeline.held.row || row->depth > TIMELINE_DEPTH)
        return false;

    uint32_t name = edge == SLICE_BEGIN ? event->name->index : 0;
    if (edge == SLICE_BEGIN &&
        (name >= names->len || !(g_array_index(names, uint64_t, name) >> type & 1)))
        return false;

    int64_t time_ns = event->time_ns;
    uint64_t uuid = row_uuid(row);
    char *packet = begin_packet(perfetto), *to = put_number(packet, PACKET_SEQUENCE, SEQUENCE);
    if (edge == SLICE_BEGIN)
        to = put_number(to, PACKET_FLAGS, NEEDS_STATE);

    char *body = begin_nested(put_number(to, PACKET_TIMESTAMP, time_ns), PACKET_EVENT);
    to = put_number(put_number(body, EVENT_TYPE, edge), EVENT_TRACK, uuid);
    if (edge == SLICE_BEGIN)
        to = put_number(put_number(to, EVENT_CATEGORY_ID, type), EVENT_NAME_ID,
                        timeline_key(name, type));
    body[-1] = (char)(to - body);
    packet[-1] = (char)(to - packet);
    perfetto->sink->next = to;
    return true;
}

static void on_open(void *self, struct row *row, int64_t time_ns,
                    const struct cr_trace_event *event)
{
    if (!write_plain_edge(self, SLICE_BEGIN, row, event))
        timeline_open(self, row, time_ns, event);
}

static void on_close(void *self, struct row *row, int64_t time_ns,
                     const struct cr_trace_event *event)
{
    if (!write_plain_edge(self, SLICE_END, row, event))
        timeline_close(self, row, time_ns, event);
}

static uint64_t counter_uuid(struct perfetto *perfetto, const struct row *row,
                             const struct point *point)
{
    uint64_t parent = point->of_process ? group_uuid(row->group) : row_uuid(row);
    void *key = export_pair(parent, point->series);
    uint64_t uuid = GPOINTER_TO_SIZE(g_hash_table_lookup(perfetto->counter_tracks, key));

    if (uuid)
        return uuid;
    uuid = 3 * (uint64_t)g_hash_table_size(perfetto->counter_tracks) + 3;
    g_hash_table_insert(perfetto->counter_tracks, key, GSIZE_TO_POINTER(uuid));

    char *packet = begin_packet(perfetto);
    char *track = begin_nested(packet, PACKET_TRACK);
    char *to = put_number(put_number(track, TRACK_UUID, uuid), TRACK_PARENT, parent);
    char *counter = begin_nested(put_text(to, TRACK_NAME, point->name), TRACK_COUNTER);
    end_packet(perfetto, packet, end_nested(track, end_nested(counter, counter)));
    return uuid;
}

static void write_point(void *self, struct row *row, const struct point *point)
{
    struct perfetto *perfetto = self;
    uint64_t uuid = counter_uuid(perfetto, row, point);
    char *packet = begin_packet(perfetto);
    char *event = begin_nested(put_number(packet, PACKET_TIMESTAMP, point->time_ns), PACKET_EVENT);
    char *to = put_number(put_number(event, EVENT_TYPE, TYPE_COUNTER), EVENT_TRACK, uuid);

    to = point->kind == POINT_GAUGE ? put_fixed(to, EVENT_GAUGE, point->value.u)
                                    : put_number(to, EVENT_COUNTER, point->value.u);
    end_packet(perfetto, packet, end_nested(event, to));
}

/* Interns an item that is all numbers: its id, and then pairs of a field and a value. */
static void intern_pairs(struct perfetto *perfetto, unsigned table, uint64_t id,
                         const uint32_t pairs[4])
{
    char *packet = begin_packet(perfetto);
    char *interned = begin_nested(packet, PACKET_INTERNED);
    char *item = begin_nested(interned, table);
    char *to = put_number(put_number(item, ITEM_ID, id), pairs[0], pairs[1]);

    to = put_number(to, pairs[2], pairs[3]);
    end_packet(perfetto, packet, end_nested(interned, end_nested(item, to)));
}

static uint32_t intern_mapping(struct perfetto *perfetto, const char *object)
{
    uint32_t known = perfetto->objects.count;
    uint32_t id = dictionary_number(&perfetto->objects, object) + 1;

    if (known == 0)
        intern(perfetto, INTERNED_BUILD_ID, NO_BUILD_ID, "");
    if (id > known) {
        /* The importer puts a slash before each part of a path. */
        intern(perfetto, INTERNED_PATH, id, object + (*object == '/'));
        intern_pairs(perfetto, INTERNED_MAPPING, id,
                     (const uint32_t[]){MAPPING_BUILD_ID, NO_BUILD_ID, MAPPING_PATH, id});
    }
    return id;
}

static void intern_frame(struct perfetto *perfetto, const struct cr_trace_function *function)
{
    uint32_t *is_interned = export_slot(perfetto->interned_functions, function->index);
    uint32_t id = function->index + 1;

    if (*is_interned)
        return;
    *is_interned = true;
    intern(perfetto, INTERNED_FUNCTION, id, function->name->text);
    intern_pairs(perfetto, INTERNED_FRAME, id,
                 (const uint32_t[]){FRAME_FUNCTION, id, FRAME_MAPPING,
                                    intern_mapping(perfetto, function->object)});
}

static void intern_stack(struct perfetto *perfetto, const struct cr_trace_call *innermost)
{
    uint32_t *is_interned = export_slot(perfetto->interned_stacks, innermost->index);
    uint32_t frames[CR_TRACE_MAX_CALL_DEPTH], depth = 0;

    if (*is_interned)
        return;
    *is_interned = true;
    for (const struct cr_trace_call *call = innermost; call; call = call->caller) {
        intern_frame(perfetto, call->function);
        frames[depth++] = call->function->index + 1;
    }

    char *packet = begin_packet(perfetto);
    char *interned = begin_nested(packet, PACKET_INTERNED);
    char *item = begin_nested(interned, INTERNED_STACK);
    char *to = put_number(item, ITEM_ID, innermost->index + 1);
    while (depth > 0)
        to = put_number(to, STACK_FRAME, frames[--depth]);
    end_packet(perfetto, packet, end_nested(interned, end_nested(item, to)));
}

static void write_stack_sample(void *self, struct row *row, const struct stack_sample *sample)
{
    struct perfetto *perfetto = self;
    const struct cr_trace_call *call = sample->call;
    int core = MAX(row->cpu, 0);
    size_t clock_ns =
        GPOINTER_TO_SIZE(g_hash_table_lookup(perfetto->sampled_ns, GINT_TO_POINTER(core))) +
        sample->period_ns;

    g_hash_table_insert(perfetto->sampled_ns, GINT_TO_POINTER(core), GSIZE_TO_POINTER(clock_ns));
    intern_stack(perfetto, call);

    char *packet = begin_packet(perfetto);
    char *body =
        begin_nested(put_number(packet, PACKET_TIMESTAMP, sample->time_ns), PACKET_PERF_SAMPLE);
    char *to = put_number(put_number(body, PERF_CPU, core), PERF_CLOCK, clock_ns);
    to = put_number(to, PERF_PID, timeline_pid(&perfetto->timeline, row));
    to = put_number(put_number(to, PERF_TID, timeline_tid(row)), PERF_STACK, call->index + 1);
    to = put_number(to, PERF_MODE, call->kind == CR_TRACE_FRAME_KERNEL ? MODE_KERNEL : MODE_USER);
    end_packet(perfetto, packet, put_number(end_nested(body, to), PACKET_FLAGS, NEEDS_STATE));
}

static void start(void *self)
{
    struct perfetto *perfetto = self;
    struct export *export = perfetto->timeline.export;

    perfetto->timeline.describe = describe;
    perfetto->timeline.write = write_slice;
    timeline_init(&perfetto->timeline);
    perfetto->sink = sink_open(export->output, "");
    perfetto->interned_names = POOL_ARRAY(&export->pool, uint64_t);
    perfetto->interned_kinds = POOL_TABLE(&export->pool, NULL);
    perfetto->counter_tracks = POOL_TABLE(&export->pool, NULL);
    perfetto->interned_functions = POOL_ARRAY(&export->pool, uint32_t);
    perfetto->interned_stacks = POOL_ARRAY(&export->pool, uint32_t);
    perfetto->sampled_ns = POOL_TABLE(&export->pool, NULL);

    char *packet = begin_packet(perfetto);
    end_packet(perfetto, packet, put_number(packet, PACKET_FLAGS, STATE_CLEARED));
}

static void finish(void *self)
{
    struct perfetto *perfetto = self;

    timeline_finish(&perfetto->timeline);
    sink_close(perfetto->sink);
    dictionary_clear(&perfetto->objects);
}

const struct exporter perfetto_exporter = {
    .name = "perfetto",
    .purpose = "the Perfetto UI (one file)",
    .layout = OUTPUT_BINARY,
    .main_file = ".pftrace",
    .viewer = "the Perfetto UI",
    .viewer_events = 10000000,
    .state_size = sizeof(struct perfetto),
    .start = start,
    .open = on_open,
    .close = on_close,
    .point = write_point,
    .stack_sample = write_stack_sample,
    .finish = finish,
    TIMELINE_EXPORTER,
};
