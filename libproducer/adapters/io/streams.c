/*
 * glibc's stdio reaches the kernel without calling read() or write() by name, but each type of
 * stream does go through a table of functions. Two entries there cover printf, fgets and all the
 * rest, and record the transfers that really happen at no cost to those that only touch the buffer.
 */
#include <stdio.h>

#include "libproducer/adapters/common/binding.h"
#include "libproducer/adapters/io/span.h"

static ssize_t (*next_read)(FILE *, void *, ssize_t);
static ssize_t (*next_write)(FILE *, const void *, ssize_t);

/* The C library reads its own files, such as those of locales, under locks that starting PAPI would
 * take too. It asks for no lock on those streams. */
static inline __attribute__((always_inline)) struct io_span begin_read(const FILE *stream)
{
    cr_name name = NAME_IF_ON("read", CR_IO);
    bool puts_counters_off = adapter_is_counted(name) && stream->_flags & _IO_USER_LOCK;
    struct io_span span = {name, stream->_fileno, calls_open(io_abandon, name, stream->_fileno)};

    corering_adapter_busy += puts_counters_off;
    io_record_begin(name, span.fd);
    corering_adapter_busy -= puts_counters_off;
    return span;
}

static ssize_t stream_read(FILE *stream, void *data, ssize_t size)
{
    struct io_span span = begin_read(stream);
    ssize_t got = next_read(stream, data, size);

    io_end(span, got < 0 ? 0 : got, got < 0);
    return got;
}

static ssize_t stream_write(FILE *stream, const void *data, ssize_t size)
{
    struct io_span span = io_begin(NAME_IF_ON("write", CR_IO), stream->_fileno);
    ssize_t written = next_write(stream, data, size);

    /* It goes on until all is written, so less means that it failed. */
    io_end(span, written < 0 ? 0 : written, written < size);
    return written;
}

/* Most tables, such as that of popen(), have no symbol. They are found by the two entries' values,
 * so a C library that is laid out otherwise is left alone. */
static void hook_tables(const struct link_map *libc, const ElfW(Phdr) * segment)
{
    uintptr_t start = libc->l_addr + segment->p_vaddr;
    void **stop = (void **)((start + segment->p_filesz) & -sizeof(void *));

    for (void **entry = (void **)(start & -sizeof(void *)); entry + 1 < stop; entry++) {
        if (entry[0] == (void *)next_read && entry[1] == (void *)next_write) {
            loaded_store(libc, &entry[0], (void *)stream_read);
            loaded_store(libc, &entry[1], (void *)stream_write);
        }
    }
}

__attribute__((constructor)) static void hook_streams(void)
{
    if (next_read || !cr_attached())
        return;

    const struct link_map *libc = loaded_defining(_r_debug.r_map, "_IO_file_read", NULL);
    unsigned count = 0;
    const ElfW(Phdr) *segments = libc ? loaded_segments(libc, &count) : NULL;

    next_read = loaded_address(libc, "_IO_file_read", NULL);
    next_write = loaded_address(libc, "_IO_file_write", NULL);
    for (unsigned i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W)
            hook_tables(libc, &segments[i]);
    }
}

/* The constructors of the program's libraries run before ours. */
void adapter_meet(const struct link_map *object)
{
    (void)object;
    hook_streams();
}
