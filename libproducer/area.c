#include "libproducer/area.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "libproducer/signals.h"
#include "libproducer/syscall.h"
#include "libproducer/thread.h"

enum { AREA_SIZE = 32, UNREGISTER = 1 }; /* The size is also its alignment. */

/* Weak, so that they are found at run time in any glibc that has them. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));

static __thread struct {
    struct rseq_area *in_use;
    bool is_settled;
    /* Aligned by hand: dlopen() refuses storage that wants more alignment than libc's own. */
    uint64_t room[2 * AREA_SIZE / 8 - 1];
} areas __attribute__((tls_model("initial-exec")));

static _Atomic bool may_register;
static _Atomic pid_t owner_of_memory; /* 0 while libraries start. */

static bool glibc_registers(void)
{
    return &__rseq_size && __rseq_size;
}

/* What the child of a vfork registers does not hold for the thread whose storage it uses. */
static bool storage_is_ours(void)
{
    pid_t owner = atomic_load(&owner_of_memory);

    return !owner || owner == getpid();
}

static struct rseq_area *own_area(void)
{
    return (struct rseq_area *)roundup((uintptr_t)areas.room, AREA_SIZE);
}

static bool ask_for_own(int flags)
{
    return syscall_directly(SYS_rseq, own_area(), AREA_SIZE, flags, RSEQ_SIGNATURE) == 0;
}

static void register_own(void)
{
    uint64_t mask = signals_block();

    if (!areas.is_settled && ask_for_own(0))
        areas.in_use = own_area();
    areas.is_settled = true;
    signals_restore(mask);
}

struct rseq_area *area_of_thread(void)
{
    if (glibc_registers())
        return (struct rseq_area *)(rseq_thread_pointer() + __rseq_offset);
    if (!areas.is_settled && atomic_load(&may_register)) {
        int saved_errno = errno;

        if (storage_is_ours())
            register_own();
        else
            areas.is_settled = true;
        errno = saved_errno;
    }
    return areas.in_use;
}

/* An event that this interrupts finds no CPU in the old area, and takes the slow path. */
static void change_to(struct rseq_area *area, bool is_settled)
{
    areas.in_use = area;
    areas.is_settled = is_settled;
    thread_close_gate();
}

long corering_rseq(long number, struct rseq_area *area, uint32_t size, int flags,
                   uint32_t signature)
{
    if (glibc_registers())
        return syscall_directly(number, area, size, flags, signature);

    int saved_errno = errno;
    uint64_t mask = signals_block();
    if (areas.in_use == own_area() && ask_for_own(UNREGISTER))
        change_to(NULL, false);
    errno = saved_errno;
    long result = syscall_directly(number, area, size, flags, signature);
    /* With another signature, the kernel would kill the thread when it restarts our sequence. */
    if (result == 0 && flags & UNREGISTER)
        change_to(NULL, false);
    else if (result == 0)
        change_to(signature == RSEQ_SIGNATURE && storage_is_ours() ? area : NULL, true);
    signals_restore(mask);
    return result;
}

void area_follow_fork(void)
{
    atomic_store(&owner_of_memory, getpid());
}

void corering_sees_rseq(void)
{
    const char *wish = secure_getenv("CORERING_OWN_RSEQ");

    area_follow_fork();
    atomic_store(&may_register, !wish || strcmp(wish, "0") != 0);
}
