/* stepped records|jumps|forks|exits|dies
 * Has a signal handler do that at the first instruction of an event, then at the second of the next
 * event, and so on. Prints the number of those events. */
#include <corering.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100, MAX_STEPS = 300 };

static const char *deed;
static volatile long step, steps_left;
static volatile pid_t child = -1;
static volatile bool *has_returned; /* Before its handler was due. */
static sigjmp_buf way_out;

static bool is(const char *name)
{
    return strcmp(deed, name) == 0;
}

static void on_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

    (void)number;
    /* A system call might block this signal, which would be fatal. */
    if (steps_left-- > 0 && memcmp(info->si_addr, "\x0f\x05", 2) != 0)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (is("jumps"))
        siglongjmp(way_out, 1);
    if (is("exits"))
        pthread_exit(NULL);
    if (is("dies"))
        raise(SIGKILL);
    if (is("forks")) {
        child = fork();
        return;
    }
    CR_SCOPE("handler");
    CR_COUNTER("handled", step);
}

static __attribute__((noinline)) void step_through(cr_name name)
{
    if (sigsetjmp(way_out, 1))
        return;
    steps_left = step;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    cr_counter(name, step);
    *has_returned = __builtin_ia32_readeflags_u64() & TRAP_FLAG;
    while (__builtin_ia32_readeflags_u64() & TRAP_FLAG)
        steps_left = 0;
}

static void *one_event(void *unused)
{
    CR_COUNTER("before", step);
    step_through(CR_NAME("stepped"));
    if (child == 0)
        _exit(0);
    CR_COUNTER("after", step);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    deed = argv[argc - 1];
    has_returned = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    for (step = 0; step < MAX_STEPS && !*has_returned; step++) {
        if (is("exits")) {
            pthread_create(&thread, NULL, one_event, NULL);
            pthread_join(thread, NULL);
        } else if (!is("dies") || fork() == 0) {
            one_event(NULL);
        }
        wait(NULL);
    }
    printf("%ld\n", step);
    return 0;
}
#else
int main(void)
{
    return 2;
}
#endif
