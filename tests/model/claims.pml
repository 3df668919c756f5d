/*
 * A record's way into a spare ring, for threads without rseq: libproducer/spare.c.
 *
 * Two processes, of one thread each, share one open ring and the common ring. Thread 0
 * is interrupted anywhere by a handler, which records and then returns or jumps out. One process
 * may be killed anywhere. Spin checks that a published record is whole and never changes, that each
 * ring is in order of time, that a thread publishes in order of time, and that each call that
 * returns has published its record once. That is all that pipeline.pml asks of a producer.
 *
 * A thread with our own rseq area, or the program's, is the producer of pipeline.pml.
 * Not modelled: full rings, sleeping for a ring, and a fork in a handler.
 */
#define OPEN 0
#define COMMON 1
#define CALLS 2 /* Thread 1 makes one less. */
#define SIGNALS 2
#define SIZE (2 * CALLS + SIGNALS)
#define HANDLERS 15 /* The id of their records. */

/* The segment. An owner is a thread plus 1. */
byte owner[2], write_pos[2], last_ticks[2], ticks_at[2 * SIZE], id_at[2 * SIZE];
byte clock = 1;
#define AT(ring, position) ((ring) * SIZE + (position))

/* Each thread's `claim`. */
bool in_frame[2], is_cancelled[2];
byte record_end[2];

/* The kernel. */
bool jumped, dead[2];

/* What the checks compare with. */
byte published[2], newest[2];
#define ID(thread) (1 + (thread))

inline store_id(ring, position, id) { assert(position >= write_pos[ring]); id_at[AT(ring, position)] = id }

inline store_ticks(ring, position) {
#ifndef WITHOUT_TIME_OF_RING
    ticks = (ticks < last_ticks[ring] -> last_ticks[ring] : ticks);
#endif
    last_ticks[ring] = ticks;
    ticks_at[AT(ring, position)] = ticks
}

/* Storing the same position again does nothing. */
inline publish(ring, to, thread, id) {
    if
    :: to == write_pos[ring]
    :: else ->
        assert(to == write_pos[ring] + 1 && id_at[AT(ring, to - 1)] == id);
        assert(to == 1 || ticks_at[AT(ring, to - 2)] <= ticks_at[AT(ring, to - 1)]);
        assert(ticks_at[AT(ring, to - 1)] > newest[thread]);
        newest[thread] = ticks_at[AT(ring, to - 1)];
        published[thread] = published[thread] + (id != HANDLERS);
        write_pos[ring] = to
    fi
}

/* spare_write_undisturbed(). No handler can interrupt it, and common_ring.pml shows that no other
 * thread can harm it, so it is one step here. */
inline write_undisturbed(thread, id) {
    ticks = clock; clock++;
    store_id(COMMON, write_pos[COMMON], id);
    store_ticks(COMMON, write_pos[COMMON]);
    publish(COMMON, write_pos[COMMON] + 1, thread, id);
    ticks = 0
}

inline end_claim(thread) { record_end[thread] = 0; is_cancelled[thread] = false; in_frame[thread] = false }

inline settle() {
    if
#ifdef WITHOUT_MEMORY_OF_CANCELLING
    :: record_end[0] == 0 -> is_cancelled[0] = true
#else
    :: record_end[0] == 0 || is_cancelled[0] ->
#ifndef WITHOUT_CANCELLING
        is_cancelled[0] = true;
#endif
#ifdef WITHOUT_KEEPING_THE_CLAIM
        owner[OPEN] = (owner[OPEN] == 1 -> 0 : owner[OPEN]);
#endif
        skip
#endif
    :: else ->
        if
#ifndef WITHOUT_PUBLISHING_IN_HANDLER
        :: owner[OPEN] == 1 -> publish(OPEN, record_end[0], 0, ID(0))
#endif
        :: else
        fi
    fi
}

proctype producer(byte self) {
    byte calls, ticks, position;
    bool is_written;
next_call:
    {
        do
        :: calls == CALLS - self -> break
        :: else ->
            /* A frame that a jump has left is found dead: spare_abandon(). */
            d_step {
                if
                :: in_frame[self] ->
                    settle();
                    owner[OPEN] = (owner[OPEN] == 1 -> 0 : owner[OPEN]);
                    end_claim(0);
                    assert(published[0] <= calls);
                    published[0] = calls
                :: else -> published[self] = calls
                fi
            }
            do
            :: is_written -> break
            :: else ->
#ifdef WITHOUT_FRAME_BEFORE_CLOCK
                d_step { ticks = clock; clock++ }
                in_frame[self] = true;
#else
                in_frame[self] = true;
                d_step { ticks = clock; clock++ }
#endif
                if
#ifdef WITHOUT_CLAIM
                :: owner[OPEN] = self + 1;
#else
                :: atomic { owner[OPEN] == 0 -> owner[OPEN] = self + 1 }
#endif
                    position = write_pos[OPEN];
                    d_step { store_ticks(OPEN, position) }
                    d_step { store_id(OPEN, position, ID(self)) }
                    record_end[self] = position + 1;
                    if
                    :: is_cancelled[self]
                    :: else -> d_step { publish(OPEN, position + 1, self, ID(self)); is_written = true }
                    fi;
                    owner[OPEN] = 0;
                    d_step { end_claim(self); position = 0; ticks = 0 }
                :: atomic { owner[OPEN] != 0 -> end_claim(self) }
                    d_step { write_undisturbed(self, ID(self)); is_written = true }
                fi
            od;
            skip;
            d_step { calls++; assert(published[self] == calls); is_written = false }
        od
    } unless {
        if
        :: dead[self]
        :: atomic {
            self == 0 && jumped && !dead[0] -> jumped = false;
            calls = (calls < CALLS -> calls + 1 : calls);
            is_written = false; position = 0; ticks = 0;
            goto next_call
           }
        fi
    }
}

/* Thread 0 does not run meanwhile, and nothing in it waits for thread 1. */
proctype handlers() {
    byte signals, ticks;
end:
    do
    :: d_step {
        signals < SIGNALS && !dead[0] -> signals++;
        if
        :: in_frame[0] -> settle()
        :: else
        fi;
        write_undisturbed(0, HANDLERS)
       }
    :: d_step { signals < SIGNALS && !dead[0] && !jumped -> signals++; jumped = true }
    od
}

/* free_spare_rings() in collectord/segment/roster.c. */
proctype reaper(byte which) {
#ifndef WITHOUT_DEATH_BEFORE_FREEING
    dead[which] = true;
#endif
    d_step { owner[OPEN] = (owner[OPEN] == which + 1 -> 0 : owner[OPEN]) }
}

init { atomic { run producer(0); run producer(1); run handlers(); if :: run reaper(0) :: run reaper(1) fi } }
