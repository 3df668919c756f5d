#include "cli/interruption.h"

#include <glib.h>
#include <signal.h>

#include "cli/command.h"

static atomic_bool interrupted;
static volatile sig_atomic_t caught;

static void on_signal(int number)
{
    caught = number;
    interrupted = true;
}

const atomic_bool *interruption_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = on_signal}, before;

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
    return &interrupted;
}

int interruption_status(void)
{
    const int number = caught;

    if (number)
        signal(number, SIG_DFL);
    return EXIT_BY_SIGNAL(number);
}
