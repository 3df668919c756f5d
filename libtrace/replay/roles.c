/* Tells from the fields of a begin what its span means. */
#include <string.h>

#include "libtrace/include/arrays.h"
#include "libtrace/replay/private.h"

static const struct {
    const char *names[7]; /* The first fields of its begin. */
} role_fields[REPLAY_ROLE_COUNT] = {
    [REPLAY_PEER] = {{"peer", "tag", "channel"}},
    [REPLAY_LOCK] = {{"holder", "lock"}},
    [REPLAY_JOIN] = {{"joins"}},
    [REPLAY_REGION] = {{"region", "members"}},
    [REPLAY_BARRIER] = {{"barrier"}},
    [REPLAY_COLLECTIVE] = {{"channel", "sequence", "members", "root", "sent", "received"}},
};

static bool has_role(const struct trace_kind *kind, enum replay_role role)
{
    const char *const *names = role_fields[role].names;

    for (uint32_t i = 0; names[i]; i++) {
        if (i >= kind->field_count || strcmp(kind->fields[i].name, names[i]) != 0 ||
            kind->fields[i].type == TRACE_TEXT || kind->fields[i].type == TRACE_FLOAT)
            return false;
    }
    return true;
}

enum replay_role roles_learn(struct replay *replay, const struct trace_kind *kind)
{
    enum replay_role role = REPLAY_PEER;

    while (role < REPLAY_ROLE_COUNT && !has_role(kind, role))
        role++;
    role = role < REPLAY_ROLE_COUNT ? role : REPLAY_PLAIN;
    *ELEMENT(replay->roles, uint8_t, kind->index) = 1 + role;
    return role;
}

enum replay_role replay_role_of(struct replay *replay, const struct trace_kind *begin)
{
    return role_of(replay, begin);
}
