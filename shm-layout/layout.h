/*
 * The segment: what producers, collectord, the sampler and `corering ctl` share. Private to one
 * build of corering; any change bumps SHM_VERSION. Whoever reads a field checks it against private
 * bounds.
 *
 *   header | rules | kinds | names | mirrors | code words | processes | threads | rings
 *
 * Memory-ordering pairs, tagged at both ends:
 *   [ready]    the header is complete before a producer uses it
 *   [publish]  a record is complete before collectord reads it
 *   [release]  a record is in the file before a producer overwrites it
 *   [claim]    one owner's records in a spare ring precede the next owner's
 *   [decision] a record in the common ring is complete before anyone publishes it
 *   [entry]    a name's text is complete before anyone compares or stores it
 *   [code]     code is entered before collectord names it, and named before anyone reads that
 *   [rules]    a name made while the rules change ends up judged by the new ones
 *   [mirror]   a mirror made while its name changes ends up in the new state
 *   [alarm]    a program either finds a new session or has its names turned on
 *   [process]  a process holds its lock, and is described, before collectord judges its slot
 *   [thread]   a thread is described before collectord names it
 *   [losses]   the time of a loss is stored before its count
 *   [exit]     a thread's records and time of exit are there before collectord sees it EXITING
 *   [revival]  either a thread takes its slot back or collectord ends it, never both
 *   [death]    a process has claimed its last thread slot before collectord sees it DEAD
 *   [free]     a slot is blank before its next owner has it
 *   [waiters]  a producer never sleeps on a ring that already has room
 *   [request]  a request, and its answer, are complete before they are read
 *   [sampler]  the sampler never sleeps through a request or the order to stop
 */
#ifndef SHM_LAYOUT_LAYOUT_H
#define SHM_LAYOUT_LAYOUT_H

#include <limits.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "shm-layout/launch.h"
#include "shm-layout/limits.h"

#define SHM_MAGIC 0x676e697265726f63ull /* "corering" */
#define SHM_VERSION 8
#define SHM_MAX_SPARE_RINGS 256
#define SHM_MAX_RINGS (SHM_MAX_CORES + SHM_MAX_SPARE_RINGS)

/*
 * A record is a time, a tag and one word per field of its kind. The strings of its text fields
 * follow, each ending in a zero. In a spare ring one last word holds the CPU.
 */
#define SHM_RECORD_HEADER_SIZE 16
#define SHM_MAX_RECORD_WORDS (SHM_MAX_FIELDS + (SHM_MAX_TEXT_BYTES + 4 * SHM_MAX_FIELDS) / 8 + 2)
#define SHM_RING_SLACK 4096 /* A record runs on into the slack instead of wrapping. */

#define SHM_TAG(thread, name, kind, words)                                                         \
    ((uint64_t)(thread) | (uint64_t)(name) << 16 | (uint64_t)(kind) << 32 | (uint64_t)(words) << 48)
#define SHM_TAG_THREAD(tag) ((uint16_t)(tag))
#define SHM_TAG_NAME(tag) ((uint16_t)((tag) >> 16))
#define SHM_TAG_KIND(tag) ((uint16_t)((tag) >> 32))
#define SHM_TAG_WORDS(tag) ((uint16_t)((tag) >> 48))

/* Of slots. The thread is 0 where no signal handler needs to find its claim. */
#define SHM_OWNER(process, thread) ((uint32_t)(process) | (uint32_t)(thread) << 16)
#define SHM_OWNER_PROCESS(owner) ((uint16_t)(owner))

/* Byte positions, masked only on use. */
struct shm_ring {
    _Alignas(128) _Atomic uint64_t write_pos; /* Producers. */
    _Atomic uint64_t write_limit; /* Producers: how far the fast path goes before it looks up. */
    _Atomic uint64_t last_ticks;  /* Producers, in spare rings and while the clock is checked. */
    _Atomic uint32_t owner;       /* Spare rings: SHM_OWNER(), or 0. */
    _Atomic uint32_t forked_by;   /* Spare rings: the process that keeps it out of use, or 0. */
    _Atomic uint32_t is_wanted;   /* Spare rings: a producer sleeps until the owner lets go. */
    _Atomic uint32_t handovers;   /* The first spare ring: the futex that it sleeps on. */
    _Atomic uint32_t stride;      /* Producers: how far write_limit was last moved on... */
    _Atomic uint32_t stride_ms;   /* ...and when. */
    _Alignas(128) _Atomic uint64_t read_pos; /* collectord. */
    _Atomic uint64_t blanking_to; /* collectord, in the common ring: where read_pos goes next. */
    _Atomic uint32_t wake_count;  /* collectord; the futex that producers sleep on. */
    _Atomic uint32_t has_waiters; /* Set by producers, cleared by collectord. */
};

enum shm_name_state { SHM_NAME_OFF = 0, SHM_NAME_ON = 1, SHM_NAME_COUNTED = 3 };

/* A name or a kind. A cr_name points at one of these, and users' binaries read its first byte. */
struct shm_entry {
    _Atomic uint8_t state;
    _Atomic uint8_t activity;
    _Atomic uint16_t size; /* Of the text with its zero; 0 until the entry is complete. */
    uint32_t tag;          /* Its id, where a record's tag has the name. */
    uint32_t offset;
    uint32_t hash;
};

struct shm_table_counts {
    _Atomic uint32_t entries;
    _Atomic uint32_t text_bytes;
    _Atomic uint64_t overflows;
};

/*
 * A thread's slot (tests/model/slots.pml has both life cycles):
 *   FREE -> CLAIMED -> LIVE <-> EXITING   the thread
 *   LIVE -> EXITING                       another of its process, if it went without saying so
 *   EXITING -> DEAD                       collectord
 *   DEAD, or any of a dead process -> FREE   collectord, once the exit is in the file
 * A process's slot:
 *   FREE -> CLAIMED -> LIVE               the process, which holds the slot's lock
 *   FREE or CLAIMED -> UNWATCHED          the process, if it cannot
 *   any of those -> DEAD                  collectord; from UNWATCHED also whoever misses its pid
 *   DEAD -> FREE                          collectord, once the exit is in the file
 */
enum shm_slot_state { SHM_FREE, SHM_CLAIMED, SHM_LIVE, SHM_EXITING, SHM_DEAD, SHM_UNWATCHED };

/*
 * A state word names its owner, so that a claim can be traced to one that was killed, and a change
 * that was meant for one owner fails on the next. The id is the tid or the pid. The group is a
 * thread's process slot, or a process's family.
 */
#define SHM_GROUPS (1u << 24)
#define SHM_STATE_WORD(state, group, id)                                                           \
    ((uint64_t)(state) | (uint64_t)(group) << 8 | (uint64_t)(id) << 32)
#define SHM_IN_STATE(word, state) ((word) >> 8 << 8 | (state))
#define SHM_STATE_OF(word) ((uint8_t)(word))
#define SHM_GROUP_OF(word) ((uint32_t)(word) >> 8)
#define SHM_ID_OF(word) ((int32_t)((word) >> 32))

/* Slot 0 of both tables stands for collectord, and takes the drops of threads that have no slot. */
struct shm_thread {
    _Alignas(128) _Atomic uint64_t state;
    _Atomic int32_t worker;
    _Atomic uint32_t named_by_program;
    uint64_t start_ticks; /* With the tid, tells apart the threads of a process. */
    _Atomic uint64_t exit_ticks;
    _Atomic uint64_t dropped;
    _Atomic uint64_t waits;
    _Atomic uint64_t wait_ns;
    _Atomic uint64_t loss_ticks; /* Of the last drop or wait. */
    char name[64];
};

struct shm_process {
    _Alignas(128) _Atomic uint64_t state;
    int32_t parent_pid;
    _Atomic int32_t rank;
    uint64_t id;
    _Atomic uint64_t pid_namespace;
    _Atomic uint64_t exit_ticks; /* 0 unless it reached exit(). */
    _Atomic uint32_t has_threads;
    _Atomic uint32_t job;
    char command[80];
    struct shm_launch launch;
};

/* Bytes of the segment's file that are locked. The kernel drops a lock when its holder dies. */
enum shm_lock {
    SHM_LOCK_COLLECTOR,
    SHM_LOCK_ATTACHED, /* Shared by producers. collectord takes it to have the segment alone. */
    SHM_LOCK_GUEST,    /* In its place, by invited producers, which keep no collector running. */
    SHM_LOCK_LEASE,    /* Shared by the `corering run` processes of a job. */
    SHM_LOCK_REQUEST,
    SHM_LOCK_SAMPLER,
    SHM_LOCK_SAMPLER_REQUEST,
    SHM_LOCK_PROCESS, /* Plus the slot. */
    /* Plus the family: shared by a process that has attached, and all that it forks. */
    SHM_LOCK_FAMILY = SHM_LOCK_PROCESS + SHM_MAX_PROCESSES,
};

enum shm_command {
    SHM_PAUSE,
    SHM_RESUME,
    SHM_ENABLE,
    SHM_DISABLE,
    SHM_FLUSH,
    SHM_ROTATE,
    SHM_SAMPLE_AT_EXEC, /* A child that waits to call exec. */
    SHM_SAMPLE_TREE,    /* A running process and its descendants. */
};

struct shm_request {
    _Atomic uint32_t asked;
    _Atomic uint32_t answered; /* A futex; equals `asked` when done. */
    uint32_t command;
    int32_t result; /* The number of names matched, or a negative errno. */
    int32_t pid;    /* The one to sample, as it is known in `pid_namespace`. */
    uint32_t needs_stacks;
    uint32_t job; /* That of the process, or 0. */
    uint64_t pid_namespace;
    /* A glob. The sampler answers with why it failed, or why it has no stacks. */
    char text[SHM_MAX_NAME_BYTES + 1];
};

#define SHM_SAMPLER_KNOWN 1024
#define SHM_PID_BITS 22 /* The kernel's PID_MAX_LIMIT. */

enum shm_sampling_wish {
    SHM_SAMPLE_ASKED = 1 << 0,      /* The collector keeps a sampler running. */
    SHM_SAMPLE_TO_THE_END = 1 << 1, /* The job lasts as long as a sampled process does. */
};

/* The sampler writes whatever has no other writer named. */
struct shm_sampler {
    _Atomic uint32_t doorbell;   /* Anyone; the futex that the sampler sleeps on. */
    _Atomic uint32_t wishes;     /* `corering run` and `attach`. */
    _Atomic uint32_t must_stop;  /* collectord. */
    _Atomic uint32_t has_failed; /* collectord, which then starts no other. */
    _Atomic uint32_t starts;     /* How many have had the stream since it was last closed. */
    _Atomic uint32_t has_programs, has_stacks;
    _Atomic int32_t pid;
    _Atomic uint64_t samples, lost;
    _Atomic uint64_t sampler_claim, collector_claim; /* Each one's, to output.keep_size. */
    struct shm_request request;
    _Atomic uint64_t known[SHM_SAMPLER_KNOWN]; /* The processes that it watches, then zeros. */
};

/* Each rule is an action, a glob and a zero. Of the + and - rules, the last that matches wins. */
struct shm_rules {
    uint32_t paused;
    uint32_t size;
    char text[SHM_RULES_SIZE + 4096];
};

struct shm_ranges {
    uint32_t count; /* 0 means all. */
    struct {
        uint32_t first, last;
    } items[SHM_MAX_RANGES];
};

/* An emulated program must not take another kind of CPU's counter for its own. */
enum shm_clock { SHM_CLOCK_MONOTONIC, SHM_CLOCK_TSC, SHM_CLOCK_CNTVCT };
#ifdef __x86_64__
#define SHM_CLOCK_COUNTER SHM_CLOCK_TSC
#else
#define SHM_CLOCK_COUNTER SHM_CLOCK_CNTVCT
#endif

#define SHM_MAX_TABLE_SHIFT 5

/* Fixed when the segment is made. Everything's place follows from it. */
struct shm_geometry {
    uint32_t clock;
    uint32_t core_count;
    uint32_t spare_count;
    uint32_t table_shift; /* The tables are this many halvings below their limits. */
    uint8_t ring_shift[SHM_MAX_RINGS];
};

/* From the config of the latest collector. */
struct shm_settings {
    uint32_t drop_when_full;
    uint32_t counter_set_count;
    uint64_t wait_timeout_ns;
    uint64_t counter_rotate_ns;
    uint64_t filter_hash; /* While it stays the same, a restart keeps what ctl has changed. */
    uint32_t stores_arguments;
    struct shm_ranges ranks;
    struct shm_ranges cores;
    char counter_sets[SHM_MAX_COUNTER_SETS][SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE];
};

/* See stopwatch.h. All zeros at the start of a wait. */
struct shm_stopwatch {
    _Atomic uint64_t read_at_ns;
    _Atomic uint64_t elapsed_ns;
};

#define SHM_AT_RESERVE 4096 /* Above every errno. */

struct shm_header {
    _Atomic uint64_t magic;
    uint32_t version;
    _Atomic uint32_t retired; /* It has lost its name: nobody may attach. */
    uint64_t id;
    uint64_t ns_per_tick; /* 32.32 fixed point: the rate of cr_now(). */
    struct shm_geometry geometry;
    struct shm_settings settings;
    char directory[PATH_MAX]; /* Of the trace, as the collector last saw it. */
    uint64_t folder_inode;    /* Of its stream's folder. */
    int32_t collector_pid;
    _Atomic uint32_t lingering;   /* The job's `run` is over, but some of its programs are not. */
    _Atomic uint32_t write_error; /* An errno or SHM_AT_RESERVE while nothing is written. */
    _Atomic uint32_t rules_epoch; /* Its low bit selects the rules in force. */
    _Atomic uint64_t skew_ticks;  /* By how much cores were seen to disagree; 1 if they only may. */

    _Alignas(
        128) _Atomic uint32_t doorbell; /* Bits of shm_chime; the futex collectord sleeps on. */
    _Alignas(128) _Atomic uint64_t released; /* The chunks before this number are in the file. */
    _Atomic uint64_t stalled_at;             /* released + 1 if a wait for more has timed out. */
    _Atomic uint64_t awaited;                /* released + 1 if a producer has waited for more... */
    struct shm_stopwatch awaited_for;        /* ...for this long. */
    _Alignas(128) _Atomic uint64_t looked_ticks; /* collectord, when it last looked at the rings. */
    _Atomic uint64_t served_ticks; /* collectord, at least every half second; 0 once it has left. */
    _Alignas(128) struct shm_table_counts names;
    struct shm_table_counts kinds;
    _Atomic uint32_t mirrors_used, lacked_mirrors;
    _Atomic uint32_t next_thread; /* Where the search for a free slot starts. */
    _Atomic uint32_t next_process;
    _Atomic uint32_t threads_used; /* No slot at or above this has ever been claimed. */
    _Atomic uint32_t processes_used;
    _Atomic uint32_t thread_exits;
    struct shm_request request;
    _Alignas(128) struct shm_sampler sampler;
};

enum shm_chime {
    SHM_CHIME_FILLING = 1 << 0,
    SHM_CHIME_FLUSH = 1 << 1,   /* Also looks for exits. */
    SHM_CHIME_CODE = 1 << 2,    /* Some code wants its name now. */
    SHM_CHIME_SAMPLER = 1 << 3, /* A sampler is wanted now. */
};

_Static_assert(sizeof(struct shm_ring) == 256, "layout moved: bump SHM_VERSION");
_Static_assert(offsetof(struct shm_ring, write_pos) == 0, "the rseq code relies on it");
_Static_assert(offsetof(struct shm_ring, write_limit) == 8, "the rseq code relies on it");
_Static_assert(SHM_MAX_KIND_BYTES < UINT16_MAX, "an entry's size has 16 bits");
_Static_assert(sizeof(struct shm_entry) == 16, "layout moved: bump SHM_VERSION");
_Static_assert(sizeof(struct shm_thread) == 128, "layout moved: bump SHM_VERSION");
_Static_assert(sizeof(struct shm_process) == 384, "layout moved: bump SHM_VERSION");
_Static_assert(SHM_RECORD_HEADER_SIZE + 8 * SHM_MAX_RECORD_WORDS <= SHM_MIN_RING_SIZE &&
                   SHM_MIN_RING_SIZE <= SHM_RING_SLACK,
               "any record fits any ring, and the slack");
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a hidden lock would not be shared between processes");

/* Loads a plain field of the segment exactly once. */
#define SHM_ONCE(field) (*(const volatile __typeof__(field) *)&(field))

static inline void shm_raise(_Atomic uint32_t *word, uint32_t at_least)
{
    uint32_t seen = atomic_load(word);

    while (seen < at_least && !atomic_compare_exchange_weak(word, &seen, at_least))
        continue;
}

#endif
