#include "libtrace/replay/matcher.h"

#include <string.h>

#include "libtrace/include/ahead.h"
#include "libtrace/include/queues.h"

enum { PEER, BYTES, TAG, CHANNEL, ID, ORDER }; /* The arguments of a message. */
enum { MARK_PEER, MARK_TAG, MARK_CHANNEL, MARK_SEND, MARK_ORDER, MARK_NEW_ORDER };

/* An end with a negative order matches nothing until it is renumbered. */
enum space { IN_ORDER, NUMBERED, OPEN_SEND, OPEN_RECEIVE, BY_ID, BY_ID_AND_RECEIVER, FLOW };

enum { FIRST_BUCKET_BITS = 8 };

#define EARLY_LIMIT_NS 1000000000
#define UNALIGNED_LIMIT_NS 100000000

struct key {
    uint32_t space;
    uint32_t job; /* Ranks and their channels mean nothing outside it. */
    uint64_t channel;
    uint64_t label; /* The tag or the id. */
    int32_t sender, receiver;
    int64_t order;
};

/* All the ends in one queue are sends, or all are receives. */
struct unmatched {
    struct key key;
    struct unmatched *next;
    /* These two are kept in the oldest. */
    struct unmatched *newest;
    struct unmatched *next_in_bucket;
    GList age;
    bool receiving;
    struct replay_message half; /* Only its own end. That has no thread if it was seeded. */
};

/* Buckets of our own: a message costs two cache misses less than in a GHashTable, and no rehashing
 * as entries come and go. */
static inline struct unmatched **bucket_of(const struct matcher *matcher, const struct key *key)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t ranks = (uint64_t)(uint32_t)key->sender << 32 | (uint32_t)key->receiver;
    uint64_t hash = ((ranks * odd + key->channel) * odd + key->label + key->space) * odd;

    /* Without the shift, ids in a row are multiplied by odd * odd, which piles them up. */
    hash = ((hash ^ hash >> 32 ^ key->job * odd) + (uint64_t)key->order) * odd;
    return &matcher->buckets[hash >> (64 - matcher->bucket_bits)];
}

/* Field by field, since a key that has just been stored is slow to load in wider pieces. */
static inline bool are_equal(const struct key *a, const struct key *b)
{
    return a->order == b->order && a->label == b->label && a->sender == b->sender &&
           a->receiver == b->receiver && a->channel == b->channel && a->space == b->space &&
           a->job == b->job;
}

/* The link that leads to the oldest end with this key, or that is NULL and may be set to it. */
static inline struct unmatched **link_to(const struct matcher *matcher, const struct key *key)
{
    struct unmatched **link = bucket_of(matcher, key);

    while (*link && !are_equal(&(*link)->key, key))
        link = &(*link)->next_in_bucket;
    return link;
}

static struct unmatched *find_oldest(const struct matcher *matcher, const struct key *key)
{
    return *link_to(matcher, key);
}

static void make_buckets(struct matcher *matcher, unsigned bits)
{
    g_free(matcher->buckets);
    matcher->buckets = g_new0(struct unmatched *, (size_t)1 << bits);
    matcher->bucket_bits = bits;
    for (GList *age = matcher->by_age.head; age; age = age->next) {
        struct unmatched *end = age->data, **link = link_to(matcher, &end->key);

        end->next_in_bucket = NULL;
        *link = *link ? *link : end;
    }
}

void matcher_init(struct matcher *matcher)
{
    *matcher = (struct matcher){0};
    make_buckets(matcher, FIRST_BUCKET_BITS);
}

void matcher_clear(struct matcher *matcher)
{
    for (GList *link; (link = g_queue_pop_head_link(&matcher->by_age));)
        g_free(link->data);
    for (struct unmatched *end; (end = matcher->spares); g_free(end))
        matcher->spares = end->next;
    g_free(matcher->buckets);
}

static inline void count_unmatched(struct matcher *matcher, const struct unmatched *end, int change)
{
    const struct replay_end *own = end->receiving ? &end->half.to : &end->half.from;

    if (!own->selected || own->thread->is_foreign)
        return;
    if (end->key.space == FLOW)
        matcher->unmatched_flows += change;
    else if (end->receiving)
        matcher->unmatched_receives += change;
    else
        matcher->unmatched_sends += change;
}

/* Removes the oldest of a queue, to which `link` then no longer leads. */
static inline void remove_oldest(struct matcher *matcher, struct unmatched **link)
{
    struct unmatched *oldest = *link, *next = oldest->next;

    if (next) {
        next->newest = oldest->newest;
        next->next_in_bucket = oldest->next_in_bucket;
    }
    *link = next ? next : oldest->next_in_bucket;
    matcher->multicasts -= oldest->key.space == BY_ID_AND_RECEIVER;
    queue_unlink(&matcher->by_age, &oldest->age);
    oldest->next = matcher->spares;
    matcher->spares = oldest;
}

/* The next one to be added. Its message may be filled in beforehand. */
static inline struct unmatched *next_spare(struct matcher *matcher)
{
    if (G_UNLIKELY(!matcher->spares))
        matcher->spares = g_new0(struct unmatched, 1);
    return matcher->spares;
}

static __attribute__((noinline)) void forget_oldest_of_all(struct matcher *matcher)
{
    const struct unmatched *oldest = matcher->by_age.head->data;
    struct unmatched **link = link_to(matcher, &oldest->key);

    g_assert(*link);
    remove_oldest(matcher, link);
    matcher->incomplete = true;
}

/* Adds next_spare(). `link` is that of the key. */
static inline void append(struct matcher *matcher, struct unmatched **link, const struct key *key,
                          bool receiving)
{
    struct unmatched *end = matcher->spares, *oldest = *link;

    matcher->spares = end->next;
    end->key = *key;
    end->next = end->next_in_bucket = NULL;
    end->newest = end->age.data = end;
    end->receiving = receiving;
    if (oldest)
        oldest->newest = oldest->newest->next = end;
    else
        *link = end;
    queue_append(&matcher->by_age, &end->age);
    if (matcher->by_age.length > 1u << (matcher->bucket_bits - 1))
        make_buckets(matcher, matcher->bucket_bits + 1);
    matcher->multicasts += key->space == BY_ID_AND_RECEIVER;
    count_unmatched(matcher, end, +1);
    if (matcher->by_age.length > REPLAY_MAX_UNMATCHED)
        forget_oldest_of_all(matcher);
}

static void append_copy(struct matcher *matcher, const struct key *key, bool receiving,
                        const struct replay_message *half)
{
    next_spare(matcher)->half = *half;
    append(matcher, link_to(matcher, key), key, receiving);
}

static void withdraw(struct matcher *matcher, struct unmatched *oldest)
{
    count_unmatched(matcher, oldest, -1);
    remove_oldest(matcher, link_to(matcher, &oldest->key));
}

/* How long a receive may seem to come before its send. Where sends are missing it must be as short
 * as the clocks allow, or one orphan would shift all the later pairs of its queue. */
static int64_t early_limit(const struct matcher *matcher, const struct unmatched *receive,
                           const struct replay_thread *sender)
{
    if (!receive->half.to.thread)
        return EARLY_LIMIT_NS;

    const struct trace_stream *from = sender->thread->process->stream;
    const struct trace_stream *to = receive->half.to.thread->thread->process->stream;

    if (!matcher->incomplete || receive->key.space != IN_ORDER)
        return EARLY_LIMIT_NS;
    if (from == to)
        return 0;
    if (!from->aligned || !to->aligned)
        return UNALIGNED_LIMIT_NS;
    return from->uncertainty_ns + to->uncertainty_ns;
}

static inline bool is_orphan(const struct matcher *matcher, const struct unmatched *other,
                             const struct replay_end *end, int64_t lost_ns)
{
    if (other->receiving)
        return end->time_ns - other->half.to.time_ns > early_limit(matcher, other, end->thread);
    return other->key.space == IN_ORDER && other->half.from.time_ns < lost_ns;
}

static int32_t own_number(const struct trace_thread *thread)
{
    return thread->process->rank >= 0 ? thread->process->rank : thread->worker;
}

static struct key key_between(const struct trace_thread *thread, bool receiving, int64_t peer,
                              uint64_t channel, uint64_t tag)
{
    int32_t self = own_number(thread);

    return (struct key){.space = IN_ORDER,
                        .job = thread->process->job,
                        .channel = channel,
                        .label = tag,
                        .sender = receiving ? (int32_t)peer : self,
                        .receiver = receiving ? self : (int32_t)peer};
}

static struct key numbered(struct key key, bool receiving, int64_t order)
{
    key.space = order >= 0 ? NUMBERED : receiving ? OPEN_RECEIVE : OPEN_SEND;
    key.order = order;
    return key;
}

static bool has_field(const struct trace_event *event, unsigned index, const char *name)
{
    return event->arg_count > index && event->kind->fields[index].type == TRACE_INT &&
           strcmp(event->kind->fields[index].name, name) == 0;
}

/* A send's kind and a receive's are nearly always those of the last. */
static inline bool has_order(struct matcher *matcher, const struct trace_event *event)
{
    const struct trace_kind **known = &matcher->kinds_with_order[event->type == TRACE_RECEIVE];

    if (*known != event->kind && has_field(event, ORDER, "order"))
        *known = event->kind;
    return *known == event->kind && event->arg_count > ORDER;
}

static inline struct key key_of(struct matcher *matcher, const struct trace_event *event)
{
    const union trace_arg *args = event->args;

    if (event->type == TRACE_FLOW_OUT || event->type == TRACE_FLOW_IN)
        return (struct key){.space = FLOW, .label = args[0].u};
    if (args[ID].u)
        return (struct key){.space = BY_ID, .channel = args[CHANNEL].u, .label = args[ID].u};

    bool receiving = event->type == TRACE_RECEIVE;
    struct key key =
        key_between(event->thread, receiving, args[PEER].i, args[CHANNEL].u, args[TAG].u);

    return has_order(matcher, event) ? numbered(key, receiving, args[ORDER].i) : key;
}

/* The copies of a multicast share an id, and differ in their receiver: a worker or a rank. */
static struct unmatched **link_to_copy(struct matcher *matcher, struct key key,
                                       const struct trace_thread *receiver)
{
    key.space = BY_ID_AND_RECEIVER;
    key.receiver = receiver->worker;
    struct unmatched **link = link_to(matcher, &key);
    key.receiver = receiver->process->rank;
    return *link ? link : link_to(matcher, &key);
}

static inline void describe_receive(struct replay_message *message, const struct replay_end *end)
{
    const struct replay_span *call = &end->thread->stack[end->thread->depth];
    bool blocks = call->activity == TRACE_COMMUNICATING || call->activity == TRACE_WAITING;

    message->to = *end;
    message->receiving_call = blocks ? call->name : NULL;
    message->receiving_since_ns = blocks ? call->entered_ns : end->time_ns;
    if (blocks && end->thread->polled_ns)
        message->receiving_since_ns -= polls_before_call(end->thread, call);
}

static inline void describe_send(struct replay_message *message, const struct replay_end *end,
                                 const struct trace_event *event)
{
    bool flow = event->type == TRACE_FLOW_OUT;

    message->from = *end;
    message->type = event->type;
    message->id = event->args[flow ? 0 : ID].u;
    message->bytes = flow ? 0 : event->args[BYTES].u;
    message->tag = flow ? 0 : event->args[TAG].i;
    message->channel = flow ? 0 : event->args[CHANNEL].u;
}

/* Gives up the oldest of a queue, and any that follow, for as long as they are orphans. */
static __attribute__((noinline)) struct unmatched **
drop_orphans(struct matcher *matcher, struct key key, struct replay_end end, int64_t lost_ns)
{
    struct unmatched **link;

    do {
        remove_oldest(matcher, link_to(matcher, &key));
        link = link_to(matcher, &key);
    } while (*link && is_orphan(matcher, *link, &end, lost_ns));
    return link;
}

const struct replay_message *matcher_take(struct matcher *matcher, struct replay_thread *thread,
                                          const struct trace_event *event, int64_t lost_ns)
{
    const bool receiving = event->type == TRACE_RECEIVE || event->type == TRACE_FLOW_IN;
    const struct replay_end end = {thread,          event->name, event->time_ns,  event->track,
                                   matcher->serial, event->cpu,  thread->selected};
    struct key key = key_of(matcher, event);
    struct unmatched **link = link_to(matcher, &key);

    if (G_UNLIKELY(matcher->multicasts) && receiving && key.space == BY_ID) {
        struct unmatched **to_copy = link_to_copy(matcher, key, event->thread);

        link = *to_copy ? to_copy : link;
    }
    if (*link && (*link)->receiving != receiving && is_orphan(matcher, *link, &end, lost_ns))
        link = drop_orphans(matcher, (*link)->key, end, lost_ns);

    const bool matched = *link && (*link)->receiving != receiving;
    struct replay_message *message = matched ? &(*link)->half : &next_spare(matcher)->half;
    if (receiving)
        describe_receive(message, &end);
    else
        describe_send(message, &end, event);
    message->is_guess = key.space == IN_ORDER && matcher->incomplete;
    message->is_belated = false;
    if (matched) {
        count_unmatched(matcher, *link, -1);
        remove_oldest(matcher, link);
        return message->from.thread && message->to.thread ? message : NULL;
    }
    if (event->type == TRACE_MULTICAST && key.space == BY_ID) {
        key.space = BY_ID_AND_RECEIVER;
        key.receiver = (int32_t)event->args[PEER].i;
        link = link_to(matcher, &key);
    }
    append(matcher, link, &key, receiving);
    return NULL;
}

bool replay_is_withdrawal(const struct trace_event *event)
{
    return event->type == TRACE_MARK && has_field(event, MARK_ORDER, "order") &&
           event->args[MARK_SEND].u &&
           (strcmp(event->name->text, "cancelled") == 0 ||
            strcmp(event->name->text, "failed") == 0);
}

static bool is_renumbering(const struct trace_event *mark)
{
    return has_field(mark, MARK_NEW_ORDER, "new_order") &&
           strcmp(mark->name->text, "renumbered") == 0;
}

bool replay_is_amendment(const struct trace_event *event)
{
    return is_renumbering(event) || replay_is_withdrawal(event);
}

bool matcher_amend(struct matcher *matcher, const struct trace_event *mark,
                   struct replay_message *message)
{
    const union trace_arg *args = mark->args;
    bool renumbers = is_renumbering(mark);

    if (!renumbers && !replay_is_withdrawal(mark))
        return false;

    bool receiving = !args[MARK_SEND].u;
    struct key key = numbered(key_between(mark->thread, receiving, args[MARK_PEER].i,
                                          args[MARK_CHANNEL].u, args[MARK_TAG].u),
                              receiving, args[MARK_ORDER].i);
    struct unmatched *end = find_oldest(matcher, &key);
    if (!end || end->receiving != receiving)
        return false;

    struct replay_message half = end->half;
    withdraw(matcher, end);
    if (!renumbers)
        return false;

    key = numbered(key, receiving, args[MARK_NEW_ORDER].i);
    struct unmatched *other = find_oldest(matcher, &key);
    if (!other || other->receiving == receiving) {
        append_copy(matcher, &key, receiving, &half);
        return false;
    }

    const struct replay_message *receive = receiving ? &half : &other->half;
    *message = receiving ? other->half : half;
    message->to = receive->to;
    message->receiving_call = receive->receiving_call;
    message->receiving_since_ns = receive->receiving_since_ns;
    message->is_guess = false;
    message->is_belated = true;
    withdraw(matcher, other);
    return true;
}

GArray *matcher_backlog(const struct matcher *matcher, int64_t now_ns)
{
    GArray *backlog = g_array_new(false, false, sizeof(struct replay_backlog));

    for (GList *age = matcher->by_age.head; age; age = age->next) {
        const struct unmatched *oldest = age->data;
        const struct key *key = &oldest->key;

        if (key->space != IN_ORDER || find_oldest(matcher, key) != oldest)
            continue;

        struct replay_backlog row = {key->sender,  key->receiver, (int64_t)key->label,
                                     key->channel, key->job,      0};

        for (const struct unmatched *end = oldest; end; end = end->next) {
            if (!end->receiving)
                row.count++;
            else if (!matcher->incomplete && now_ns - end->half.to.time_ns <= EARLY_LIMIT_NS)
                row.count--;
        }
        if (row.count)
            g_array_append_val(backlog, row);
    }
    return backlog;
}

void matcher_seed(struct matcher *matcher, const struct replay_backlog *backlog, int64_t now_ns)
{
    struct key key = {.space = IN_ORDER,
                      .job = (uint32_t)backlog->job,
                      .channel = backlog->channel,
                      .label = (uint64_t)backlog->tag,
                      .sender = (int32_t)backlog->from_rank,
                      .receiver = (int32_t)backlog->to_rank};
    struct replay_message half = {.from.time_ns = now_ns, .to.time_ns = now_ns};
    int64_t count = CLAMP(backlog->count, -(int64_t)REPLAY_MAX_UNMATCHED, REPLAY_MAX_UNMATCHED);

    for (int64_t i = 0; i < ABS(count); i++)
        append_copy(matcher, &key, count < 0, &half);
}
