#include "collectord/segment/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "collectord/segment/thread.h"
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
    shm_segment_path(session, keeper->path);
    keeper->fd = fd;
    atomic_store(&keeper->is_wanted, true);
    if (!thread_start(&keeper->thread, STACK_SIZE, keep, keeper))
        atomic_store(&keeper->is_wanted, false);
}

void keeper_stop(struct keeper *keeper)
{
    if (!atomic_exchange(&keeper->is_wanted, false))
        return;
    pthread_kill(keeper->thread, SIGIO);
    pthread_join(keeper->thread, NULL);
    shm_address_unlink(keeper->path, keeper->fd);
}
