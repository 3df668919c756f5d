/*
 * The life cycle of the slots of threads and processes, as drawn in shm-layout/layout.h.
 *
 * Two processes of one family share one process slot, and two threads of the first one thread slot,
 * so each slot changes hands as often as it can. A process may be unable to lock its slot, or to keep the
 * lock, and may be killed anywhere. A thread may record after its destructor, be interrupted there
 * by a signal handler that records, or go without a word. The collector may be killed anywhere,
 * KILLS times. Spin checks, in every interleaving, that a slot is used by its owner alone, is never
 * freed while its owner or a record needs it, and always comes back.
 *
 * Each -DWITHOUT_... removes one step; check.sh requires Spin to find the fault.
 *
 * Memory is sequentially consistent here, as every access to a state word is in the code. Not
 * modelled: the reuse of a pid or tid, and waits that give up.
 */
#ifndef KILLS
#define KILLS 1
#endif

mtype = { CLAIMED, LIVE, EXITING, DEAD, UNWATCHED }
#define FREE 0

/* The segment. A state word is a state and its owner's id; ids count from 1. */
mtype process_state, thread_state;
byte process_id, thread_id;
bool has_namespace, has_threads; /* The rest of the process's slot. */
byte described;                  /* The rest of the thread's: who filled it in. */
bool has_records;                /* Some in the rings carry the thread slot's number. */

/* The kernel. The family's lock is held throughout, by an ancestor that lives on. */
bool alive[3] = true, thread_alive[3];
byte lock_holder;

/* Each process's own memory, and the collector's, which is lost when it is killed. */
byte threads_left;
bool process_found_dead, process_exit_queued, thread_exit_queued;
byte kills;
bool killed;

/* What the checks compare with. */
byte process_owner, thread_owner, processes_gone;

/* ---- libproducer/thread.c ---- */

inline claim_thread_slot() {
    do
    :: thread_state == FREE ->
#ifndef WITHOUT_HAS_THREADS_BEFORE_CLAIM
        has_threads = true;
#endif
        atomic {
            if
            :: thread_state == FREE -> thread_state = CLAIMED; thread_id = self; thread_owner = self; break
            :: else
            fi
        }
#ifndef WITHOUT_ROLL_CALL
    :: atomic { thread_state == LIVE && !thread_alive[thread_id] -> seen = thread_id }
        atomic {
            if
            :: thread_state == LIVE && thread_id == seen -> thread_state = EXITING
            :: else
            fi;
            seen = 0
        }
#endif
    od;
#ifdef WITHOUT_HAS_THREADS_BEFORE_CLAIM
    has_threads = true;
#endif
    described = self;
    thread_state = LIVE
}

inline write_record() { atomic { assert(thread_owner == self && described == self); has_records = true } }

inline enter_while_exiting() {
#ifdef WITHOUT_OWNER_IN_THREADS_WORD
    is_own = described == self; /* A look at the slot first, and an exchange on the state alone. */
#define WORD_IS_OWN is_own
#else
#define WORD_IS_OWN (thread_id == self)
#endif
    if
    :: atomic { (thread_state == EXITING || thread_state == LIVE) && WORD_IS_OWN -> thread_state = LIVE }
    :: atomic { !((thread_state == EXITING || thread_state == LIVE) && WORD_IS_OWN) -> skip } claim_thread_slot()
    fi;
    calls++
}

inline leave_while_exiting() {
    atomic {
        calls--;
        if
#ifdef WITHOUT_COUNT_OF_CALLS
        :: thread_state == LIVE && thread_id == self -> thread_state = EXITING
#else
        :: calls == 0 && thread_state == LIVE && thread_id == self -> thread_state = EXITING
#endif
        :: else
        fi
    }
}

proctype thread(byte self) {
    byte seen, calls;
    bool is_own;
    {
        claim_thread_slot();
        write_record();
        if
        :: skip /* No destructor. */
        :: calls = 1; leave_while_exiting();
            if
            :: skip
            :: self == 1 ->
                enter_while_exiting();
                if
                :: skip
                :: enter_while_exiting(); write_record(); leave_while_exiting() /* A signal handler. */
                fi;
                write_record();
                leave_while_exiting()
            fi
        fi
    } unless { !alive[1] }
    atomic { thread_alive[self] = false; threads_left--; seen = 0; calls = 0; is_own = false }
end:
    false /* The order in which Spin removes finished processes would only add states. */
}

/* ---- shm-layout/slots.c: run by the collector, and by a process that finds no slot ---- */

#define PID_IS_MISSED (process_state == UNWATCHED && has_namespace && !alive[process_id])

inline check_unwatched() {
    atomic { PID_IS_MISSED -> seen = process_id }
    atomic {
        if
#ifdef WITHOUT_OWNER_IN_PROCESSES_WORD
        :: process_state == UNWATCHED -> process_state = DEAD
#else
        :: process_state == UNWATCHED && process_id == seen -> process_state = DEAD
#endif
        :: else
        fi;
        seen = 0
    }
}

proctype neighbour() {
    byte seen;
#ifndef WITHOUT_CHECK_OF_PID
end_unneeded:
    check_unwatched();
#endif
end:
    false
}

/* ---- libproducer/process.c ---- */

inline take_lock() { atomic { lock_holder == 0 -> lock_holder = self } }
inline drop_lock() { lock_holder = (lock_holder == self -> 0 : lock_holder) }

proctype process(byte self) {
    bool has_descriptor;
    {
        if
        :: has_descriptor = true
        :: skip
        fi;
        do
        :: process_state == FREE ->
            if
#ifndef WITHOUT_LOCK_BEFORE_CLAIM
            :: has_descriptor -> take_lock()
#endif
            :: else
            fi;
            atomic {
                if
                :: process_state == FREE ->
                    process_state = (has_descriptor -> CLAIMED : UNWATCHED);
                    process_id = self; process_owner = self;
                    break
                :: else
                fi
            }
            drop_lock()
        od;
#ifdef WITHOUT_LOCK_BEFORE_CLAIM
        if
        :: has_descriptor -> take_lock()
        :: else
        fi;
#endif
        has_namespace = true;
        if
        :: has_descriptor -> process_state = LIVE
        :: process_state = UNWATCHED; drop_lock()
        fi;
        atomic {
            if
            :: self == 1 ->
                threads_left = 2; thread_alive[1] = true; thread_alive[2] = true; run thread(1); run thread(2)
            :: else
            fi
        }
        self == 2 || threads_left == 0
    } unless { !alive[self] }
    atomic { alive[self] = false; drop_lock(); has_descriptor = false; processes_gone++ }
end:
    false
}

/* Between its claim and its description an unwatched process has no pid to be missed by. Killed
 * there, it keeps its slot until its family is gone, which never happens here. */
proctype killer() {
    if
    :: skip
    :: atomic { process_state != UNWATCHED || has_namespace -> alive[1] = false }
    fi;
end:
    false
}

/* ---- collectord/segment/roster.c ---- */

inline free_thread() {
    assert(!has_records);
#ifdef WITHOUT_BLANK_BEFORE_FREE
    atomic { thread_state = FREE; thread_id = 0; thread_owner = 0 }
    described = 0;
#else
    described = 0;
    atomic { thread_state = FREE; thread_id = 0; thread_owner = 0 }
#endif
    thread_exit_queued = false
}

inline free_process() {
    atomic { assert(!alive[process_owner] && thread_state == FREE); has_threads = false; has_namespace = false }
    atomic { process_state = FREE; process_id = 0; process_owner = 0; process_exit_queued = false }
}

#define PROCESS_IS_UNMARKED (!process_found_dead && !process_exit_queued)

proctype collector() {
    byte seen;
    mtype state;
start:
    {
        skip; /* One statement cannot take both labels. */
end:
        do
#ifndef WITHOUT_CHECK_OF_PID
        :: check_unwatched()
#endif
        /* The word is loaded, the lock is found free, and the word is exchanged. */
        :: atomic { process_state == CLAIMED || (process_state == LIVE && lock_holder == 0) -> state = process_state }
            state = (lock_holder == 0 -> state : FREE);
            atomic {
                if
#ifdef WITHOUT_EXCHANGE_AT_DEATH
                :: state != FREE -> process_state = DEAD
#else
                :: state != FREE && process_state == state -> process_state = DEAD
#endif
                :: else
                fi;
                state = FREE
            }
        :: process_state == DEAD && PROCESS_IS_UNMARKED ->
            if
            :: has_threads -> process_found_dead = true
            :: else -> free_process()
            fi
        :: thread_state == EXITING && !thread_exit_queued ->
            atomic {
                if
#ifdef WITHOUT_EXCHANGE_AT_EXIT
                :: true -> thread_state = DEAD
#else
                :: thread_state == EXITING -> thread_state = DEAD
#endif
                :: else
                fi
            }
        :: atomic { thread_state == DEAD && !thread_exit_queued -> thread_exit_queued = true }
        /* roster_bury() */
        :: atomic {
            process_found_dead ->
            thread_exit_queued = thread_state != FREE;
            process_found_dead = false; process_exit_queued = true
        }
        /* An exit reaches the file after the records before it, and a process's after its threads'. */
        :: atomic { thread_exit_queued -> has_records = false } free_thread()
        :: process_exit_queued && !thread_exit_queued -> free_process()
        od
    } unless {
        atomic {
            killed -> killed = false;
            seen = 0; state = FREE;
            process_found_dead = false; process_exit_queued = false; thread_exit_queued = false;
            goto start
        }
    }
}

proctype collectors_killer() {
end:
    do
    :: atomic { kills < KILLS && !killed -> kills++; killed = true }
    od
}

init {
    atomic { run process(1); run process(2); run neighbour(); run killer(); run collector(); run collectors_killer() }
    timeout -> assert(processes_gone == 2 && process_state == FREE && thread_state == FREE)
}
