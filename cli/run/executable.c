#include "cli/run/executable.h"

#include <elf.h>
#include <glib.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUR_CLASS (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32)

/* NULL unless it is an ELF file that can be read. */
static GMappedFile *open_elf(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, FALSE, NULL) : NULL;

    if (!file || g_mapped_file_get_length(file) < sizeof(ElfW(Ehdr)) ||
        memcmp(g_mapped_file_get_contents(file), ELFMAG, SELFMAG) != 0)
        return NULL;
    return g_steal_pointer(&file);
}

static const ElfW(Ehdr) * header_of(GMappedFile *file)
{
    return (const void *)g_mapped_file_get_contents(file);
}

/* Copies one entry of a table, if the file has it. */
static bool read_entry(GMappedFile *file, uint64_t table, uint64_t index, void *entry, size_t size)
{
    const size_t length = g_mapped_file_get_length(file);

    if (header_of(file)->e_ident[EI_CLASS] != OUR_CLASS || table > length ||
        index >= (length - table) / size)
        return false;
    memcpy(entry, g_mapped_file_get_contents(file) + table + index * size, size);
    return true;
}

/* To g_free(). */
static char *read_text(GMappedFile *file, uint64_t offset)
{
    const size_t length = g_mapped_file_get_length(file), start = MIN(offset, length);

    return g_strndup(g_mapped_file_get_contents(file) + start, MIN(length - start, PATH_MAX));
}

/* NULL if it has none; else to g_free(). */
static char *loader_of(GMappedFile *file)
{
    const ElfW(Ehdr) *header = header_of(file);
    ElfW(Phdr) segment;

    for (unsigned i = 0;
         i < header->e_phnum && read_entry(file, header->e_phoff, i, &segment, sizeof segment); i++)
        if (segment.p_type == PT_INTERP)
            return read_text(file, segment.p_offset);
    return NULL;
}

const char *executable_obstacle(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    g_autoptr(GMappedFile) file = open_elf(program);
    struct stat status;

    if (path && stat(path, &status) == 0 &&
        ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
         (status.st_mode & S_ISGID && status.st_gid != getgid())))
        return "is set-user-id or set-group-id";
    if (!file)
        return NULL;
    if (header_of(file)->e_ident[EI_CLASS] != OUR_CLASS)
        return "is built for another word size";
    g_autofree char *loader = loader_of(file);
    return loader ? NULL : "is linked statically";
}

static bool find_loader(const char *program, struct stat *status)
{
    g_autoptr(GMappedFile) file = open_elf(program);
    g_autofree char *loader = file ? loader_of(file) : NULL;

    return loader && stat(loader, status) == 0;
}

bool executable_has_other_loader(const char *program)
{
    struct stat its, ours;

    return find_loader(program, &its) && find_loader("/proc/self/exe", &ours) &&
           (its.st_dev != ours.st_dev || its.st_ino != ours.st_ino);
}
