/*
 * Which segment this process records in, and the change from one to the next. Everything here is
 * safe in a signal handler.
 *
 * An attachment is never freed or used again, so a thread that is in the middle of an event during
 * a change needs no lock: it finishes in the old one, where no collector looks. Each thread moves
 * on by itself, between two events.
 */
#ifndef LIBPRODUCER_ATTACHMENT_H
#define LIBPRODUCER_ATTACHMENT_H

#include "libproducer/rseq.h"

#pragma GCC visibility push(hidden)

/* The kernel zeroes this in a child, however the child was made. */
struct process {
    /* All zeros sends every event to the slow path. */
    _Alignas(SHM_LARGEST_PAGE) struct rseq_table fast_path;
    _Atomic uint32_t slot; /* 0 until it has one. */
    _Atomic uint32_t busy;
    _Atomic bool gates_are_own; /* No thread's gate is still open with a slot of the parent's. */
    _Atomic bool has_lent_slot; /* To a vfork child, whose tid stands for one of our threads. */
    _Atomic int32_t claims_until_roll_call;
    uint64_t id;
    void *pin; /* The page that keeps the slot's lock. */
    _Atomic uint64_t ids_given;
    _Atomic bool populated[SHM_MAX_RINGS];
};

struct attachment {
    struct process process;
    /* The segment's id + 1 for each of our kinds, or 0 where the slow path has work to do. */
    _Atomic uint16_t kind_ids[SHM_MAX_KINDS];
    _Atomic uint64_t time_offset_ns; /* cr_now() less the session's time: it never jumps. */
    struct shm_segment session;
    struct shm_entry *view; /* Where new names lie. See names.h. */
    char session_name[SHM_MAX_SESSION_BYTES + 1];
    uint32_t family;
    _Atomic bool is_left, rank_left_out, gates_may_be_open;
    _Atomic uint64_t next_look_ns;
};

/* While there is no segment. Its header is all zeros, and it has no rings. */
extern struct attachment unattached;
extern struct attachment *_Atomic attachment_in_use;

/* NOT_TRIED means that it is too early to tell. */
enum attachment_state { NOT_TRIED, UNTRACED, ATTACHED };

/* Attaches if that is due, and moves this thread to the attachment in use. It keeps errno. */
enum attachment_state attachment_update(void);

#define ATTACHMENT_LOOK_EVERY_NS 100000000

/* Has the process leave this thread's segment if that is given up or replaced. The thread stays.
 * False if it was not the time to look. It makes no system call while the collector lives. */
bool attachment_look(void);

/* Both of the above, for the start of an event. */
enum attachment_state attachment_review(void);

/* Runs `step` on one thread at a time, with no signal handler in between. False if it has not. */
bool attachment_exclusively(void (*step)(void));

/* For the child of a fork, whose parent may have been in the middle of a change. */
void attachment_follow_fork(void);

/* Only once a program has been told the time must later times go on from it. */
extern _Atomic bool attachment_has_told_time;

#pragma GCC visibility pop
#endif
