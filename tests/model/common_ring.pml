/*
 * The ring that nobody claims: shm-layout/common_ring.c.
 *
 * Two writers with records of different lengths go round a small ring, while the collector reads,
 * blanks and releases. Either may be held up for laps, and writer 0 may be stopped for any time. Spin
 * checks that each call that returns has published its record once and whole, that the ring is in
 * order of time, and that a stopped writer costs the other no more than two tries.
 *
 * Not modelled: a kill of the collector, and an argument that looks like a blank.
 */
#define SIZE 6
#define SLACK 4
#define LAST_POSITION 12
#define CANCELLED 99
#ifdef WITHOUT_LAP_IN_BLANK
#define BLANK(position) 100
#else
#define BLANK(position) (100 + (position) / SIZE)
#endif

/* A record is a tag, a time, an argument for writer 0 only, and the decision. */
#define WORD(position, i) words[(position) % SIZE + (i)]
#define LENGTH(writer) (4 - (writer))
#define IS_TAG(word) ((word) == 3 || (word) == 4)
#define HAS_ROOM(position, length) ((position) + (length) <= read_pos + SIZE)

byte words[SIZE + SLACK] = 100;
byte write_pos, read_pos;
bool is_stopped;

/* What the checks compare with. */
byte published[2], newest;

inline put(at, i, value) {
    if
#ifdef WITHOUT_EXCHANGE
    :: i > 0 -> WORD(at, i) = value; is_put = true
    :: i == 0 && WORD(at, i) == BLANK(at) -> WORD(at, i) = value; is_put = true
#else
    :: WORD(at, i) == BLANK(at) -> WORD(at, i) = value; is_put = true
#endif
    :: else -> is_put = false
    fi
}

inline reserved_words() {
    if
#ifndef WITHOUT_ROOM_FOR_HEADER
    :: !HAS_ROOM(position, 2) -> length = 0
#endif
    :: else -> length = (IS_TAG(WORD(position, 0)) -> WORD(position, 0) : 0)
    fi
}

inline cancel() {
    reserved_words();
    if
    :: length ->
        d_step { put(position, 1, ticks) }
        d_step { put(position, length - 1, CANCELLED) }
    :: else
    fi
}

inline publish() {
    position = write_pos;
    reserved_words();
    if
    :: length && WORD(position, length - 1) != BLANK(position) ->
        d_step {
            if
            :: write_pos == position ->
                assert(HAS_ROOM(position, length) && WORD(position, 1) >= newest && WORD(position, 1) < 50);
                newest = WORD(position, 1);
                if
                :: WORD(position, length - 1) != CANCELLED -> published[4 - length]++
                :: else
                fi;
                write_pos = position + length
            :: else
            fi
        }
    :: else
    fi
}

/* The write position serves as the clock. */
proctype writer(byte self) provided (_pid != 1 || !is_stopped) {
    byte position, length, ticks, calls, tries_alone;
    bool is_put, is_written;
end:
    do
    :: d_step { write_pos <= LAST_POSITION && HAS_ROOM(write_pos, LENGTH(self)) -> position = write_pos;
                tries_alone = (is_stopped -> tries_alone + 1 : 0); assert(tries_alone <= 2) }
        d_step { put(position, 0, LENGTH(self)) }
        ticks = write_pos + 5;
        if
        :: is_put ->
            d_step { put(position, 1, ticks) }
            d_step { if :: is_put && self == 0 -> put(position, 2, 50) :: else fi }
            d_step { if :: is_put -> put(position, LENGTH(self) - 1, 60 + self) :: else fi;
                     is_written = is_put }
        :: else ->
#ifndef WITHOUT_CANCELLING
            cancel();
#endif
            skip
        fi;
        d_step { ticks = 0; length = 0; is_put = false }
        publish();
        d_step {
            if
            :: is_written -> calls++; assert(published[self] == calls); tries_alone = 0
            :: else -> assert(published[self] == calls)
            fi;
            position = 0; length = 0; is_written = false
        }
    od
}

proctype collector() {
    byte length, i;
end:
    do
    :: d_step {
        read_pos < write_pos -> length = WORD(read_pos, 0);
        assert(IS_TAG(length));
        assert(WORD(read_pos, length - 1) == CANCELLED ||
               (WORD(read_pos, length - 1) == 64 - length && (length == 3 || WORD(read_pos, 2) == 50)));
        for (i : read_pos .. read_pos + length - 1) {
            words[i % SIZE] = BLANK(i + SIZE);
            if
            :: i % SIZE == SIZE - 1 ->
                words[SIZE] = BLANK(i + SIZE); words[SIZE + 1] = BLANK(i + SIZE);
                words[SIZE + 2] = BLANK(i + SIZE); words[SIZE + 3] = BLANK(i + SIZE)
            :: else
            fi
        }
        i = 0
       }
       d_step { read_pos = read_pos + length; length = 0 }
    od
}

init { atomic { run writer(0); run writer(1); run collector() } is_stopped = true; is_stopped = false }
