#include "viewer/call.h"

#include <inttypes.h>

#include "viewer/tile.h"

enum { REPORT_CHECK_US = 20 * 1000 };

const char *call_argument(const struct call *call, const char *name)
{
    return MHD_lookup_connection_value(call->request, MHD_GET_ARGUMENT_KIND, name);
}

int64_t call_parse_number(struct call *call, const char *name, const char *text, int64_t least,
                          int64_t most)
{
    gint64 number = least;

    if (!call->complaint &&
        !(text && g_ascii_string_to_signed(text, 10, least, most, &number, NULL)))
        call->complaint = g_strdup_printf("%s must be a whole number from %" PRId64 " to %" PRId64,
                                          name, least, most);
    return number;
}

int64_t call_number(struct call *call, const char *name, int64_t least, int64_t most)
{
    return call_parse_number(call, name, call_argument(call, name), least, most);
}

int64_t call_number_or(struct call *call, const char *name, int64_t most, int64_t if_missing)
{
    return call_argument(call, name) ? call_number(call, name, 0, most) : if_missing;
}

void call_range(struct call *call, int64_t *from_ns, int64_t *to_ns)
{
    *from_ns = call_number(call, "from", 0, TILE_MAX_TIME_NS - 1);
    *to_ns = call_number(call, "to", *from_ns + 1, TILE_MAX_TIME_NS);
}

static int append_json(const char *bytes, size_t size, void *body)
{
    g_string_append_len(body, bytes, (gssize)size);
    return 0;
}

struct reply call_reply(const struct call *call, json_t *json)
{
    if (call->complaint)
        return server_refusal(MHD_HTTP_BAD_REQUEST, "%s.", call->complaint);
    if (!json)
        return server_refusal(MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", call->error);

    struct reply reply = {MHD_HTTP_OK, "application/json", g_string_new(NULL)};
    json_dump_callback(json, append_json, reply.body, JSON_COMPACT);
    json_decref(json);
    return reply;
}

void call_resolve_words(struct call *call, const char *prefix, const char *const *words,
                        size_t count, struct selection *selection)
{
    for (size_t i = 0; i < count && !call->complaint; i++) {
        g_autofree char *name = g_strconcat(prefix, words[i], NULL);
        const char *value = call_argument(call, name);

        if (value && *value && !selection_set(selection, words[i], value, call->error))
            call->complaint = g_strdup_printf("%s: %s", name, call->error);
    }
    if (!call->complaint && !selection_resolve(selection, call->directory, call->error))
        call->complaint = g_strdup(call->error);
}

void call_selection(struct call *call, const char *prefix, struct selection *selection)
{
    static const char *const words[] = {"ranks", "threads", "job"};
    g_autofree char *from = g_strconcat(prefix, "from", NULL);
    g_autofree char *to = g_strconcat(prefix, "to", NULL);

    *selection = (struct selection){.from_ns = call_number(call, from, 0, TILE_MAX_TIME_NS - 1)};
    selection->to_ns = call_number(call, to, selection->from_ns + 1, TILE_MAX_TIME_NS) - 1;
    selection->has_to = true;
    call_resolve_words(call, prefix, words, G_N_ELEMENTS(words), selection);
}

struct replay_job {
    struct call *call;
    replay_answer *answer;
    struct selection selection;
    atomic_bool cancel;
    GAsyncQueue *done;
};

static void *run_job(void *context)
{
    struct replay_job *job = context;
    json_t *json = job->answer(
        job->call, &(struct replay_options){.selection = &job->selection, .cancel = &job->cancel});

    g_async_queue_push(job->done, job);
    return json;
}

struct reply call_replay(struct call *call, replay_answer *answer)
{
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    struct replay_job job = {.call = call, .answer = answer, .done = done};
    json_t *json = NULL;

    call_selection(call, "", &job.selection);
    if (!call->complaint) {
        GThread *thread = g_thread_new("replay", run_job, &job);

        while (!g_async_queue_timeout_pop(done, REPORT_CHECK_US)) {
            if (server_client_left(call->request))
                job.cancel = true;
        }
        json = g_thread_join(thread);
    }
    selection_clear(&job.selection);
    return call_reply(call, json);
}
