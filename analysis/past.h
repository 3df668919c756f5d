/* What a thread has been doing, in fixed memory: exact for the recent past, and averaged before. */
#ifndef ANALYSIS_PAST_H
#define ANALYSIS_PAST_H

#include <stdint.h>

/* Between the two times, `ns` went to `what`. */
struct piece {
    int64_t from_ns, to_ns, ns;
    void *what;
};

/* All zeros is empty. */
struct past {
    struct piece *pieces; /* In the order of their ends. */
    uint32_t count, capacity;
    uint32_t summed; /* At most so many of the oldest are averages, and may overlap. */
};

void past_make_room(struct past *past, uint32_t limit);
void past_clear(struct past *past);

/* For one that was added to with a higher limit. */
void past_shorten(struct past *past, uint32_t limit);

/* For past_before(), to leave out the pieces that begin at `to_ns` or later. */
struct piece *past_seek(const struct past *past, int64_t to_ns);

/* It keeps at most `limit` pieces, which is a power of two from 8. */
static inline void past_add(struct past *past, uint32_t limit, struct piece piece)
{
    if (past->count == past->capacity)
        past_make_room(past, limit);
    past->pieces[past->count++] = piece;
}

/* For loops, newest first: the piece before `piece`, or the newest for NULL. NULL once they end no
 * later than `from_ns`. */
static inline struct piece *past_before(const struct past *past, struct piece *piece,
                                        int64_t from_ns)
{
    if (!piece && !past->count)
        return 0;
    piece = piece ? piece : past->pieces + past->count;
    return piece > past->pieces && piece[-1].to_ns > from_ns ? piece - 1 : 0;
}

/* `ns` times part / whole, for a part from 0 to the whole. */
static inline int64_t scaled(int64_t ns, int64_t part, int64_t whole)
{
    if (part <= 0 || part >= whole)
        return part > 0 ? ns : 0;
    return (int64_t)((double)ns * ((double)part / (double)whole));
}

/* How much of the piece lies between two times. */
static inline int64_t piece_within(const struct piece *piece, int64_t from_ns, int64_t to_ns)
{
    from_ns = from_ns > piece->from_ns ? from_ns : piece->from_ns;
    to_ns = to_ns < piece->to_ns ? to_ns : piece->to_ns;
    return scaled(piece->ns, to_ns - from_ns, piece->to_ns - piece->from_ns);
}

#endif
