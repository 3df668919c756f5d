#include "shm-layout/slots.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

void shm_check_unwatched(struct shm_process *slot, uint64_t pid_namespace)
{
    /* [process] Pairs with claim_slot() in libproducer/process.c. */
    uint64_t word = atomic_load(&slot->state);

    if (SHM_STATE_OF(word) != SHM_UNWATCHED || !pid_namespace || SHM_ID_OF(word) <= 0 ||
        atomic_load(&slot->pid_namespace) != pid_namespace)
        return;
    /* [death] Pairs with scan_processes() in collectord/segment/roster.c. The word holds the pid,
     * so this fails if the slot has passed to another process meanwhile. */
    if (syscall(SYS_kill, SHM_ID_OF(word), 0) != 0 && errno == ESRCH)
        atomic_compare_exchange_strong(&slot->state, &word, SHM_IN_STATE(word, SHM_DEAD));
}
