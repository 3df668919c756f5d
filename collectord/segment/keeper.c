#include "collectord/segment/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "shm-layout/address.h"

/* For kernels that do not tell of removals, and for a link whose process has gone. */
#define LOOK_EVERY_NS 500000000
#define STACK_SIZE (256 << 10)

static void *keep(void *context)
{
    struct keeper *keeper = context;
    int folder = open(SHM_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    sigset_t news;

    sigemptyset(&news);
    sigaddset(&news, SIGIO);
    /* Not inotify, of which a user has few instances, and whose closing would delay every exit. */
    if (fcntl(folder, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}) == 0)
        fcntl(folder, F_NOTIFY, DN_DELETE | DN_MULTISHOT);
    while (atomic_load(&keeper->is_wanted)) {
        if (!shm_path_leads_to(keeper->path, keeper->fd))
            shm_address_link(keeper->path, keeper->fd);
        sigtimedwait(&news, NULL, &(struct timespec){0, LOOK_EVERY_NS});
    }
    if (folder >= 0)
        close(folder);
    return NULL;
}

void keeper_start(struct keeper *keeper, const char *session, int fd)
{
    pthread_attr_t attributes;
    sigset_t all, blocked;

    shm_segment_path(session, keeper->path);
    keeper->fd = fd;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_sigmask(SIG_BLOCK, &all, &blocked);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    atomic_store(&keeper->is_wanted, true);
    if (pthread_create(&keeper->thread, &attributes, keep, keeper) != 0)
        atomic_store(&keeper->is_wanted, false);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    pthread_attr_destroy(&attributes);
}

void keeper_stop(struct keeper *keeper)
{
    if (!atomic_exchange(&keeper->is_wanted, false))
        return;
    pthread_kill(keeper->thread, SIGIO);
    pthread_join(keeper->thread, NULL);
    shm_address_unlink(keeper->path, keeper->fd);
}
