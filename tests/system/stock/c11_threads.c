/* A thread waits in vain for a lock that the first one holds, and for a condition. */
#include <assert.h>
#include <threads.h>

static mtx_t held, own;
static cnd_t never;

static int wait_in_vain(void *unused)
{
    const struct timespec past = {1, 0};

    (void)unused;
    assert(mtx_timedlock(&held, &past) == thrd_timedout && mtx_lock(&own) == thrd_success);
    while (cnd_timedwait(&never, &own, &past) != thrd_timedout)
        continue;
    return -5;
}

int main(void)
{
    thrd_t thread;
    int result;

    mtx_init(&held, mtx_timed);
    mtx_init(&own, mtx_plain);
    cnd_init(&never);
    mtx_lock(&held);
    assert(thrd_create(&thread, wait_in_vain, 0) == thrd_success);
    assert(thrd_join(thread, &result) == thrd_success && result == -5);
}
