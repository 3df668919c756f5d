#include "shm-layout/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "shm-layout/address.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/text.h"

enum { MIRRORS = 1 << 17, PART_ALIGNMENT = 4096 };

const char *shm_current_session(void)
{
    const char *session = secure_getenv("CORERING_SESSION");

    return session && *session ? session : "default";
}

/* The path that shm_open() would use; that function itself is not safe in a signal handler. */
static void path_for(uid_t uid, const char *session, char path[SHM_PATH_SIZE])
{
    char *end = shm_put_decimal(stpcpy(path, SHM_DIRECTORY "/corering-"), uid);

    *end++ = '-';
    *stpncpy(end, session, SHM_MAX_SESSION_BYTES) = '\0';
}

void shm_segment_path(const char *session, char path[SHM_PATH_SIZE])
{
    path_for(geteuid(), session, path);
}

static int open_path(const char *path, int flags)
{
    int fd =
        (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK | flags, 0600);

    return fd < 0 ? -errno : fd;
}

static int open_by_name_or_address(const char *path, int extra_flags)
{
    char linked[SHM_ADDRESS_SIZE];
    int fd = open_path(path, O_NOFOLLOW | extra_flags);

    if (fd == -ELOOP && shm_address_read_link(path, linked)) {
        if (shm_address_is_of(linked, path))
            return open_path(linked, 0);
        fd = extra_flags & O_CREAT && unlink(path) == 0 ? open_path(path, O_NOFOLLOW | extra_flags)
                                                        : -ENOENT;
    }
    const char *inherited = fd == -ENOENT ? secure_getenv(SHM_ADDRESS_VARIABLE) : NULL;
    return shm_address_is_of(inherited, path) ? open_path(inherited, 0) : fd;
}

int shm_segment_open(const char *session, int extra_flags)
{
    char path[SHM_PATH_SIZE];
    struct stat status;

    if (!shm_session_is_valid(session))
        return -EINVAL;
    shm_segment_path(session, path);
    int fd = open_by_name_or_address(path, extra_flags);
    /* In a rootless container, the collector outside knows this user by another number. */
    uid_t outer = fd == -ENOENT && !(extra_flags & O_CREAT) ? shm_outer_uid() : geteuid();
    if (outer != geteuid()) {
        path_for(outer, session, path);
        fd = open_by_name_or_address(path, 0);
    }
    if (fd < 0)
        return fd == -ELOOP || fd == -EISDIR ? -EACCES : fd;
    if (fstat(fd, &status) != 0 || status.st_uid != geteuid() || !S_ISREG(status.st_mode) ||
        (status.st_mode & 077)) {
        shm_close(fd);
        return -EACCES;
    }
    return fd;
}

void shm_close(int fd)
{
    syscall(SYS_close, fd);
}

struct placer {
    uintptr_t base;
    size_t size;
};

static void *place(struct placer *placer, size_t size)
{
    void *start = (void *)(placer->base + placer->size);

    placer->size += (size + PART_ALIGNMENT - 1) / PART_ALIGNMENT * PART_ALIGNMENT;
    return start;
}

static void start_page(struct placer *placer)
{
    place(placer, -placer->size % SHM_LARGEST_PAGE);
}

static struct shm_table place_table(struct placer *placer, uint32_t capacity, uint32_t text_size)
{
    struct shm_table table = {.capacity = capacity, .text_size = text_size};

    table.entries = place(placer, capacity * sizeof *table.entries);
    table.buckets = place(placer, 2 * sizeof *table.buckets * capacity);
    table.text = place(placer, text_size);
    return table;
}

/* With no segment to fill in, only measures. */
static size_t lay_out(const struct shm_geometry *geometry, struct shm_segment *segment)
{
    struct placer placer = {segment ? (uintptr_t)segment->header : 0, 0};
    uint32_t shift = geometry->table_shift;
    uint32_t ring_count = geometry->core_count + geometry->spare_count;

    place(&placer, sizeof(struct shm_header));
    struct shm_rules *rules = place(&placer, 2 * sizeof *rules);
    struct shm_table kinds = place_table(&placer, SHM_MAX_KINDS, SHM_KIND_TEXT_SIZE >> shift);
    start_page(&placer);
    struct shm_table names =
        place_table(&placer, SHM_MAX_NAMES >> shift, SHM_NAME_TEXT_SIZE >> shift);
    start_page(&placer);
    struct shm_entry *mirrors = place(&placer, (MIRRORS >> shift) * sizeof *mirrors);
    _Atomic uint32_t *code_words = place(&placer, names.capacity * sizeof *code_words);
    struct shm_process *processes =
        place(&placer, (SHM_MAX_PROCESSES >> shift) * sizeof *processes);
    struct shm_thread *threads = place(&placer, (SHM_MAX_THREADS >> shift) * sizeof *threads);
    struct shm_ring *rings = place(&placer, ring_count * sizeof *rings);
    for (uint32_t i = 0; i < ring_count; i++) {
        uint64_t size = 1ull << geometry->ring_shift[i];
        char *data = place(&placer, size + SHM_RING_SLACK);

        if (segment)
            segment->rings[i] = (struct shm_ring_view){&rings[i], data, size - 1};
    }
    if (segment) {
        kinds.counts = &segment->header->kinds;
        names.counts = &segment->header->names;
        segment->rules = rules;
        segment->kinds = kinds;
        segment->names = names;
        segment->mirrors = mirrors;
        segment->mirror_capacity = MIRRORS >> shift;
        segment->code_words = code_words;
        segment->processes = processes;
        segment->threads = threads;
        segment->process_capacity = SHM_MAX_PROCESSES >> shift;
        segment->thread_capacity = SHM_MAX_THREADS >> shift;
        segment->ring_count = ring_count;
    }
    return placer.size;
}

size_t shm_geometry_size(const struct shm_geometry *geometry)
{
    if (geometry->clock > SHM_CLOCK_CNTVCT || geometry->table_shift > SHM_MAX_TABLE_SHIFT ||
        geometry->core_count - 1 >= SHM_MAX_CORES ||
        geometry->spare_count - 1 >= SHM_MAX_SPARE_RINGS)
        return 0;
    for (uint32_t i = 0; i < geometry->core_count + geometry->spare_count; i++)
        if (geometry->ring_shift[i] < __builtin_ctzll(SHM_MIN_RING_SIZE) ||
            geometry->ring_shift[i] > __builtin_ctzll(SHM_MAX_RING_SIZE))
            return 0;
    return lay_out(geometry, NULL);
}

/* One page is mapped and unlocked, and then grown. Sanitizers are not told: ThreadSanitizer takes
 * a mapping for a write to all of it, by this thread. */
void *shm_map_unlocked(void *hint, size_t size, int protection, int flags, int fd)
{
    long page = syscall(SYS_mmap, hint, 1ul, (long)protection, (long)flags, (long)fd, 0ul);

    if (page == -1)
        return MAP_FAILED;
    syscall(SYS_munlock, page, 1ul);
    long whole = syscall(SYS_mremap, page, 1ul, size, (long)MREMAP_MAYMOVE);
    if (whole == -1)
        syscall(SYS_munmap, page, 1ul);
    return (void *)whole;
}

/* Only at such an address can huge pages be mapped whole. */
static void *map_aligned(int fd, size_t size)
{
    char *room = shm_map_unlocked(NULL, size + SHM_HUGE_PAGE_SIZE, PROT_NONE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    char *base = NULL;

    if (room != MAP_FAILED) {
        base = room + (-(uintptr_t)room & (SHM_HUGE_PAGE_SIZE - 1));
        syscall(SYS_munmap, room, size + SHM_HUGE_PAGE_SIZE);
    }
    /* A mere hint: another thread may have taken the room meanwhile. */
    return shm_map_unlocked(base, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
}

static int map_whole_file(struct shm_segment *segment, int fd)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return -errno;
    if (status.st_size == 0)
        return -EAGAIN;
    if ((size_t)status.st_size < sizeof(struct shm_header))
        return -EBADMSG;
    void *base = map_aligned(fd, status.st_size);
    /* Here EAGAIN is about locked memory, and not worth another try. */
    if (base == MAP_FAILED)
        return errno == EAGAIN ? -ENOMEM : -errno;
    segment->header = base;
    segment->size = status.st_size;
    segment->inode = status.st_ino;
    madvise(base, segment->size, MADV_DONTDUMP);
    return 0;
}

static int check_header(struct shm_segment *segment)
{
    /* [ready] Pairs with create() in collectord/segment/session.c. */
    uint64_t magic = atomic_load_explicit(&segment->header->magic, memory_order_acquire);

    if (magic != SHM_MAGIC)
        return magic ? -EBADMSG : -EAGAIN;
    if (segment->header->version != SHM_VERSION)
        return -EPROTO;
    memcpy(&segment->geometry, &segment->header->geometry, sizeof segment->geometry);
    segment->id = SHM_ONCE(segment->header->id);
    segment->ns_per_tick = SHM_ONCE(segment->header->ns_per_tick);
    atomic_signal_fence(memory_order_seq_cst);
    if (segment->geometry.clock == SHM_CLOCK_TSC + SHM_CLOCK_CNTVCT - SHM_CLOCK_COUNTER)
        return -ETIME;
    bool rate_is_sane = segment->ns_per_tick >> 24 && !(segment->ns_per_tick >> 44);
    return rate_is_sane && shm_geometry_size(&segment->geometry) == segment->size ? 0 : -EBADMSG;
}

static void take_up(struct shm_segment *segment)
{
    lay_out(&segment->geometry, segment);
    segment->time_offset_ns =
        segment->geometry.clock == SHM_CLOCK_MONOTONIC ? shm_time_offset_ns() : 0;
}

int shm_segment_map(struct shm_segment *segment, int fd)
{
    int error = map_whole_file(segment, fd);

    if (error)
        return error;
    error = check_header(segment);
    if (error)
        shm_segment_unmap(segment);
    else
        take_up(segment);
    return error;
}

int shm_segment_map_new(struct shm_segment *segment, int fd, const struct shm_geometry *geometry)
{
    int error = map_whole_file(segment, fd);

    if (error)
        return error;
    segment->geometry = *geometry;
    take_up(segment);
    return 0;
}

void shm_segment_unmap(struct shm_segment *segment)
{
    if (segment->header)
        munmap(segment->header, segment->size);
    segment->header = NULL;
}

bool shm_lock(int fd, unsigned byte, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};

    return syscall(SYS_fcntl, fd, F_OFD_SETLK, &lock) == 0;
}

bool shm_is_locked_by_others(int fd, unsigned byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};

    return syscall(SYS_fcntl, fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

void shm_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    struct timespec timeout = to_timespec(timeout_ns);

    syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout, NULL, 0);
}

int shm_futex_wake(_Atomic uint32_t *word, int count)
{
    return (int)syscall(SYS_futex, word, FUTEX_WAKE, count, NULL, NULL, 0);
}

void shm_sleep(uint64_t ns)
{
    struct timespec duration = to_timespec(ns);

    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &duration, NULL);
}

void shm_ring_doorbell(struct shm_header *header, enum shm_chime chime)
{
    if (!(atomic_load(&header->doorbell) & chime) && !atomic_fetch_or(&header->doorbell, chime))
        shm_futex_wake(&header->doorbell, 1);
}

bool shm_ranges_hold(const struct shm_ranges *ranges, uint32_t number)
{
    uint32_t count = SHM_ONCE(ranges->count);

    for (uint32_t i = 0; i < count && i < SHM_MAX_RANGES; i++)
        if (ranges->items[i].first <= number && number <= ranges->items[i].last)
            return true;
    return count == 0;
}
