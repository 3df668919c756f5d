/* --trace io: a span for every read, write and sync, with its descriptor and bytes. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libproducer/adapters/common/adapter.h"

static cr_name begin(cr_name name, int fd)
{
    EMIT(BEGIN, name, "fd:int", {.i = fd});
    return name;
}

static ssize_t end(cr_name name, int fd, ssize_t result)
{
    EMIT(END, name, "fd:int bytes:uint error:int", {.i = fd}, {.u = result < 0 ? 0 : result},
         {.i = result < 0 ? errno : 0});
    return result;
}

/* The parameter `fd` is the one recorded. Variants of a call share its name. */
#define IO(result, symbol, text, parameters, arguments)                                            \
    WRAPPER(result, symbol, parameters)                                                            \
    {                                                                                              \
        cr_name name = begin(NAME_IF_ON(text, CR_IO), fd);                                         \
        return end(name, fd, NEXT(symbol)(LIST arguments));                                        \
    }
#define TRANSFER(...) IO(ssize_t, __VA_ARGS__)

#define PLAIN(symbol) TRANSFER(symbol, #symbol, (int fd, void *data, size_t size), (fd, data, size))
#define VECTOR(symbol)                                                                             \
    TRANSFER(symbol, #symbol, (int fd, const struct iovec *parts, int count), (fd, parts, count))
#define MESSAGE(symbol)                                                                            \
    TRANSFER(symbol, #symbol, (int fd, struct msghdr *message, int flags), (fd, message, flags))
#define SOCKET(symbol)                                                                             \
    TRANSFER(symbol, #symbol, (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
#define COPY(symbol)                                                                               \
    TRANSFER(symbol, #symbol,                                                                      \
             (int from, off64_t *from_at, int fd, off64_t *at, size_t size, unsigned flags),       \
             (from, from_at, fd, at, size, flags))
#define SYNC(symbol) IO(int, symbol, #symbol, (int fd), (fd))

#define AT_OFFSET(way, suffix, offset_type)                                                        \
    TRANSFER(p##way##suffix, "p" #way, (int fd, void *data, size_t size, offset_type at),          \
             (fd, data, size, at))                                                                 \
    TRANSFER(p##way##v##suffix, "p" #way "v",                                                      \
             (int fd, const struct iovec *parts, int count, offset_type at),                       \
             (fd, parts, count, at))

#define WITH_FLAGS(symbol, text, offset_type)                                                      \
    TRANSFER(symbol, text,                                                                         \
             (int fd, const struct iovec *parts, int count, offset_type at, int flags),            \
             (fd, parts, count, at, flags))

/* clang-format off */
PLAIN(read)
PLAIN(write)
VECTOR(readv)
VECTOR(writev)
AT_OFFSET(read, , long)
AT_OFFSET(read, 64, off64_t)
AT_OFFSET(write, , long)
AT_OFFSET(write, 64, off64_t)
WITH_FLAGS(preadv2, "preadv", long)
WITH_FLAGS(preadv64v2, "preadv", off64_t)
WITH_FLAGS(pwritev2, "pwritev", long)
WITH_FLAGS(pwritev64v2, "pwritev", off64_t)

SOCKET(recv)
SOCKET(send)
MESSAGE(recvmsg)
MESSAGE(sendmsg)
TRANSFER(recvfrom, "recvfrom",
         (int fd, void *data, size_t size, int flags, void *peer, socklen_t *peer_size),
         (fd, data, size, flags, peer, peer_size))
TRANSFER(sendto, "sendto",
         (int fd, void *data, size_t size, int flags, void *peer, socklen_t peer_size),
         (fd, data, size, flags, peer, peer_size))

COPY(copy_file_range)
COPY(splice)
TRANSFER(sendfile, "sendfile", (int fd, int from, long *at, size_t size), (fd, from, at, size))
TRANSFER(sendfile64, "sendfile", (int fd, int from, off64_t *at, size_t size), (fd, from, at, size))

SYNC(fsync)
SYNC(fdatasync)
SYNC(syncfs)
IO(int, sync_file_range, "sync_file_range", (int fd, off64_t at, off64_t size, unsigned flags),
   (fd, at, size, flags))

/* What -D_FORTIFY_SOURCE turns the calls into. */
TRANSFER(__read_chk, "read", (int fd, void *data, size_t size, size_t room), (fd, data, size, room))
TRANSFER(__pread_chk, "pread", (int fd, void *data, size_t size, long at, size_t room),
         (fd, data, size, at, room))
TRANSFER(__pread64_chk, "pread", (int fd, void *data, size_t size, off64_t at, size_t room),
         (fd, data, size, at, room))
TRANSFER(__recv_chk, "recv", (int fd, void *data, size_t size, size_t room, int flags),
         (fd, data, size, room, flags))
TRANSFER(__recvfrom_chk, "recvfrom",
         (int fd, void *data, size_t size, size_t room, int flags, void *peer,
          socklen_t *peer_size),
         (fd, data, size, room, flags, peer, peer_size))
/* clang-format on */

WRAPPER(int, msync, (void *address, size_t size, int flags))
{
    cr_name name = begin(NAME_IF_ON("msync", CR_IO), -1);

    return end(name, -1, NEXT(msync)(address, size, flags));
}

/*
 * glibc's stdio reaches the kernel without calling read() or write() by name, but it does go
 * through a table of functions. Two entries there cover printf, fgets and all the rest, and record
 * the transfers that really happen at no cost to those that only touch the buffer.
 */
#define STDIO_TABLE_ENTRIES 21

static ssize_t (*next_stream_read)(FILE *, void *, ssize_t);
static ssize_t (*next_stream_write)(FILE *, const void *, ssize_t);

static ssize_t stream_read(FILE *stream, void *data, ssize_t size)
{
    cr_name name = begin(NAME_IF_ON("read", CR_IO), stream->_fileno);

    return end(name, stream->_fileno, next_stream_read(stream, data, size));
}

static ssize_t stream_write(FILE *stream, const void *data, ssize_t size)
{
    cr_name name = begin(NAME_IF_ON("write", CR_IO), stream->_fileno);
    ssize_t written = next_stream_write(stream, data, size);

    /* It reports failure by writing less. */
    end(name, stream->_fileno, written == 0 && size > 0 ? -1 : written);
    return written;
}

struct page {
    uintptr_t start;
    size_t size;
    int protection;
};

static int find_protection(struct dl_phdr_info *object, size_t info_size, void *wanted)
{
    struct page *page = wanted;
    bool sealed = false;

    (void)info_size;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, stop = start + segment->p_memsz;

        if (page->start + page->size <= start || page->start >= stop)
            continue;
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_W))
            page->protection = PROT_READ | PROT_WRITE;
        /* The loader makes it read-only, up to the last whole page. */
        sealed |= segment->p_type == PT_GNU_RELRO && page->start + page->size <= stop;
    }
    if (sealed)
        page->protection = PROT_READ;
    return page->protection != PROT_NONE;
}

static void replace_entry(void **entry, void *function)
{
    size_t size = getpagesize();
    struct page page = {(uintptr_t)entry & -size, size, PROT_NONE};

    if (dl_iterate_phdr(find_protection, &page) &&
        mprotect((void *)page.start, size, PROT_READ | PROT_WRITE) == 0) {
        *entry = function;
        mprotect((void *)page.start, size, page.protection);
    }
}

/* Entries are found by their value, so a C library that is laid out otherwise is left alone. */
static void hook_streams(const char *table_symbol)
{
    void **table = dlsym(RTLD_NEXT, table_symbol);

    for (unsigned i = 0; table && i < STDIO_TABLE_ENTRIES; i++) {
        if (table[i] == (void *)next_stream_read)
            replace_entry(&table[i], (void *)stream_read);
        else if (table[i] == (void *)next_stream_write)
            replace_entry(&table[i], (void *)stream_write);
    }
}

__attribute__((constructor)) static void hook_stdio(void)
{
    struct adapter_work work = adapter_work_begin();

    next_stream_read = dlsym(RTLD_NEXT, "_IO_file_read");
    next_stream_write = dlsym(RTLD_NEXT, "_IO_file_write");
    if (cr_attached() && next_stream_read && next_stream_write) {
        hook_streams("_IO_file_jumps");
        hook_streams("_IO_wfile_jumps");
    }
    dlerror();
    adapter_work_end(work);
}
