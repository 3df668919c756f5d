#include "libproducer/adapters/kokkos/executable.h"

#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    const char *bytes;
    size_t size;
};

/* NULL unless all of it lies in the file. */
static const void *part_of(struct file file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static uintptr_t value_in_table(struct file file, const ElfW(Shdr) * table,
                                const ElfW(Shdr) * strings, const char *symbol)
{
    const ElfW(Sym) *entries = part_of(file, table->sh_offset, table->sh_size);

    for (size_t i = 0; entries && i < table->sh_size / sizeof *entries; i++) {
        const char *name =
            part_of(file, strings->sh_offset + entries[i].st_name, strlen(symbol) + 1);

        if (ELF64_ST_TYPE(entries[i].st_info) == STT_FUNC && entries[i].st_shndx != SHN_UNDEF &&
            name && strcmp(name, symbol) == 0)
            return entries[i].st_value;
    }
    return 0;
}

static uintptr_t value_in_file(struct file file, const char *symbol)
{
    const ElfW(Ehdr) *header = part_of(file, 0, sizeof *header);
    const ElfW(Shdr) *sections =
        header ? part_of(file, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;

    for (unsigned i = 0; sections && i < header->e_shnum; i++) {
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            return value_in_table(file, &sections[i], &sections[sections[i].sh_link], symbol);
    }
    return 0;
}

void *executable_function(const char *symbol)
{
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return NULL;

    void *bytes = fstat(fd, &status) == 0
                      ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;

    close(fd);
    if (bytes == MAP_FAILED)
        return NULL;

    uintptr_t value = value_in_file((struct file){bytes, status.st_size}, symbol);

    munmap(bytes, status.st_size);
    return value ? (void *)(_r_debug.r_map->l_addr + value) : NULL;
}
