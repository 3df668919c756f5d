#include "cli/request.h"

#include <glib.h>
#include <stdio.h>

#include "shm-layout/stopwatch.h"

enum { POLL_NS = 20000000, TURN_NS = 1000000, TIMEOUT_S = 15 };

struct wait {
    struct session *session;
    enum request_to to;
    bool (*tend)(void *context);
    void *context;
    struct shm_stopwatch stalled;
    char *why;
};

static bool may_go_on(struct wait *wait)
{
    enum { SIZE = SHM_MAX_NAME_BYTES };

    if (!(wait->tend ? wait->tend(wait->context) : session_has_collector(wait->session)))
        g_strlcpy(wait->why,
                  "the session's collector is gone: start it again, or run `corering recover`",
                  SIZE);
    else if (wait->to == TO_SAMPLER && wait->session->segment.header->sampler.has_failed)
        g_strlcpy(wait->why, "the sampler cannot run", SIZE);
    else if (shm_stopwatch_has_passed(&wait->stalled, TIMEOUT_S))
        snprintf(wait->why, SIZE, "the %s has not answered in %d s",
                 wait->to == TO_SAMPLER ? "sampler" : "collector", TIMEOUT_S);
    else
        return true;
    return false;
}

/* The asker before us may have been killed while its request was being carried out. */
static bool take_turn(struct wait *wait, struct shm_request *request, enum shm_lock lock)
{
    for (uint32_t seen = atomic_load(&request->answered); may_go_on(wait); shm_sleep(TURN_NS)) {
        const bool has_lock = shm_lock(wait->session->fd, lock, F_WRLCK);
        const uint32_t answered = atomic_load(&request->answered);

        if (has_lock && answered == atomic_load(&request->asked))
            return true;
        /* The ranks of a large host queue here. */
        if (answered != seen)
            shm_stopwatch_reset(&wait->stalled);
        seen = answered;
    }
    return false;
}

static bool exchange(struct wait *wait, struct shm_request *request, struct shm_request *asked)
{
    struct shm_header *header = wait->session->segment.header;

    request->command = asked->command;
    request->pid = asked->pid;
    request->pid_namespace = asked->pid_namespace;
    request->needs_stacks = asked->needs_stacks;
    request->job = asked->job;
    g_strlcpy(request->text, asked->text, sizeof request->text);
    /* [request] Both this and the load below pair with control_serve() in collectord/control.c, or
     * with answer() in sampler/service.c. */
    const uint32_t number = atomic_fetch_add(&request->asked, 1) + 1;
    /* The collector starts the sampler if there is none. */
    shm_ring_doorbell(header, wait->to == TO_SAMPLER ? SHM_CHIME_SAMPLER : SHM_CHIME_FILLING);
    if (wait->to == TO_SAMPLER)
        shm_wake_sampler(&header->sampler);
    for (uint32_t answered; (answered = atomic_load(&request->answered)) != number;) {
        if (!may_go_on(wait))
            return false;
        shm_futex_wait(&request->answered, answered, POLL_NS);
    }
    asked->result = request->result;
    memcpy(asked->text, request->text, SHM_MAX_NAME_BYTES);
    return true;
}

bool request_ask(struct session *session, enum request_to to, struct shm_request *asked,
                 bool (*tend)(void *context), void *context)
{
    struct shm_header *header = session->segment.header;
    struct shm_request *request = to == TO_SAMPLER ? &header->sampler.request : &header->request;
    const enum shm_lock lock = to == TO_SAMPLER ? SHM_LOCK_SAMPLER_REQUEST : SHM_LOCK_REQUEST;
    struct wait wait = {session, to, tend, context, .why = asked->text};
    const bool is_answered = take_turn(&wait, request, lock) && exchange(&wait, request, asked);

    shm_lock(session->fd, lock, F_UNLCK);
    return is_answered;
}

bool request_has_sampler(const struct session *session)
{
    const struct shm_sampler *sampler = &session->segment.header->sampler;

    return shm_is_locked_by_others(session->fd, SHM_LOCK_SAMPLER) ||
           (sampler->starts && !sampler->has_failed);
}
