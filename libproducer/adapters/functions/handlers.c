#include "libproducer/adapters/functions/handlers.h"

#include <stddef.h>

enum encoding { ULEB128 = 0x01, OMITTED = 0xff };

struct call_site {
    uint64_t pad;
    const uint8_t *actions; /* NULL if it catches nothing. */
};

static uint64_t read_number(const uint8_t **at, bool is_signed)
{
    uint64_t number = 0;
    unsigned shift = 0;

    do {
        number |= (uint64_t)(**at & 0x7f) << shift;
        shift += 7;
    } while (*(*at)++ & 0x80 && shift < 63);
    return is_signed && number >> (shift - 1) ? number | UINT64_MAX << shift : number;
}

static struct call_site call_site_of(const struct landing *landing, uintptr_t return_address)
{
    const uint8_t *at = landing->table;
    uintptr_t offset = return_address - 1 - landing->function;

    if (!at || *at++ != OMITTED) /* The base of the pads. */
        return (struct call_site){0};
    if (*at++ != OMITTED) /* The table of types. */
        read_number(&at, false);
    if (*at++ != ULEB128)
        return (struct call_site){0};

    uint64_t size = read_number(&at, false);

    for (const uint8_t *end = at + size; at < end;) {
        uint64_t start = read_number(&at, false), length = read_number(&at, false);
        uint64_t pad = read_number(&at, false), action = read_number(&at, false);

        if (offset - start < length)
            return (struct call_site){pad, action ? end + action - 1 : NULL};
    }
    return (struct call_site){0};
}

/* Each action is a type's number, then the distance to the next action, or 0. */
static bool catches(const uint8_t *action, int handler)
{
    while (action) {
        if ((int64_t)read_number(&action, true) == handler)
            return true;

        const uint8_t *link = action;
        int64_t distance = (int64_t)read_number(&action, true);

        action = distance ? link + distance : NULL;
    }
    return false;
}

bool handlers_enclose(const void *site, const void *given)
{
    const struct landing *landing = given;
    struct call_site began = call_site_of(landing, (uintptr_t)site);
    struct call_site threw = call_site_of(landing, landing->thrown_at);

    /* The same actions at another pad are a second try block for the same type, further in. */
    return catches(began.actions, landing->handler) &&
           (began.pad == threw.pad || began.actions != threw.actions);
}
