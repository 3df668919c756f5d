#include "analysis/hosts/crew.h"

#include <glib.h>
#include <pthread.h>

struct team {
    void (*work)(struct crew *crew, void *context);
    void *context;
    struct member *members;
    GMutex gate; /* Held until it is known how many threads could be started. */
    pthread_barrier_t barrier;
};

struct member {
    struct crew crew;
    struct team *team;
    GThread *thread;
    /* Two take turns, so that one barrier is enough for an exchange. */
    struct bag *out[2];
    unsigned turn;
};

static void rest(struct crew *crew)
{
    pthread_barrier_wait(&((struct member *)crew)->team->barrier);
}

static void exchange(struct crew *crew, const struct bag *out, struct bag *in)
{
    struct member *self = (struct member *)crew;
    const unsigned turn = self->turn ^= 1;

    for (unsigned i = 0; i < crew->count; i++)
        self->out[turn][i] = out[i];
    rest(crew);
    for (unsigned i = 0; i < crew->count; i++)
        in[i] = self->team->members[i].out[turn][crew->index];
}

static void *serve(void *context)
{
    struct member *self = context;

    g_mutex_lock(&self->team->gate);
    g_mutex_unlock(&self->team->gate);
    self->team->work(&self->crew, self->team->context);
    return NULL;
}

void crew_of_threads(unsigned count, void (*work)(struct crew *crew, void *context), void *context)
{
    struct member *members = g_new0(struct member, count);
    struct bag *bags = g_new0(struct bag, 2 * (size_t)count * count);
    struct team team = {work, context, .members = members};
    unsigned started = 1;

    for (unsigned i = 0; i < count; i++) {
        struct bag *own = bags + 2 * (size_t)count * i;

        members[i] = (struct member){{i, 0, exchange, rest}, &team, .out = {own, own + count}};
    }
    g_mutex_init(&team.gate);
    g_mutex_lock(&team.gate);
    while (started < count &&
           (members[started].thread = g_thread_try_new("report", serve, &members[started], NULL)))
        started++;
    for (unsigned i = 0; i < started; i++)
        members[i].crew.count = started;
    pthread_barrier_init(&team.barrier, NULL, started);
    g_mutex_unlock(&team.gate);

    work(&members[0].crew, context);
    for (unsigned i = 1; i < started; i++)
        g_thread_join(members[i].thread);
    pthread_barrier_destroy(&team.barrier);
    g_mutex_clear(&team.gate);
    g_free(bags);
    g_free(members);
}
