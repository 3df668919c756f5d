/* One request to the server: its arguments, and its reply. */
#ifndef VIEWER_CALL_H
#define VIEWER_CALL_H

#include <jansson.h>

#include "libtrace/include/replay.h"
#include "libtrace/include/selection.h"
#include "viewer/server.h"

struct call {
    struct routes *routes;
    struct MHD_Connection *request;
    const char *directory; /* Of the trace. */
    char *complaint;       /* About the first bad argument. */
    char error[TRACE_ERROR_SIZE];
};

const char *call_argument(const struct call *call, const char *name);
int64_t call_parse_number(struct call *call, const char *name, const char *text, int64_t least,
                          int64_t most);
int64_t call_number(struct call *call, const char *name, int64_t least, int64_t most);
int64_t call_number_or(struct call *call, const char *name, int64_t most, int64_t if_missing);
void call_range(struct call *call, int64_t *from_ns, int64_t *to_ns);

/* Takes over `json`. Without it, the call says what went wrong. */
struct reply call_reply(const struct call *call, json_t *json);

void call_resolve_words(struct call *call, const char *prefix, const char *const *words,
                        size_t count, struct selection *selection);

/* Takes "from", "to" and the other words of a selection, each with `prefix` before its name. */
void call_selection(struct call *call, const char *prefix, struct selection *selection);

/* It runs on a thread of its own. `how` has the request's selection, and cancels. */
typedef json_t *replay_answer(struct call *call, const struct replay_options *how);

/* A replay may take minutes, so it is given up as soon as nobody waits for it. */
struct reply call_replay(struct call *call, replay_answer *answer);

#endif
