#include "collectord/segment/allocate.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "collectord/say.h"
#include "collectord/segment/geometry.h"
#include "shm-layout/clock.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Longer than this for one huge page means that the kernel is compacting memory to find it. */
#define SLOW_COLLAPSE_NS 50000000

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
static void ask_for_huge_pages(const struct shm_segment *segment, int fd)
{
    for (size_t at = 0; at + SHM_HUGE_PAGE_SIZE <= segment->size; at += SHM_HUGE_PAGE_SIZE) {
        uint64_t began_ns = shm_read_ns(CLOCK_THREAD_CPUTIME_ID);

        if (reserve(fd, at, 1) ||
            (madvise((char *)segment->header + at, SHM_HUGE_PAGE_SIZE, MADV_COLLAPSE) != 0 &&
             errno != EAGAIN) ||
            shm_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns > SLOW_COLLAPSE_NS)
            return;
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
    ask_for_huge_pages(segment, fd);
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
