#include "order.h"

#include "hash.h"
#include "lock.h"

#include <corering.h>
#include <stdlib.h>
#include <sys/queue.h>

#define FIRST_BUCKETS 16
#define MAX_LINES (1 << 17) /* In the process. Some programs use each tag only once. */
#define MAX_BLOCKED (1 << 16)

TAILQ_HEAD(places, place);

/* A posted receive. */
struct place {
    TAILQ_ENTRY(place) in_line;
    TAILQ_ENTRY(place) aside; /* Among the doubtful or the blocked. */
    TAILQ_ENTRY(place) in_call;
    pthread_t poster;
    struct line *line; /* NULL while it is doubtful. */
    int64_t posted;
    int64_t number; /* Negative until known. */
    int peer, tag;
    bool lost; /* It stays doubtful for ever. */
    bool is_contested;
};

struct withdrawal {
    struct withdrawal *next;
    int64_t attempt;
};

/* The messages to and from one peer with one tag. */
struct line {
    struct line *next;
    int peer, tag;

    int64_t received;
    struct places waiting; /* Sure to take a message of this line, in the order of posting. */

    int64_t attempts; /* At sending, whatever became of them. */
    int64_t withdrawn;
    struct withdrawal *withdrawals;
    int64_t doubts;
    int64_t first_doubtful; /* While there are doubts, attempts from here on have no number. */

    int sends_in_call;
    pthread_t sender;      /* Of the first of those. */
    int64_t first_in_call; /* Its attempt. */
    bool is_contested;     /* Since then, another thread has sent too. */
};

/* Of one communicator. */
struct order {
    struct line **buckets;
    size_t bucket_count, line_count;
    int64_t posted;
    struct places doubtful; /* With a wildcard, or being cancelled. In the order of posting. */
    struct places blocked;  /* Complete, but posted behind a doubtful one. */
    size_t blocked_count;
    struct places in_call;
    bool has_several_posters; /* Among those. */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static size_t all_lines;
static struct place *spare_place;

/* ---- Lines ---- */

static inline struct order *order_of(const struct transfer *transfer)
{
    struct order *order = transfer->communicator->order;

    if (!order && (order = transfer->communicator->order = calloc(1, sizeof *order))) {
        TAILQ_INIT(&order->doubtful);
        TAILQ_INIT(&order->blocked);
        TAILQ_INIT(&order->in_call);
    }
    return order;
}

static struct line **bucket_of(const struct order *order, int peer, int tag)
{
    return &order->buckets[hash_bucket(((uint64_t)peer << 20) + tag, order->bucket_count)];
}

static void link_line(struct order *order, struct line *line)
{
    struct line **bucket = bucket_of(order, line->peer, line->tag);

    line->next = *bucket;
    *bucket = line;
}

static bool grow(struct order *order)
{
    struct line **old = order->buckets;
    size_t old_count = old ? order->bucket_count : 0,
           count = old_count ? 2 * old_count : FIRST_BUCKETS;
    struct line **buckets = calloc(count, sizeof *buckets);

    if (!buckets)
        return false;
    order->buckets = buckets;
    order->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct line *line = old[i], *next; line; line = next) {
            next = line->next;
            link_line(order, line);
        }
    }
    free(old);
    return true;
}

static __attribute__((noinline)) struct line *add_line(struct order *order, int peer, int tag)
{
    static bool is_full;

    /* For good: a line that came later would start counting in the middle. */
    if (is_full)
        return NULL;

    bool has_room =
        all_lines < MAX_LINES && (order->line_count < order->bucket_count || grow(order));
    struct line *line = has_room ? malloc(sizeof *line) : NULL;
    if (!line) {
        is_full = true;
        cr_notice("mpi: too many pairs of partner and tag to number them all; messages with new "
                  "ones are matched in the order in which they complete, or not at all");
        return NULL;
    }
    *line = (struct line){.peer = peer, .tag = tag};
    TAILQ_INIT(&line->waiting);
    link_line(order, line);
    order->line_count++;
    all_lines++;
    return line;
}

/* Without a line, every message has the number 0. */
static inline struct line *line_of(const struct transfer *transfer)
{
    struct order *order = order_of(transfer);

    if (!order)
        return NULL;

    struct line *line = order->buckets ? *bucket_of(order, transfer->peer, transfer->tag) : NULL;
    while (line && (line->peer != transfer->peer || line->tag != transfer->tag))
        line = line->next;
    return line ? line : add_line(order, transfer->peer, transfer->tag);
}

static void renumber(const struct transfer *transfer, const struct line *line, int64_t from,
                     int64_t to)
{
    CR_MARK_WITH("renumbered", CR_FIELDS_PEER " send:uint order:int new_order:int", line->peer,
                 line->tag, transfer->communicator->channel, transfer->role == ROLE_SEND, from, to);
}

/* ---- Sends ---- */

static int64_t provisional(int64_t attempt)
{
    return -1 - attempt;
}

/* Takes the attempts from `first` to before `end` into doubt, or out of it. */
static void renumber_sends(const struct transfer *send, const struct line *line, int64_t first,
                           int64_t end, bool into_doubt)
{
    const struct withdrawal *withdrawal = line->withdrawals;
    int64_t withdrawn = line->withdrawn;

    for (int64_t attempt = end - 1; attempt >= first; attempt--) {
        for (; withdrawal && withdrawal->attempt > attempt; withdrawal = withdrawal->next)
            withdrawn--;
        if (withdrawal && withdrawal->attempt == attempt)
            continue;
        if (into_doubt)
            renumber(send, line, attempt - withdrawn, provisional(attempt));
        else
            renumber(send, line, provisional(attempt), attempt - withdrawn);
    }
}

static void doubt_send(const struct transfer *send, struct line *line)
{
    if (line->doubts++ == 0)
        line->first_doubtful = line->attempts;
    if (send->attempt < line->first_doubtful) {
        renumber_sends(send, line, send->attempt, line->first_doubtful, true);
        line->first_doubtful = send->attempt;
    }
}

static void end_doubt(const struct transfer *send, struct line *line)
{
    if (--line->doubts == 0)
        renumber_sends(send, line, line->first_doubtful, line->attempts, false);
}

static int64_t withdraw_send(const struct transfer *send, struct line *line)
{
    bool is_last = send->attempt == line->attempts - 1;

    if (is_last && !line->doubts)
        return --line->attempts - line->withdrawn;
    if (!send->in_doubt)
        doubt_send(send, line);

    struct withdrawal *withdrawal = malloc(sizeof *withdrawal), **link = &line->withdrawals;
    if (withdrawal) {
        while (*link && (*link)->attempt > send->attempt) /* The latest come first. */
            link = &(*link)->next;
        *withdrawal = (struct withdrawal){*link, send->attempt};
        *link = withdrawal;
        line->withdrawn++;
        end_doubt(send, line);
    }
    return provisional(send->attempt);
}

static int64_t number_of_recent(const struct line *line, int64_t attempt)
{
    return line->doubts && attempt >= line->first_doubtful ? provisional(attempt)
                                                           : attempt - line->withdrawn;
}

/* Returns false if it competes with a send of another thread, which then loses its number too. */
static bool send_enters_call(struct transfer *send, struct line *line)
{
    send->in_call = true;
    if (line->sends_in_call++ == 0) {
        line->sender = pthread_self();
        line->first_in_call = send->attempt;
        line->is_contested = false;
    } else if (!line->is_contested && !pthread_equal(line->sender, pthread_self())) {
        line->is_contested = true;
        for (int64_t attempt = line->first_in_call; attempt < send->attempt; attempt++)
            renumber(send, line, number_of_recent(line, attempt), ORDER_UNKNOWN);
    }
    return !line->is_contested;
}

int64_t order_send(struct transfer *send)
{
    int64_t number = 0;

    if (send->peer == NO_PEER)
        return 0;
    lock(&mutex);
    struct line *line = line_of(send);
    if (line) {
        send->attempt = line->attempts++;
        number = !world_is_threaded || send_enters_call(send, line)
                     ? number_of_recent(line, send->attempt)
                     : ORDER_UNKNOWN;
    }
    unlock(&mutex);
    send->in_doubt = false;
    return number;
}

void order_confirm(const struct transfer *send)
{
    if (!send->in_doubt)
        return;
    lock(&mutex);
    end_doubt(send, line_of(send));
    unlock(&mutex);
}

/* ---- Receives ---- */

static void free_place(struct place *place)
{
    if (spare_place)
        free(spare_place);
    spare_place = place;
}

static bool covers(const struct place *pattern, const struct place *place)
{
    return (pattern->peer == ANY_PEER || pattern->peer == place->peer) &&
           (pattern->tag == ANY_TAG || pattern->tag == place->tag);
}

/* An earlier receive that may or may not have taken a message of this one's line. */
static struct place *blocker_of(const struct order *order, const struct place *place)
{
    struct place *other = TAILQ_FIRST(&order->doubtful);

    for (; other && other->posted < place->posted; other = TAILQ_NEXT(other, aside))
        if (covers(other, place))
            return other;
    return NULL;
}

#define INSERT_AS_POSTED(list, place, link)                                                        \
    do {                                                                                           \
        struct place *later = TAILQ_FIRST(list);                                                   \
        while (later && later->posted < (place)->posted)                                           \
            later = TAILQ_NEXT(later, link);                                                       \
        if (later)                                                                                 \
            TAILQ_INSERT_BEFORE(later, place, link);                                               \
        else                                                                                       \
            TAILQ_INSERT_TAIL(list, place, link);                                                  \
    } while (0)

/* It has a message, so all before it in its line have theirs. */
static inline void number_up_to(struct place *place)
{
    struct line *line = place->line;

    while (place->number < 0) {
        struct place *first = TAILQ_FIRST(&line->waiting);

        TAILQ_REMOVE(&line->waiting, first, in_line);
        first->number = line->received++;
    }
}

static void unblock(const struct transfer *receive, struct order *order)
{
    for (struct place *place = TAILQ_FIRST(&order->blocked), *next; place; place = next) {
        next = TAILQ_NEXT(place, aside);
        if (blocker_of(order, place))
            continue;
        number_up_to(place);
        if (!place->is_contested)
            renumber(receive, place->line, provisional(place->posted), place->number);
        TAILQ_REMOVE(&order->blocked, place, aside);
        order->blocked_count--;
        free_place(place);
    }
}

static bool compete(const struct place *a, const struct place *b)
{
    return (a->peer == ANY_PEER || b->peer == ANY_PEER || a->peer == b->peer) &&
           (a->tag == ANY_TAG || b->tag == ANY_TAG || a->tag == b->tag);
}

static void receive_enters_call(struct transfer *receive, struct order *order)
{
    struct place *place = receive->place, *other = TAILQ_FIRST(&order->in_call);

    receive->in_call = true;
    place->poster = pthread_self();
    order->has_several_posters =
        other && (order->has_several_posters || !pthread_equal(other->poster, place->poster));
    for (; other && order->has_several_posters; other = TAILQ_NEXT(other, in_call))
        if (!pthread_equal(other->poster, place->poster) && compete(other, place))
            other->is_contested = place->is_contested = true;
    TAILQ_INSERT_TAIL(&order->in_call, place, in_call);
}

static inline void post(struct transfer *receive, bool is_doubtful)
{
    receive->place = NULL;
    if (receive->peer == NO_PEER)
        return;
    lock(&mutex);
    struct order *order = order_of(receive);
    struct line *line = is_doubtful ? NULL : line_of(receive);

    if (order && (is_doubtful || line))
        receive->place = spare_place ? spare_place : malloc(sizeof *spare_place);
    if (receive->place) {
        struct place *place = receive->place;

        spare_place = NULL;
        place->line = line;
        place->posted = order->posted++;
        place->number = -1;
        place->peer = receive->peer;
        place->tag = receive->tag;
        place->lost = place->is_contested = false;
        if (world_is_threaded)
            receive_enters_call(receive, order);
        if (line)
            TAILQ_INSERT_TAIL(&line->waiting, place, in_line);
        else
            TAILQ_INSERT_TAIL(&order->doubtful, place, aside);
    }
    unlock(&mutex);
}

void order_post(struct transfer *receive)
{
    post(receive, receive->peer == ANY_PEER || receive->tag == ANY_TAG);
}

void order_post_doubtful(struct transfer *receive)
{
    post(receive, true);
}

/* Ends the doubt about a place. Frees it, and returns false, if there is no line for it. */
static bool join_line(struct order *order, const struct transfer *receive)
{
    struct place *place = receive->place;

    TAILQ_REMOVE(&order->doubtful, place, aside);
    place->peer = receive->peer;
    place->tag = receive->tag;
    place->line = line_of(receive);
    if (!place->line) {
        free_place(place);
        return false;
    }
    INSERT_AS_POSTED(&place->line->waiting, place, in_line);
    return true;
}

void order_settle(struct transfer *receive)
{
    if (!receive->place)
        return;
    lock(&mutex);
    struct order *order = receive->communicator->order;
    if (!receive->place->lost && !join_line(order, receive))
        receive->place = NULL;
    unblock(receive, order);
    unlock(&mutex);
}

/* Takes over the place, which is in its line. */
static inline int64_t number_or_block(struct order *order, struct place *place)
{
    struct place *blocker = place->number < 0 ? blocker_of(order, place) : NULL;
    int64_t number = provisional(place->posted);

    if (!blocker) {
        number_up_to(place);
        number = place->is_contested ? number : place->number;
    } else if (!blocker->lost && order->blocked_count < MAX_BLOCKED) {
        TAILQ_INSERT_TAIL(&order->blocked, place, aside);
        order->blocked_count++;
        return number;
    } else {
        blocker->lost = true;
        TAILQ_REMOVE(&place->line->waiting, place, in_line);
    }
    free_place(place);
    return number;
}

int64_t order_receive(const struct transfer *receive)
{
    struct place *place = receive->place;
    int64_t number = 0;

    if (!place)
        return 0;
    lock(&mutex);
    struct order *order = receive->communicator->order;
    if (place->lost) {
        number = provisional(place->posted);
    } else if (place->line) {
        number = number_or_block(order, place);
    } else {
        if (join_line(order, receive))
            number = number_or_block(order, place);
        unblock(receive, order);
    }
    unlock(&mutex);
    return number;
}

static void doubt_receive(struct order *order, struct place *place)
{
    if (!place->line || place->number >= 0)
        return;
    TAILQ_REMOVE(&place->line->waiting, place, in_line);
    place->line = NULL;
    INSERT_AS_POSTED(&order->doubtful, place, aside);
}

static void withdraw_receive(const struct transfer *receive, struct place *place)
{
    struct order *order = receive->communicator->order;

    if (place->lost)
        return;
    if (!place->line) {
        TAILQ_REMOVE(&order->doubtful, place, aside);
        unblock(receive, order);
    } else if (place->number < 0) {
        TAILQ_REMOVE(&place->line->waiting, place, in_line);
    }
    free_place(place);
}

/* ---- Either ---- */

void order_leave_call(struct transfer *transfer)
{
    transfer->in_call = false;
    lock(&mutex);
    if (transfer->role == ROLE_SEND)
        line_of(transfer)->sends_in_call--;
    else
        TAILQ_REMOVE(&transfer->communicator->order->in_call, transfer->place, in_call);
    unlock(&mutex);
}

void order_doubt(struct transfer *transfer)
{
    if (transfer->peer == NO_PEER || transfer->in_doubt)
        return;
    lock(&mutex);
    struct line *line = transfer->role == ROLE_SEND ? line_of(transfer) : NULL;
    if (line) {
        doubt_send(transfer, line);
        transfer->in_doubt = true;
    } else if (transfer->role != ROLE_SEND && transfer->place) {
        doubt_receive(transfer->communicator->order, transfer->place);
    }
    unlock(&mutex);
}

int64_t order_withdraw(const struct transfer *transfer)
{
    int64_t number = 0;

    if (transfer->peer == NO_PEER)
        return 0;
    lock(&mutex);
    struct line *line = transfer->role == ROLE_SEND ? line_of(transfer) : NULL;
    if (line)
        number = withdraw_send(transfer, line);
    else if (transfer->role != ROLE_SEND && transfer->place)
        withdraw_receive(transfer, transfer->place);
    unlock(&mutex);
    return number;
}

void order_lose(const struct transfer *transfer)
{
    if (transfer->peer == NO_PEER || transfer->role == ROLE_SEND || !transfer->place)
        return;
    lock(&mutex);
    struct order *order = transfer->communicator->order;
    struct place *place = transfer->place, *blocker = blocker_of(order, place);

    if (place->line) { /* It takes its message all the same. */
        number_or_block(order, place);
    } else if (blocker && blocker->lost) {
        TAILQ_REMOVE(&order->doubtful, place, aside);
        free_place(place);
    } else {
        place->lost = true;
    }
    unlock(&mutex);
}

static void free_places(struct places *places)
{
    for (struct place *place = TAILQ_FIRST(places), *next; place; place = next) {
        next = TAILQ_NEXT(place, aside);
        free(place);
    }
}

static void free_line(struct line *line)
{
    for (struct withdrawal *withdrawal = line->withdrawals, *next; withdrawal; withdrawal = next) {
        next = withdrawal->next;
        free(withdrawal);
    }
    free(line);
}

void order_free(struct order *order)
{
    if (!order)
        return;
    for (size_t i = 0; i < order->bucket_count; i++) {
        for (struct line *line = order->buckets[i], *next; line; line = next) {
            next = line->next;
            free_line(line);
        }
    }
    free_places(&order->doubtful);
    free_places(&order->blocked);
    lock(&mutex);
    all_lines -= order->line_count;
    unlock(&mutex);
    free(order->buckets);
    free(order);
}
