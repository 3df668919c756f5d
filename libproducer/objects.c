#include "libproducer/objects.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/names.h"
#include "shm-layout/code.h"

enum { KNOWN_OBJECTS = 1024, ID_BITS = 16, SMALLEST_PAGE = 4096 };

/* Fingerprints of loaded objects, each with its id in the low bits. A library that takes the place
 * of an unloaded one has another fingerprint, so nothing has to be forgotten. */
static _Atomic uint64_t known[KNOWN_OBJECTS];

/* Too big for a small stack. */
struct scratch {
    struct shm_object entry;
    char lines[2 * PATH_MAX];
};

struct image {
    const ElfW(Phdr) * segments; /* NULL if they were not found. */
    size_t segment_count;
    uintptr_t bias;
};

/* ---- The loaded image ---- */

static struct image image_at(uintptr_t start)
{
    const ElfW(Ehdr) *header = (const void *)start;
    struct image image = {0};

    if (!header || *(const uint32_t *)start != *(const uint32_t *)(const void *)ELFMAG ||
        header->e_phoff + header->e_phnum * sizeof *image.segments > SMALLEST_PAGE)
        return image;
    image.segments = (const void *)(start + header->e_phoff);
    image.segment_count = header->e_phnum;
    for (size_t i = image.segment_count; i--;)
        if (image.segments[i].p_type == PT_LOAD)
            image.bias = start - (image.segments[i].p_vaddr - image.segments[i].p_offset);
    return image;
}

static bool is_readable(const struct image *image, const ElfW(Phdr) * part)
{
    for (const ElfW(Phdr) *load = image->segments; load < image->segments + image->segment_count;
         load++)
        if (load->p_type == PT_LOAD && load->p_flags & PF_R && load->p_vaddr <= part->p_vaddr &&
            part->p_vaddr + part->p_memsz <= load->p_vaddr + load->p_filesz)
            return true;
    return false;
}

/* Returns its size, or 0 if there is none. */
static size_t find_build_id(const struct image *image, const uint8_t **build_id)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *notes = &image->segments[i];
        const size_t pad = notes->p_align == 8 ? 7 : 3;

        if (notes->p_type != PT_NOTE || !is_readable(image, notes))
            continue;
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(image->bias + notes->p_vaddr + at);
            const size_t content = (sizeof *note + note->n_namesz + pad) & ~pad;

            at += (content + note->n_descsz + pad) & ~pad;
            *build_id = (const uint8_t *)note + content;
            if (at <= notes->p_memsz + pad && note->n_type == NT_GNU_BUILD_ID &&
                note->n_namesz == 4 && note->n_descsz <= SHM_MAX_BUILD_ID_BYTES &&
                *(const uint32_t *)(note + 1) == *(const uint32_t *)(const void *)ELF_NOTE_GNU)
                return note->n_descsz;
        }
    }
    return 0;
}

/* ---- What the loader knows ---- */

struct loaded {
    const char *path; /* As the program named it; NULL if the loader cannot tell. */
    struct image image;
};

/* Every other way to ask the loader takes its lock. Until an object has been relocated, as in its
 * ifunc resolvers, this one does not know it. */
static struct loaded ask_loader(const void *address)
{
    struct dl_find_object found;

    if (_dl_find_object && _dl_find_object((void *)address, &found) == 0) {
        const struct link_map *map = found.dlfo_link_map;
        const struct image program = {(const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM), 0};
        struct loaded loaded = {map->l_name,
                                *map->l_name ? image_at((uintptr_t)found.dlfo_map_start) : program};

        loaded.image.bias = map->l_addr;
        return loaded;
    }
    return (struct loaded){0};
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
    return hash ^ hash >> 32;
}

static int64_t modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * 1000000000ll + status->st_mtim.tv_nsec;
}

static uint64_t fingerprint_of(const struct loaded *loaded)
{
    const uint8_t *build_id;
    size_t size = find_build_id(&loaded->image, &build_id);
    uint64_t hash = mix(1, loaded->image.bias);
    struct stat status;

    for (const char *at = loaded->path; *at; at++)
        hash = mix(hash, (unsigned char)*at);
    for (size_t i = 0; i < size; i++)
        hash = mix(hash, build_id[i]);
    if (!size && *loaded->path && syscall(SYS_newfstatat, AT_FDCWD, loaded->path, &status, 0) == 0)
        hash = mix(mix(hash, status.st_ino), modified_ns(&status));
    return hash >> ID_BITS;
}

/* ---- What the kernel knows ---- */

struct mapping {
    uintptr_t start, end;
    uint64_t offset, inode;
    bool is_readable;
    const char *path;
};

static uint64_t take_number(const char **text, unsigned base)
{
    uint64_t number = 0;

    for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
        number = number * base + (**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text != '\0';
    return number;
}

/* "7f00-7f80 r-xp 00001000 fe:01 1234    /usr/lib/libm.so.6" */
static struct mapping parse_mapping(const char *line)
{
    struct mapping mapping = {.start = take_number(&line, 16)};

    mapping.end = take_number(&line, 16);
    mapping.is_readable = *line == 'r';
    while (*line && *line++ != ' ')
        continue;
    mapping.offset = take_number(&line, 16);
    take_number(&line, 16);
    take_number(&line, 16);
    mapping.inode = take_number(&line, 10);
    while (*line == ' ')
        line++;
    mapping.path = line;
    return mapping;
}

/* Finds the mapping of an address, and where its file begins in memory. The path is in `lines`. */
static bool find_mapping(int maps, uintptr_t address, struct scratch *scratch,
                         struct mapping *found, uintptr_t *file_start)
{
    char *const lines = scratch->lines;
    struct mapping first = {0};
    size_t held = 0, line = 0;

    for (long got; (got = syscall(SYS_read, maps, lines + held, sizeof scratch->lines - held)) > 0;
         held -= line, line = 0) {
        for (size_t at = held; at < held + got; at++) {
            if (lines[at] != '\n')
                continue;
            lines[at] = '\0';
            *found = parse_mapping(lines + line);
            line = at + 1;
            if (found->offset == 0 && found->inode && found->is_readable)
                first = *found;
            if (found->start <= address && address < found->end) {
                *file_start = first.inode == found->inode ? first.start : 0;
                return *found->path == '/';
            }
        }
        held += got;
        memmove(lines, lines + line, held - line);
    }
    return false;
}

static size_t copy_path(struct shm_object *entry, const char *path)
{
    static const char deleted[] = " (deleted)";
    size_t length = strnlen(path, sizeof entry->path - 1);

    if (length >= sizeof deleted && strcmp(path + length - (sizeof deleted - 1), deleted) == 0)
        length -= sizeof deleted - 1;
    memcpy(entry->path, path, length);
    return length;
}

/* The kernel's path is the one to trust: the loader's may be relative, or lead through a link. */
static struct object enter(const void *address, struct loaded loaded, struct scratch *scratch)
{
    struct shm_object *entry = &scratch->entry;
    struct mapping mapping;
    uintptr_t file_start;
    struct stat status;
    const uint8_t *build_id;
    int maps = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    bool is_mapped =
        maps >= 0 && find_mapping(maps, (uintptr_t)address, scratch, &mapping, &file_start);

    if (maps >= 0)
        shm_close(maps);
    if (is_mapped && !loaded.path)
        loaded.image = image_at(file_start);
    if (!loaded.path && !loaded.image.segments)
        return (struct object){0};
    const size_t length = copy_path(entry, is_mapped      ? mapping.path
                                           : *loaded.path ? loaded.path
                                                          : (const char *)getauxval(AT_EXECFN));
    entry->sort = SHM_CODE_OBJECT;
    entry->build_id_size = find_build_id(&loaded.image, &build_id);
    if (entry->build_id_size) {
        memcpy(entry->build_id, build_id, entry->build_id_size);
    } else if (is_mapped) {
        /* If the file has been replaced, this matches none, which is the truth. */
        entry->inode = mapping.inode;
        if (syscall(SYS_newfstatat, AT_FDCWD, entry->path, &status, 0) == 0 &&
            status.st_ino == mapping.inode)
            entry->modified_ns = modified_ns(&status);
    }
    const uint16_t number = names_keep(entry, offsetof(struct shm_object, path) + length);
    return (struct object){number == SHM_OVERFLOW_NAME ? 0 : number, loaded.image.bias};
}

struct object object_of(const void *address)
{
    const struct loaded loaded = ask_loader(address);
    const uint64_t fingerprint = loaded.path ? fingerprint_of(&loaded) : 0;
    _Atomic uint64_t *memory = &known[fingerprint % KNOWN_OBJECTS];
    const uint64_t remembered = atomic_load_explicit(memory, memory_order_relaxed);

    if (fingerprint && remembered >> ID_BITS == fingerprint)
        return (struct object){(uint16_t)remembered, loaded.image.bias};

    struct scratch *scratch =
        mmap(NULL, sizeof *scratch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (scratch == MAP_FAILED)
        return (struct object){0};
    const struct object object = enter(address, loaded, scratch);
    munmap(scratch, sizeof *scratch);
    if (fingerprint && object.id)
        atomic_store_explicit(memory, fingerprint << ID_BITS | object.id, memory_order_relaxed);
    return object;
}
