#include "libproducer/pages.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm-layout/segment.h"

enum { BLANK = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, WRITABLE = PROT_READ | PROT_WRITE };

struct pages_range corering_pages[PAGES_NOTED];

void pages_note(const void *address, size_t size)
{
    static unsigned count;

    if (count < PAGES_NOTED)
        corering_pages[count++] =
            (struct pages_range){(uintptr_t)address, (uintptr_t)address + size};
}

void *pages_allocate(size_t size)
{
    void *room = shm_map_unlocked(NULL, size + SHM_LARGEST_PAGE, WRITABLE, BLANK, -1);

    if (room == MAP_FAILED)
        return NULL;
    pages_note(room, size + SHM_LARGEST_PAGE);
    /* It is used sparsely. */
    madvise(room, size + SHM_LARGEST_PAGE, MADV_NOHUGEPAGE);
    return (void *)roundup((uintptr_t)room, SHM_LARGEST_PAGE);
}

/* One page is mapped and unlocked, and then grown and moved: see shm_map_unlocked(). */
static bool replace(void *address, size_t size, long protection, long flags, long fd, size_t offset)
{
    const long page = syscall(SYS_mmap, NULL, 1ul, protection, flags, fd, offset);

    if (page == -1)
        return false;
    syscall(SYS_munlock, page, 1ul);
    if (syscall(SYS_mremap, page, 1ul, size, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), address) != -1)
        return true;
    syscall(SYS_munmap, page, 1ul);
    return false;
}

bool pages_blank(void *address, size_t size)
{
    return replace(address, size, WRITABLE, BLANK, -1, 0);
}

bool pages_share(void *address, size_t size, int protection, int fd, size_t offset)
{
    return replace(address, size, protection, MAP_SHARED, fd, offset);
}
