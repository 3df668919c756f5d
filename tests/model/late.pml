/*
 * A late start: shm-layout/alarm.c, and change() in libproducer/attachment.c.
 *
 * Two programs wait for a session, and record events at any time. Its collector starts, and so does
 * one of another session, which may be killed anywhere. Spin checks that once the collector has
 * rung, every program either has joined or has its names on, so that its next event makes it join.
 *
 * Not modelled: an alarm that cannot be made, or that others remove. A program that leaves a
 * segment takes the same steps as one that wakes.
 */
#define FILES 5 /* Each ring removes one. File 0 is none. */
#define OURS 0

/* /dev/shm. A lock's holder is a process plus 1. */
byte at_path, made, lock[FILES];
bool is_on[FILES], is_ready;

/* The programs. */
byte mapped[2];
bool has_joined[2], is_changing[2], has_rung;

inline ring(file)
{
#ifndef WITHOUT_LOCK
    atomic { lock[file] == 0 -> lock[file] = _pid + 1 }
#endif
    if
    :: at_path == file ->
        is_on[file] = true;
        if
        :: at_path = 0
        :: _pid != OURS && _pid < 2 -> skip /* Killed here. The kernel drops its lock. */
        fi
    :: else
    fi;
    lock[file] = 0
}

active [2] proctype collector()
{
    byte file;

#ifndef WITHOUT_READY_FIRST
    is_ready = is_ready || _pid == OURS;
#endif
    file = at_path;
    if
    :: file -> ring(file)
    :: else
    fi;
    atomic { is_ready = is_ready || _pid == OURS; has_rung = has_rung || _pid == OURS }
}

active [2] proctype program()
{
    byte me = _pid - 2, file;

end:
    do
    :: atomic { !has_joined[me] && (!mapped[me] || is_on[mapped[me]]) -> is_changing[me] = true }
        has_joined[me] = is_ready;
        do
        :: has_joined[me] -> break
        :: else ->
            atomic {
                if
                :: !at_path -> made++; at_path = made
                :: else
                fi;
                file = at_path
            }
            if
            :: is_on[file] -> ring(file)
            :: else ->
                mapped[me] = file;
#ifndef WITHOUT_SECOND_LOOK
                has_joined[me] = is_ready;
#endif
                break
            fi
        od;
        is_changing[me] = false
    od
}

#define SLEEPS(p) (mapped[p] && !is_changing[p] && !has_joined[p] && !is_on[mapped[p]])

active proctype watch()
{
end:
    atomic { has_rung && (SLEEPS(0) || SLEEPS(1)) -> assert(!has_rung) }
}
