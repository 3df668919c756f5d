#include "cli/run/sampling.h"

#include <glib.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/command.h"
#include "cli/request.h"
#include "sampler/orders.h"
#include "shm-layout/namespaces.h"

bool sampling_is_installed(void)
{
    g_autofree char *path = command_installed_path(SAMPLER_PROGRAM);

    return access(path, X_OK) == 0;
}

char *sampling_obstacle(char *const *pids)
{
    g_autofree char *program = command_installed_path(SAMPLER_PROGRAM);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    g_strv_builder_add_many(words, program, "--check", NULL);
    g_strv_builder_addv(words, (const char **)pids);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_autoptr(GError) error = NULL;
    g_autofree char *said = NULL;
    struct sigaction on_child;
    int status = 0;

    if (!sampling_is_installed())
        return g_strdup(SAMPLER_MISSING);
    /* If our parent ignores this signal, there would be no status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    g_spawn_sync(NULL, argv, NULL, 0, NULL, NULL, NULL, &said, &status, &error);
    sigaction(SIGCHLD, &on_child, NULL);
    if (error)
        return g_strdup(error->message);
    if (WIFSIGNALED(status))
        return g_strdup(WTERMSIG(status) == SIGSYS ? SAMPLER_KILLED_BY_FILTER
                                                   : strsignal(WTERMSIG(status)));
    return status ? g_strdup(g_strchomp(said)) : NULL;
}

static bool tend(void *lease)
{
    lease_tend(lease);
    return !((struct lease *)lease)->gave_up;
}

void sampling_prepare(struct lease *lease, enum shm_command command)
{
    struct shm_header *header = lease->session->segment.header;

    header->sampler.wishes |=
        SHM_SAMPLE_ASKED | (command == SHM_SAMPLE_AT_EXEC ? SHM_SAMPLE_TO_THE_END : 0);
    shm_ring_doorbell(header, SHM_CHIME_SAMPLER);
}

enum sampling_outcome sampling_add(struct lease *lease, enum shm_command command, pid_t pid,
                                   uint32_t job, bool needs_stacks, char **why)
{
    struct shm_request request = {.command = command,
                                  .pid = pid,
                                  .job = job,
                                  .pid_namespace = shm_pid_namespace(),
                                  .needs_stacks = needs_stacks};

    sampling_prepare(lease, command);
    const bool is_added =
        request_ask(lease->session, TO_SAMPLER, &request, tend, lease) && request.result == 0;
    if (is_added && !*request.text)
        return SAMPLING_WITH_STACKS;
    *why = g_strdup(request.text);
    return is_added ? SAMPLING_WITHOUT_STACKS : SAMPLING_FAILED;
}

bool sampling_has_programs(const struct lease *lease)
{
    return lease_is_usable(lease) && request_has_sampler(lease->session) &&
           lease->session->segment.header->sampler.has_programs;
}

void sampling_catch_up(struct lease *lease)
{
    if (sampling_has_programs(lease))
        request_ask(lease->session, TO_SAMPLER, &(struct shm_request){.command = SHM_FLUSH}, tend,
                    lease);
}
