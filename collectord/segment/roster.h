/* Watches the session's processes and threads, and queues the events that collectord adds itself.
 */
#ifndef COLLECTORD_SEGMENT_ROSTER_H
#define COLLECTORD_SEGMENT_ROSTER_H

#include "collectord/segment/session.h"
#include "libtrace/format/stacks.h"
#include "shm-layout/kinds.h"

#define OWN_EVENT_WORDS 6

struct own_event {
    uint64_t ticks;
    uint64_t serial; /* Orders events of the same time. */
    uint16_t thread, kind, name;
    uint64_t args[OWN_EVENT_WORDS];
    char *text; /* Of a notice. */
};

enum roster_mark { UNMARKED, FOUND_DEAD, EXIT_QUEUED };

struct roster {
    struct session *session;
    struct stacks *stacks;
    /* [0, taken) are in chunks that are being written; the rest wait, in time order. */
    struct own_event *events;
    size_t taken, count, capacity;
    uint64_t next_serial;
    bool is_sorted;
    uint32_t exits_seen, scans;
    uint32_t living_processes;
    uint32_t unburied; /* Processes found dead, whose exit is not queued yet. */
    uint64_t pid_namespace;
    uint64_t reported_skew;
    uint64_t scan_ticks;
    uint64_t alive_ticks; /* Of the scan before the one that found the unburied. */
    uint8_t process_marks[SHM_MAX_PROCESSES], thread_marks[SHM_MAX_THREADS];
};

void roster_init(struct roster *roster, struct session *session, struct stacks *stacks);
void roster_free(struct roster *roster);

/* The result is for filling in, until the next call. */
struct own_event *roster_add(struct roster *roster, uint64_t ticks, enum shm_kind kind);

/* Finds exits, deaths and unreported losses. Call it before looking at the rings: whoever it finds
 * gone has then published every record. Among hundreds of processes, only a thorough scan is sure
 * to find every death at once, and its cost grows with the square of their number. */
void roster_scan(struct roster *roster, bool is_thorough);
bool roster_has_new_exits(const struct roster *roster);

/* Queues the exits of the processes found dead, once their last records have been taken. */
void roster_bury(struct roster *roster, uint64_t ticks);

/* The events that wait, in time order. */
const struct own_event *roster_waiting(struct roster *roster, size_t *count);

/* The oldest `count` events are in the file: frees the slots of those that exited. */
void roster_release(struct roster *roster, size_t count);

/* Drops that the stacks have not heard of. */
uint64_t roster_unreported_drops(const struct roster *roster);

/* What tells the slot's present thread from all others that have had it. */
uint64_t roster_thread_identity(const struct shm_segment *segment, uint32_t slot);

#endif
