/*
 * mlockall() for a traced program. The kernel refuses MCL_CURRENT if all that a process has mapped
 * exceeds RLIMIT_MEMLOCK, and the segment alone does. So the program's own mappings are locked one
 * by one, and the tracer's are left out.
 *
 * Each adapter has a copy, because a library that only an adapter needs is searched after libc.
 * System calls are made directly, so that no adapter records them.
 */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/pages.h"
#include "shm-layout/segment.h"

#pragma weak corering_pages

enum { MAX_LIBRARIES = 16, LINE_HEAD_SIZE = 128 };

struct range {
    uintptr_t start, end;
};

struct survey {
    struct range libraries[MAX_LIBRARIES + PAGES_NOTED]; /* The tracer's, and its other memory. */
    int library_count;
    int lock_flags;
    uint64_t programs_bytes;
    void (*visit)(struct survey *survey, struct range range, bool is_tracers);
};

/* /proc does not say whose the zeroed data at the end of a library is. */
static int note_library(struct dl_phdr_info *library, size_t size, void *context)
{
    struct survey *survey = context;
    struct range range = {UINTPTR_MAX, 0};
    const char *name = strrchr(library->dlpi_name, '/');
    uintptr_t page = getpagesize();

    (void)size;
    if (!name || (strncmp(name, "/libcorering", strlen("/libcorering")) != 0 &&
                  !strstr(library->dlpi_name, "/corering/mpi/")))
        return 0;
    for (const ElfW(Phdr) *part = library->dlpi_phdr;
         part < library->dlpi_phdr + library->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        range.start = MIN(range.start, (library->dlpi_addr + part->p_vaddr) & -page);
        range.end =
            MAX(range.end, roundup(library->dlpi_addr + part->p_vaddr + part->p_memsz, page));
    }
    survey->libraries[survey->library_count++] = range;
    return survey->library_count == MAX_LIBRARIES;
}

/* The kernel joins neighbouring mappings, so one may be partly ours. */
static void visit_mapping(struct survey *survey, const char *line)
{
    char *dash;
    uintptr_t start = strtoul(line, &dash, 16), end = strtoul(dash + 1, NULL, 16);

    while (start < end && !strstr(line, " [vsyscall]")) {
        struct range piece = {start, end};
        bool is_tracers = strstr(line, " " SHM_DIRECTORY "/corering-");

        for (int i = 0; i < survey->library_count; i++) {
            struct range library = survey->libraries[i];

            if (library.end <= start)
                continue;
            is_tracers |= library.start <= start;
            piece.end = MIN(piece.end, library.start <= start ? library.end : library.start);
        }
        survey->visit(survey, piece, is_tracers);
        start = piece.end;
    }
}

static bool visit_mappings(struct survey *survey,
                           void (*visit)(struct survey *, struct range, bool))
{
    char text[512], line[LINE_HEAD_SIZE];
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    long size = -1;

    survey->visit = visit;
    for (size_t length = 0; fd >= 0 && (size = syscall(SYS_read, fd, text, sizeof text)) > 0;)
        for (long i = 0; i < size; i++) {
            if (text[i] == '\n') {
                line[length] = '\0';
                visit_mapping(survey, line);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = text[i];
            }
        }
    if (fd >= 0)
        syscall(SYS_close, fd);
    return size == 0;
}

static void measure_programs(struct survey *survey, struct range range, bool is_tracers)
{
    survey->programs_bytes += is_tracers ? 0 : range.end - range.start;
}

/* As mlockall() does, this passes over what cannot be locked or touched. */
static void lock_programs(struct survey *survey, struct range range, bool is_tracers)
{
    if (!is_tracers)
        syscall(SYS_mlock2, range.start, range.end - range.start, survey->lock_flags);
}

static void unlock_tracers(struct survey *survey, struct range range, bool is_tracers)
{
    (void)survey;
    if (is_tracers)
        syscall(SYS_munlock, range.start, range.end - range.start);
}

/* Returns an errno. */
static int lock_current(int flags)
{
    struct survey survey = {.lock_flags = flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0};
    struct rlimit limit;

    dl_iterate_phdr(note_library, &survey);
    for (const struct pages_range *pages = corering_pages;
         pages && pages < corering_pages + PAGES_NOTED && pages->end; pages++)
        survey.libraries[survey.library_count++] = (struct range){pages->start, pages->end};
    /* Even where all fits, the tracer must not use up what the program may need later. */
    if (syscall(SYS_mlockall, flags) == 0) {
        visit_mappings(&survey, unlock_tracers);
        return 0;
    }
    if (errno != ENOMEM)
        return errno;
    if (!visit_mappings(&survey, measure_programs) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        survey.programs_bytes > limit.rlim_cur)
        return ENOMEM;
    /* A call without MCL_FUTURE ends an earlier one's. */
    if (syscall(flags & MCL_FUTURE ? SYS_mlockall : SYS_munlockall, flags & ~MCL_CURRENT) != 0)
        return errno;
    return visit_mappings(&survey, lock_programs) ? 0 : ENOMEM;
}

__attribute__((visibility("default"))) int mlockall(int flags)
{
    int saved_errno = errno;

    if (!(flags & MCL_CURRENT))
        return (int)syscall(SYS_mlockall, flags);
    int error = lock_current(flags);
    errno = error ?: saved_errno;
    return error ? -1 : 0;
}
