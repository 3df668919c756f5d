#include "requests.h"

#include "hash.h"
#include "lock.h"
#include "order.h"

#include <stdatomic.h>
#include <stdlib.h>

#define FIRST_BUCKETS 256

struct node {
    struct node *next;
    uint64_t key;
    uint64_t added;
    struct request request;
};

_Atomic uint64_t requests_latest;

static struct node *first_buckets[FIRST_BUCKETS];

static struct {
    pthread_mutex_t lock;
    struct node **buckets;
    size_t bucket_count;
    size_t count;
    struct node *spare;
    uint64_t finished_key;
} table = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .buckets = first_buckets,
    .bucket_count = FIRST_BUCKETS,
};

/* A library may return one shared handle for all sends that finish at once. It identifies none. */
void requests_start(void)
{
    MPI_Request handles[2];
    MPI_Status statuses[2];

    for (int i = 0; i < 2; i++)
        PMPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &handles[i]);
    if (handles[0] == handles[1])
        table.finished_key = REQUEST_KEY(handles[0]);
    PMPI_Waitall(2, handles, statuses);
}

static uint64_t next_moment(void)
{
    uint64_t moment = requests_moment() + 1;

    atomic_store_explicit(&requests_latest, moment, memory_order_relaxed);
    return moment;
}

static struct node **bucket_of(uint64_t key)
{
    return &table.buckets[hash_bucket(key, table.bucket_count)];
}

static void link_node(struct node *node)
{
    struct node **bucket = bucket_of(node->key);

    node->next = *bucket;
    *bucket = node;
}

static void grow(void)
{
    struct node **old = table.buckets;
    size_t old_count = table.bucket_count;
    struct node **buckets = calloc(2 * old_count, sizeof *buckets);

    if (!buckets)
        return;
    table.buckets = buckets;
    table.bucket_count = 2 * old_count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct node *node = old[i], *next; node; node = next) {
            next = node->next;
            link_node(node);
        }
    }
    if (old != first_buckets)
        free(old);
}

static inline struct node **newest_link(uint64_t key, uint64_t moment)
{
    struct node **newest = NULL;

    for (struct node **link = bucket_of(key); *link; link = &(*link)->next)
        if ((*link)->key == key && (*link)->added <= moment &&
            (!newest || (*link)->added > (*newest)->added))
            newest = link;
    return newest;
}

static inline void remove_node(struct node **link)
{
    struct node *node = *link;

    request_release(&node->request);
    *link = node->next;
    node->next = table.spare;
    table.spare = node;
    table.count--;
}

static void copy_request(struct request *to, const struct request *from)
{
    *to = *from;
    communicator_hold(to->transfer.communicator);
}

/* `rest` gives all but the transfer. Inlined, so that a constant one is never built and copied. */
static inline __attribute__((always_inline)) void add(uint64_t key, const struct transfer *transfer,
                                                      const struct request *rest)
{
    if (key == table.finished_key && transfer->role != ROLE_RECEIVE &&
        transfer->role != ROLE_EXCHANGE)
        return;
    lock(&table.lock);
    struct node **stale = world_is_threaded ? NULL : newest_link(key, UINT64_MAX);
    if (stale && (*stale)->request.active)
        order_lose(&(*stale)->request.transfer);
    if (stale)
        remove_node(stale);

    struct node *node = table.spare ? table.spare : calloc(1, sizeof *node);
    if (node) {
        table.spare = node->next;
        node->key = key;
        node->request.transfer = *transfer;
        node->request.persistent = rest->persistent;
        node->request.active = rest->active;
        node->request.duplicate = rest->duplicate;
        node->request.origin = rest->origin;
        node->added = node->request.posted = next_moment();
        communicator_hold(transfer->communicator);
        link_node(node);
        if (++table.count > table.bucket_count)
            grow();
    }
    unlock(&table.lock);
}

void requests_add(uint64_t key, const struct request *request)
{
    add(key, &request->transfer, request);
}

void requests_add_transfer(uint64_t key, const struct transfer *transfer, bool persistent)
{
    add(key, transfer, &(struct request){.persistent = persistent, .active = !persistent});
}

/* Returns false if there is nothing to start. */
static bool activate(struct request *request)
{
    if (!request->persistent || request->active)
        return false;
    request->active = true;
    request->posted = next_moment();
    if (request->transfer.role == ROLE_SEND)
        request->order = order_send(&request->transfer);
    else
        order_post(&request->transfer);
    return true;
}

bool requests_find(uint64_t key, uint64_t moment, enum request_action action,
                   struct request *request)
{
    lock(&table.lock);
    struct node **link = newest_link(key, moment);
    if (link && action == REQUEST_ACTIVATE && !activate(&(*link)->request))
        link = NULL;
    if (link) {
        struct request *kept = &(*link)->request;

        copy_request(request, kept);
        if (action == REQUEST_REMOVE || (action == REQUEST_COMPLETE && !kept->persistent))
            remove_node(link);
        else if (action == REQUEST_COMPLETE || action == REQUEST_DEACTIVATE)
            kept->active = false;
        else if (action == REQUEST_CANCEL && kept->active)
            order_doubt(&kept->transfer);
        else if (action == REQUEST_STARTED)
            order_returned(&kept->transfer);
    }
    unlock(&table.lock);
    return link != NULL;
}

void requests_common_partner(int count, const MPI_Request *handles, bool active,
                             struct transfer *common)
{
    common->peer = NO_PEER;
    lock(&table.lock);
    for (int i = 0; i < count; i++) {
        struct node **link = handles[i] == MPI_REQUEST_NULL
                                 ? NULL
                                 : newest_link(REQUEST_KEY(handles[i]), UINT64_MAX);
        const struct transfer *one = link ? &(*link)->request.transfer : NULL;

        if (!one || (*link)->request.active != active || one->peer == NO_PEER)
            continue;
        if (common->peer == NO_PEER)
            *common = *one;
        if (common->peer != one->peer)
            common->peer = ANY_PEER;
        if (common->tag != one->tag)
            common->tag = ANY_TAG;
    }
    unlock(&table.lock);
}

void request_opaque(int error, const MPI_Request *handle)
{
    if (!error)
        requests_add(REQUEST_KEY(*handle), &(struct request){.transfer.peer = NO_PEER});
}
