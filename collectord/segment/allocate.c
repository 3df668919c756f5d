#include "collectord/segment/allocate.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectord/say.h"
#include "collectord/segment/geometry.h"
#include "shm-layout/clock.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Longer than this for one huge page means that the kernel is compacting memory to find it. */
#define SLOW_COLLAPSE_NS 50000000

enum { MAX_NODES = 1024 };

/* Returns an errno. */
static int reserve(int fd, size_t offset, size_t size)
{
    while (fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size) != 0)
        if (errno != EINTR)
            return errno == EOPNOTSUPP ? 0 : errno;
    return 0;
}

/* Huge pages are five times quicker to set up, and spare each program thousands of page faults.
 * Linux 6.1 makes them on request, whatever /dev/shm's mount options, from a page that exists. */
static bool ask_for_huge_pages(const struct shm_segment *segment, int fd, size_t start, size_t end)
{
    for (size_t at = roundup(start, SHM_HUGE_PAGE_SIZE); at + SHM_HUGE_PAGE_SIZE <= end;
         at += SHM_HUGE_PAGE_SIZE) {
        uint64_t began_ns = shm_read_ns(CLOCK_THREAD_CPUTIME_ID);

        if (reserve(fd, at, 1) ||
            (madvise((char *)segment->header + at, SHM_HUGE_PAGE_SIZE, MADV_COLLAPSE) != 0 &&
             errno != EAGAIN) ||
            shm_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns > SLOW_COLLAPSE_NS)
            return false;
    }
    return true;
}

/* The wish stays with the file, and a huge page is made where its first page lies. A node that is
 * full, or forbidden to this job, leaves the choice to the kernel. */
static void prefer_node(const struct shm_segment *segment, size_t start, size_t end, int node)
{
    unsigned long nodes[MAX_NODES / LONG_WIDTH] = {0};

    if (node < 0 || node >= MAX_NODES)
        return;
    nodes[node / LONG_WIDTH] = 1ul << node % LONG_WIDTH;
    syscall(SYS_mbind, (char *)segment->header + start, end - start, (long)MPOL_PREFERRED, nodes,
            MAX_NODES + 1ul, 0ul);
}

/* The tables go with the first ring, and the spare rings with the last. */
void allocate_near_cores(const struct shm_segment *segment, int fd, int (*node_of)(uint32_t cpu))
{
    const uint32_t cores = segment->geometry.core_count;
    const size_t page_size = sysconf(_SC_PAGESIZE);
    bool has_huge_pages = true;
    size_t start = 0;

    for (int core = 1, node = node_of(0), next; core <= (int)cores; core++, node = next) {
        const bool is_last = core == (int)cores;

        next = is_last ? -1 : node_of(core);
        if (next == node && !is_last)
            continue;
        const size_t end =
            is_last ? segment->size
                    : (segment->rings[core].data - (char *)segment->header) / page_size * page_size;
        prefer_node(segment, start, end, node);
        has_huge_pages = has_huge_pages && ask_for_huge_pages(segment, fd, start, end);
        start = end;
    }
}

/* Returns an errno. */
static int map_and_fill(struct shm_segment *segment, int fd, const struct shm_geometry *geometry)
{
    size_t size = shm_geometry_size(geometry);
    /* As soon as the file has a size, a program may look at the header. */
    int error = reserve(fd, 0, sizeof *segment->header);

    if (error || ftruncate(fd, (off_t)size) != 0)
        return error ? error : errno;
    if ((error = -shm_segment_map_new(segment, fd, geometry)))
        return error;
    allocate_near_cores(segment, fd, geometry_node_of);
    while ((error = posix_fallocate(fd, 0, (off_t)size)) == EINTR)
        continue;
    /* Allocated pages are still zeroed on first touch, which had better be here. */
    if (!error && madvise(segment->header, size, MADV_POPULATE_WRITE) != 0)
        for (size_t at = 0; at < size; at += 4096)
            ((volatile char *)segment->header)[at] = 0;
    return error;
}

bool allocate_segment(struct shm_segment *segment, int fd, const struct config *config)
{
    struct shm_geometry geometry;
    struct statvfs space;
    uint64_t available = UINT64_MAX;

    if (fstatvfs(fd, &space) == 0 && space.f_blocks)
        available = (uint64_t)space.f_bavail * space.f_frsize;
    geometry_choose(config, available, &geometry);

    size_t size = shm_geometry_size(&geometry);
    int error = size <= available ? map_and_fill(segment, fd, &geometry) : ENOSPC;
    if (error == ENOSPC)
        return say("the rings of %u cores need %s (%zu bytes) in all, but " SHM_DIRECTORY
                   " has %s free: lower rings.size or rings.per_core, or enlarge it",
                   geometry.core_count, units_size(size).text, size, units_size(available).text);
    if (error == EFBIG)
        return say("the segment needs %s, which is above the file size limit (ulimit -f)",
                   units_size(size).text);
    return !error || say("cannot allocate %s in " SHM_DIRECTORY ": %s", units_size(size).text,
                         strerror(error));
}
