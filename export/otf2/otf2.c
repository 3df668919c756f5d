/* OTF2, through libotf2. Events are sorted by row first, so that one writer is open at a time. */
#include "export/common/stored.h"
#include "export/otf2/archive.h"
#include "export/otf2/events.h"
#include "libtrace/include/records.h"

enum { UNUSUAL_TAGS = 1 << 30 };

/* By its two processes, and its communicator and tag. */
struct last_message {
    struct record record;
    uint64_t sent, received; /* Serials. */
};

struct otf2 {
    struct export *export;
    struct records last_messages;
    struct communicators communicators;
};

static void add(struct otf2 *otf2, const struct row *row, int64_t time_ns, enum purpose purpose,
                unsigned detail, const struct cr_trace_event *event)
{
    uint64_t order = 2 * otf2->export->serial + HOLDS_EVENT;
    struct stored_event *stored =
        spool_add(otf2->export->spool, row->index, time_ns, order, stored_size(event));

    stored_write(stored, event);
    stored->purpose = detail << PURPOSE_BITS | purpose;
}

static void add_edge(struct otf2 *otf2, struct row *row, int64_t time_ns, enum purpose purpose,
                     const struct cr_trace_event *event)
{
    const struct frame *frame = row_top(row);
    struct cr_trace_event edge = event ? *event : (struct cr_trace_event){0};

    edge.name = frame->name;
    edge.flags = frame->flags;
    if (frame->role == CR_ROLE_COLLECTIVE && purpose == ENTER && event && event->arg_count >= 6)
        communicators_join(&otf2->communicators, event->args[0].u, row);
    add(otf2, row, time_ns, purpose, frame->role, &edge);
}

static void on_open(void *self, struct row *row, int64_t time_ns,
                    const struct cr_trace_event *event)
{
    add_edge(self, row, time_ns, ENTER, event);
}

static void on_close(void *self, struct row *row, int64_t time_ns,
                     const struct cr_trace_event *event)
{
    add_edge(self, row, time_ns, LEAVE, event && event->type == CR_TRACE_END ? event : NULL);
}

static void on_event(void *self, struct row *row, const struct cr_trace_event *event)
{
    struct otf2 *otf2 = self;

    communicators_notice(&otf2->communicators, row, event);
    add(otf2, row, event->time_ns, INSTANT, 0, event);
}

static void on_point(void *self, struct row *row, const struct point *point)
{
    static const struct cr_trace_kind kind = {
        .field_count = 2,
        .fields = {{.type = CR_TRACE_UINT}, {.type = CR_TRACE_UINT}},
    };
    union cr_trace_arg args[] = {{.u = point->series}, point->value};

    add(self, row, point->time_ns, POINT, point->kind,
        &(struct cr_trace_event){.kind = &kind, .args = args, .arg_count = 2});
}

/* Whether both its ends come after those of the last message that kept this tag. */
static bool keeps_order(struct otf2 *otf2, const struct row *from, const struct row *to,
                        const struct communicator *communicator,
                        const struct cr_trace_message *message)
{
    struct last_message *last =
        records_get(&otf2->last_messages, (uint64_t)from->group->index << 32 | to->group->index,
                    (uint64_t)communicator->index << 32 | (uint32_t)message->tag);

    records_retire(&otf2->last_messages, &last->record);
    if (message->from->serial < last->sent || message->to->serial < last->received)
        return false;
    last->sent = message->from->serial;
    last->received = message->to->serial;
    return true;
}

static void on_message(void *self, struct row *from, struct row *to,
                       const struct cr_trace_message *message)
{
    struct otf2 *otf2 = self;
    const struct communicator *communicator =
        communicators_link(&otf2->communicators, from, to, message);
    /* Readers match in order for each tag, so a message that may overtake gets its own. */
    bool has_own_tag = communicator->space != COMMUNICATOR_OF_RANKS ||
                       !keeps_order(otf2, from, to, communicator, message);
    uint64_t tag = !has_own_tag ? (uint64_t)message->tag
                   : communicator->space == COMMUNICATOR_OF_RANKS
                       ? message->from->serial | UNUSUAL_TAGS
                       : message->from->serial;

    for (int side = 0; side < 2; side++) {
        const struct cr_trace_end *end = side ? message->to : message->from;
        struct partner *partner =
            spool_add(otf2->export->spool, (side ? to : from)->index, end->time_ns,
                      2 * end->serial + HOLDS_PARTNER, sizeof(*partner));

        *partner = (struct partner){side ? from : to, communicator, message->bytes, tag & INT32_MAX,
                                    has_own_tag};
    }
}

static void start(void *self)
{
    struct otf2 *otf2 = self;
    struct pool *pool = &otf2->export->pool;

    records_init(POOL_OWN(pool, &otf2->last_messages, records_clear), sizeof(struct last_message),
                 g_free);
    communicators_init(&otf2->communicators, pool);
}

static void finish(void *self)
{
    struct otf2 *otf2 = self;

    communicators_arrange(&otf2->communicators);
    otf2_write(otf2->export, &otf2->communicators);
}

const struct exporter otf2_exporter = {
    .name = "otf2",
    .purpose = "Vampir, ViTE (a new folder)",
    .layout = OUTPUT_FOLDER,
    .main_file = ARCHIVE_NAME ".otf2",
    .viewer = "Vampir or ViTE",
    .viewer_events = 50000000,
    .row_size = sizeof(struct location),
    .shows_collector = true,
    .shows_intervals = true,
    .shows_course = true,
    .state_size = sizeof(struct otf2),
    .start = start,
    .open = on_open,
    .close = on_close,
    .point = on_point,
    .event = on_event,
    .message = on_message,
    .finish = finish,
};
