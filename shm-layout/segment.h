/*
 * Finding, mapping and locking a segment. All of it is safe in a signal handler, and makes its
 * system calls directly: libc's wrappers are cancellation points, and adapters interpose them.
 * Errors are negative errno values.
 */
#ifndef SHM_LAYOUT_SEGMENT_H
#define SHM_LAYOUT_SEGMENT_H

#include <fcntl.h>
#include <sys/types.h>

#include "shm-layout/layout.h"

#define SHM_DIRECTORY "/dev/shm"
#define SHM_HUGE_PAGE_SIZE (2ul << 20)
#define SHM_LARGEST_PAGE 65536
#define SHM_KIND_TEXT_SIZE (256 << 10)
#define SHM_PATH_SIZE (SHM_MAX_SESSION_BYTES + 40)

struct shm_table {
    struct shm_table_counts *counts;
    struct shm_entry *entries;
    _Atomic uint32_t *buckets; /* Twice the capacity; each an id + 1, or 0. */
    char *text;
    uint32_t capacity;
    uint32_t text_size;
};

struct shm_ring_view {
    _Alignas(32) struct shm_ring *ring;
    char *data;
    uint64_t mask; /* Its size - 1. */
};

/* One process's own, checked picture of a segment. */
struct shm_segment {
    struct shm_ring_view rings[SHM_MAX_RINGS]; /* The cores', then the spare ones. */
    struct shm_header *header;
    size_t size;
    ino_t inode;
    uint64_t id;
    uint64_t ns_per_tick;
    int64_t time_offset_ns; /* If the clock is CLOCK_MONOTONIC: this process's less the host's. */
    struct shm_geometry geometry;
    struct shm_rules *rules; /* Two. */
    struct shm_table kinds;
    struct shm_table names;
    struct shm_entry *mirrors; /* See mirrors.h. These and the names' entries start a page. */
    uint32_t mirror_capacity;
    _Atomic uint32_t *code_words; /* One for each name: see code.h. */
    struct shm_process *processes;
    struct shm_thread *threads;
    uint32_t process_capacity;
    uint32_t thread_capacity;
    uint32_t ring_count;
};

/* CORERING_SESSION, or "default". */
const char *shm_current_session(void);

/* "/dev/shm/corering-UID-SESSION"; an empty session gives the prefix of this user's segments. */
void shm_segment_path(const char *session, char path[SHM_PATH_SIZE]);

/* Returns a descriptor. -EACCES if the object is another user's, or open to others. */
int shm_segment_open(const char *session, int extra_flags);
void shm_close(int fd);

/* The bytes that a segment of this shape takes, or 0 if the shape is impossible. */
size_t shm_geometry_size(const struct shm_geometry *geometry);

/* -EAGAIN if it is not set up yet, -EPROTO for another version, -EBADMSG if it is damaged,
 * -ETIME if its clock is that of another kind of CPU. */
int shm_segment_map(struct shm_segment *segment, int fd);

/* As mmap(), but it does not count as locked memory after mlockall(MCL_FUTURE). */
void *shm_map_unlocked(void *hint, size_t size, int protection, int flags, int fd);

/* Maps an empty file of the right size, for collectord to set up. */
int shm_segment_map_new(struct shm_segment *segment, int fd, const struct shm_geometry *geometry);
void shm_segment_unmap(struct shm_segment *segment);

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. Never waits. The lock belongs to the open file, so it
 * outlives the descriptor for as long as a mapping made through it does. */
bool shm_lock(int fd, unsigned byte, short type);
bool shm_is_locked_by_others(int fd, unsigned byte);

void shm_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
int shm_futex_wake(_Atomic uint32_t *word, int count); /* Returns how many it woke. */
void shm_sleep(uint64_t ns);

/* Wakes collectord, unless it has been woken for the same reason already. */
void shm_ring_doorbell(struct shm_header *header, enum shm_chime chime);

static inline void shm_wake_sampler(struct shm_sampler *sampler)
{
    /* [sampler] Pairs with serve() in sampler/service.c. */
    atomic_fetch_add(&sampler->doorbell, 1);
    shm_futex_wake(&sampler->doorbell, 1);
}

bool shm_ranges_hold(const struct shm_ranges *ranges, uint32_t number);

/* For a main(): otherwise a segment could become descriptor 2, and messages would overwrite it.
 * A program that is run later still finds these descriptors closed. */
static inline void shm_occupy_standard_descriptors(void)
{
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            return;
}

#endif
