/*
 * The child of a vfork() runs on its parent's thread-local storage, but outside the kernel's
 * protection of restartable sequences. What it recorded could tear a ring, so it records nothing.
 */
#include <pthread.h>
#include <unistd.h>

#include "libproducer/adapters/common/adapter.h"

/* corering_adapter_busy is above 0 for as long as this is. */
THREAD_LOCAL volatile pid_t corering_adapter_vfork_parent;

USES_NEXT(vfork);

void adapter_notice_return_from_vfork(void)
{
    pid_t parent = corering_adapter_vfork_parent;

    /* An exchange, since a signal handler may get here as well. */
    if (parent && parent == getpid() &&
        __atomic_exchange_n(&corering_adapter_vfork_parent, 0, __ATOMIC_RELAXED))
        corering_adapter_busy--;
}

static __attribute__((used)) void *before_vfork(void) __asm__("before_vfork");
static void *before_vfork(void)
{
    if (!corering_adapter_vfork_parent) {
        corering_adapter_busy++;
        corering_adapter_vfork_parent = getpid();
    }
    return adapter_next(&next_vfork);
}

/* Or the child of a later fork() would pass for the child of the vfork(). */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(adapter_notice_return_from_vfork, NULL, NULL);
}

/* It returns twice, so it can have no frame of ours around it. */
__asm__(".pushsection .text\n"
        ".globl vfork\n"
        ".type vfork, %function\n"
        ".balign 16\n"
        "vfork:\n"
#if defined(__x86_64__)
        "endbr64\n"
        "push %rax\n"
        "call before_vfork\n"
        "pop %rcx\n"
        "jmp *%rax\n"
#elif defined(__aarch64__)
        "hint #34\n" /* bti c */
        "stp x29, x30, [sp, #-16]!\n"
        "bl before_vfork\n"
        "ldp x29, x30, [sp], #16\n"
        "mov x16, x0\n"
        "br x16\n"
#endif
        ".size vfork, . - vfork\n"
        ".popsection\n");
