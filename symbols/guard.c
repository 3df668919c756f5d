#include "symbols/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <stddef.h>

static _Thread_local sigjmp_buf *volatile way_out;

static void on_crash(int number)
{
    if (way_out)
        siglongjmp(*way_out, 1);
    signal(number, SIG_DFL);
    raise(number);
}

static void install_handlers(void)
{
    static char spare_stack[1 << 16]; /* A damaged file can make its reader recurse for ever. */
    const stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
    const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK | SA_NODEFER};

    sigaltstack(&stack, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
    sigaction(SIGABRT, &action, NULL); /* libdw has assertions. */
}

bool guard_run(void (*work)(void *), void *argument)
{
    static bool is_installed;
    sigjmp_buf here;

    if (!is_installed)
        install_handlers();
    is_installed = true;
    if (sigsetjmp(here, 0)) {
        way_out = NULL;
        return false;
    }
    way_out = &here;
    work(argument);
    way_out = NULL;
    return true;
}
