#include "collectord/triggers.h"

#include <sys/wait.h>

#include "collectord/say.h"
#include "collectord/segment/helper.h"
#include "libtrace/format/folder.h"
#include "shm-layout/clock.h"
#include "shm-layout/stopwatch.h"

#define RESTART_NS 10000000000ull
#define NAP_NS 2000000ull

enum { STOP_TIMEOUT_S = 20 };

static struct {
    pid_t pid;
    int line; /* Closing it tells the child to finish. */
    uint64_t start_at;
    struct trigger_orders orders;
} child = {.line = -1};

static void hang_up(void)
{
    if (child.line >= 0)
        close(child.line);
    child.line = -1;
}

static bool is_running(void)
{
    int status = 0;

    if (!child.pid || waitpid(child.pid, &status, WNOHANG) == 0)
        return child.pid;
    if (child.line >= 0)
        say("corering-triggers has ended, so no trigger fires until it is started again");
    else
        child.start_at = 0;
    hang_up();
    child.pid = 0;
    return false;
}

void triggers_tend(struct recorder *recorder)
{
    const struct stream_state *stream = &recorder->stream;
    struct trigger_orders *orders = &child.orders;

    if (!triggers_are_set(&recorder->config->triggers))
        return;
    if (child.line >= 0 && strcmp(orders->trace, stream->directory) != 0)
        hang_up();
    const bool was_running = is_running();
    /* The next takes over where the last was seen at work. */
    if (child.line >= 0 || !orders->since_ns)
        orders->since_ns = stream->next.origin_ns + stream->next.start_ns;
    if (was_running || shm_read_ns(CLOCK_MONOTONIC) < child.start_at)
        return;
    orders->settings = recorder->config->triggers;
    orders->keep_free = recorder->config->output.keep_free;
    strcpy(orders->trace, stream->directory);
    folder_host_name(orders->host);
    child.start_at = shm_read_ns(CLOCK_MONOTONIC) + RESTART_NS;

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    child.line = helper_start(&child.pid, TRIGGERS_PROGRAM, orders, sizeof *orders, &files);
    if (child.line < 0)
        say("no trigger fires, since %s cannot be started: %s", TRIGGERS_PROGRAM,
            strerror(-child.line));
}

void triggers_stop(void)
{
    struct shm_stopwatch waited = {0};

    for (hang_up(); is_running(); shm_sleep(NAP_NS)) {
        if (shm_stopwatch_has_passed(&waited, STOP_TIMEOUT_S)) {
            say("corering-triggers is still at work after %d s, and will end by itself",
                STOP_TIMEOUT_S);
            return;
        }
    }
}
