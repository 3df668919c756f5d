#include "libproducer/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

uint64_t signals_block(void)
{
    uint64_t all = ~0ull, before = 0;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    return before;
}

void signals_restore(uint64_t mask)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}
