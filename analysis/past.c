#include "analysis/past.h"

#include <glib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4 };

/* Adds the piece to the one of `kept` that is about the same. If there is none, and no room, the
 * smallest is forgotten. Returns how many are kept. */
static uint32_t keep(struct piece *kept, uint32_t count, uint32_t room, struct piece piece)
{
    struct piece *smallest = kept;

    for (struct piece *one = kept; one < kept + count; one++) {
        if (one->what == piece.what) {
            one->from_ns = MIN(one->from_ns, piece.from_ns);
            one->to_ns = piece.to_ns;
            one->ns += piece.ns;
            return count;
        }
        smallest = one->ns < smallest->ns ? one : smallest;
    }
    if (count < room)
        kept[count++] = piece;
    else if (piece.ns > smallest->ns)
        *smallest = piece;
    return count;
}

/* Sums up the older half. */
static void summarize(struct past *past)
{
    const uint32_t half = past->count / 2;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < half; i++)
        kept = keep(past->pieces, kept, half / 2, past->pieces[i]);
    for (uint32_t i = 1; i < kept; i++) {
        const struct piece piece = past->pieces[i];
        uint32_t place = i;

        for (; place > 0 && past->pieces[place - 1].to_ns > piece.to_ns; place--)
            past->pieces[place] = past->pieces[place - 1];
        past->pieces[place] = piece;
    }
    memmove(past->pieces + kept, past->pieces + half, half * sizeof(struct piece));
    past->count = kept + half;
}

void past_make_room(struct past *past, uint32_t limit)
{
    if (past->capacity >= limit) {
        summarize(past);
        return;
    }
    past->capacity = MAX(2 * past->capacity, FIRST_CAPACITY);
    past->pieces = g_renew(struct piece, past->pieces, past->capacity);
}

void past_clear(struct past *past)
{
    g_free(past->pieces);
    *past = (struct past){0};
}
