#include "collectord/drain/cut.h"

#include <stdlib.h>

#include "libtrace/format/bytes.h"

struct cut *cut_new(uint32_t ring_count)
{
    struct cut *cut = must_allocate(sizeof *cut + ring_count * sizeof *cut->positions);

    pthread_mutex_init(&cut->lock, NULL);
    pthread_cond_init(&cut->changed, NULL);
    return cut;
}

void cut_free(struct cut *cut)
{
    if (!cut)
        return;
    pthread_mutex_destroy(&cut->lock);
    pthread_cond_destroy(&cut->changed);
    free(cut);
}

void cut_announce(struct cut *cut, struct cut_news news)
{
    pthread_mutex_lock(&cut->lock);
    news.withdrawals = cut->news.withdrawals;
    cut->news = news;
    pthread_mutex_unlock(&cut->lock);
    pthread_cond_signal(&cut->changed);
}

/* Whoever waits hears of it with the next announcement, and could do nothing sooner. */
void cut_withdraw(struct cut *cut)
{
    pthread_mutex_lock(&cut->lock);
    cut->news = (struct cut_news){.withdrawals = cut->news.withdrawals + 1};
    pthread_mutex_unlock(&cut->lock);
}

struct cut_news cut_await_news(struct cut *cut)
{
    pthread_mutex_lock(&cut->lock);
    while (!cut->news.reach)
        pthread_cond_wait(&cut->changed, &cut->lock);
    const struct cut_news news = cut->news;
    pthread_mutex_unlock(&cut->lock);
    return news;
}

bool cut_await(struct cut *cut, struct cut_news *news, uint32_t reach)
{
    if (news->reach >= reach)
        return true;
    pthread_mutex_lock(&cut->lock);
    while (cut->news.withdrawals == news->withdrawals && cut->news.reach < reach)
        pthread_cond_wait(&cut->changed, &cut->lock);
    const bool stands = cut->news.withdrawals == news->withdrawals;
    if (stands)
        *news = cut->news;
    pthread_mutex_unlock(&cut->lock);
    return stands;
}
