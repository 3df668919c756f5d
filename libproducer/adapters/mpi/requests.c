#include "requests.h"

#include "hash.h"

#include <pthread.h>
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
    bool threaded; /* Otherwise the program calls MPI from one thread at a time. */
    struct node **buckets;
    size_t bucket_count;
    size_t count;
    struct node *spare;
    uint64_t finished_key;
} table = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .threaded = true,
    .buckets = first_buckets,
    .bucket_count = FIRST_BUCKETS,
};

static void lock(void)
{
    if (table.threaded)
        pthread_mutex_lock(&table.lock);
}

static void unlock(void)
{
    if (table.threaded)
        pthread_mutex_unlock(&table.lock);
}

/* A library may return one shared handle for all sends that finish at once. It identifies none. */
static void learn_finished_key(void)
{
    MPI_Request handles[2];
    MPI_Status statuses[2];

    for (int i = 0; i < 2; i++)
        PMPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &handles[i]);
    if (handles[0] == handles[1])
        table.finished_key = REQUEST_KEY(handles[0]);
    PMPI_Waitall(2, handles, statuses);
}

void requests_start(bool threaded)
{
    table.threaded = threaded;
    learn_finished_key();
}

static uint64_t next_moment(void)
{
    uint64_t moment = requests_moment() + 1;

    atomic_store_explicit(&requests_latest, moment, memory_order_relaxed);
    return moment;
}

static struct node **bucket_of(uint64_t key)
{
    return &table.buckets[hash_mix(0, key) & (table.bucket_count - 1)];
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

static struct node **newest_link(uint64_t key, uint64_t moment)
{
    struct node **newest = NULL;

    for (struct node **link = bucket_of(key); *link; link = &(*link)->next)
        if ((*link)->key == key && (*link)->added <= moment &&
            (!newest || (*link)->added > (*newest)->added))
            newest = link;
    return newest;
}

static void remove_node(struct node **link)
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
    if (to->transfer.communicator)
        communicator_hold(to->transfer.communicator);
}

void requests_add(uint64_t key, const struct request *request)
{
    if (key == table.finished_key && request->transfer.role != ROLE_RECEIVE)
        return;
    lock();
    struct node **stale = table.threaded ? NULL : newest_link(key, UINT64_MAX);
    if (stale)
        remove_node(stale);

    struct node *node = table.spare ? table.spare : calloc(1, sizeof *node);
    if (node) {
        table.spare = node->next;
        node->key = key;
        copy_request(&node->request, request);
        node->added = node->request.posted = next_moment();
        link_node(node);
        if (++table.count > table.bucket_count)
            grow();
    }
    unlock();
}

bool requests_find(uint64_t key, uint64_t moment, enum request_action action,
                   struct request *request)
{
    lock();
    struct node **link = newest_link(key, moment);
    if (link) {
        struct request *kept = &(*link)->request;

        copy_request(request, kept);
        if (action == REQUEST_REMOVE || (action == REQUEST_COMPLETE && !kept->persistent))
            remove_node(link);
        else if (action != REQUEST_PEEK)
            kept->active = action == REQUEST_ACTIVATE;
        if (action == REQUEST_ACTIVATE)
            kept->posted = next_moment();
    }
    unlock();
    return link != NULL;
}

void request_opaque(int error, const MPI_Request *handle)
{
    if (!error)
        requests_add(REQUEST_KEY(*handle), &(struct request){.transfer.peer = NO_PEER});
}
