#include "analysis/past.h"

#include <glib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4, HINTS = 128 };

static void absorb(struct piece *sum, const struct piece *piece)
{
    sum->from_ns = MIN(sum->from_ns, piece->from_ns);
    sum->to_ns = piece->to_ns;
    sum->ns += piece->ns;
}

/* Adds the piece to the one of `kept` that is about the same, and notes its place in `hint`. If
 * there is none, and no room, the smallest is forgotten. Returns how many are kept. */
static uint32_t keep(struct piece *kept, uint32_t count, uint32_t room, struct piece piece,
                     uint8_t *hint)
{
    for (struct piece *one = kept; one < kept + count; one++) {
        if (one->what == piece.what) {
            *hint = (uint8_t)(one - kept);
            absorb(one, &piece);
            return count;
        }
    }
    if (count < room) {
        *hint = (uint8_t)count;
        kept[count] = piece;
        return count + 1;
    }

    struct piece *smallest = kept;
    for (struct piece *one = kept; one < kept + count; one++)
        smallest = one->ns < smallest->ns ? one : smallest;
    if (piece.ns > smallest->ns)
        *smallest = piece;
    return count;
}

/* Sums up the `old` ones in at most `room`. */
static void summarize(struct past *past, uint32_t old, uint32_t room)
{
    struct piece *pieces = past->pieces;
    uint8_t hints[HINTS] = {0};
    uint32_t kept = 0;

    for (uint32_t i = 0; i < old; i++) {
        uint8_t *hint = &hints[((uintptr_t)pieces[i].what >> 4) % HINTS];

        if (*hint < kept && pieces[*hint].what == pieces[i].what)
            absorb(&pieces[*hint], &pieces[i]);
        else
            kept = keep(pieces, kept, room, pieces[i], hint);
    }
    for (uint32_t i = 1; i < kept; i++) {
        const struct piece piece = past->pieces[i];
        uint32_t place = i;

        for (; place > 0 && past->pieces[place - 1].to_ns > piece.to_ns; place--)
            past->pieces[place] = past->pieces[place - 1];
        past->pieces[place] = piece;
    }
    memmove(past->pieces + kept, past->pieces + old, (past->count - old) * sizeof(struct piece));
    past->count -= old - kept;
    past->summed = kept;
}

void past_make_room(struct past *past, uint32_t limit)
{
    if (past->capacity >= limit) {
        summarize(past, past->count / 2, past->count / 4);
        return;
    }
    past->capacity = MAX(2 * past->capacity, FIRST_CAPACITY);
    past->pieces = g_renew(struct piece, past->pieces, past->capacity);
}

void past_shorten(struct past *past, uint32_t limit)
{
    const uint32_t count = past->count;

    if (count > limit)
        summarize(past, count - limit / 2, limit / 4);
    if (past->capacity > limit && past->capacity / 4 > count) {
        past->capacity /= 2;
        past->pieces = g_renew(struct piece, past->pieces, past->capacity);
    }
}

struct piece *past_seek(const struct past *past, int64_t to_ns)
{
    uint32_t low = MIN(past->summed, past->count), high = past->count;

    if (low == high || past->pieces[high - 1].from_ns < to_ns)
        return NULL;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;

        if (past->pieces[middle].from_ns < to_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return &past->pieces[low];
}

void past_clear(struct past *past)
{
    g_free(past->pieces);
    *past = (struct past){0};
}
