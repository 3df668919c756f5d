#include "symbols/object.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int64_t modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * 1000000000ll + status->st_mtim.tv_nsec;
}

static bool is_same_build(const struct object_identity *identity, Elf *elf,
                          const struct stat *status)
{
    const void *build_id;

    if (!identity->build_id_size)
        return status->st_ino == identity->inode && modified_ns(status) == identity->modified_ns;
    return dwelf_elf_gnu_build_id(elf, &build_id) == identity->build_id_size &&
           memcmp(build_id, identity->build_id, identity->build_id_size) == 0;
}

/* `file->elf` is NULL if it is no regular file. */
static int open_file(struct object_file *file, const char *path, struct stat *status)
{
    *file = (struct object_file){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (file->fd < 0)
        return -errno;
    elf_version(EV_CURRENT);
    if (fstat(file->fd, status) == 0 && S_ISREG(status->st_mode)) {
        file->modified_ns = modified_ns(status);
        file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    }
    return 0;
}

static int open_if_same(struct object_file *file, const struct object_identity *identity,
                        const char *path)
{
    struct stat status = {0};
    int error = open_file(file, path, &status);

    if (error || (file->elf && is_same_build(identity, file->elf, &status)))
        return error;
    object_close(file);
    return -ESTALE;
}

static bool open_if_checksum(struct object_file *file, GElf_Word checksum, const char *path)
{
    struct stat status;
    size_t size;

    if (open_file(file, path, &status) != 0)
        return false;
    const char *bytes = elf_rawfile(file->elf, &size);
    if (bytes && libdeflate_crc32(0, bytes, size) == checksum)
        return true;
    object_close(file);
    return false;
}

static bool open_installed_debug_file(struct object_file *file,
                                      const struct object_identity *identity)
{
    char id[2 * SYMBOLS_MAX_BUILD_ID_BYTES + 1], path[sizeof id + 64];

    if (identity->build_id_size < 2)
        return false;
    for (size_t i = 0; i < identity->build_id_size; i++)
        snprintf(id + 2 * i, 3, "%02x", identity->build_id[i]);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    return open_if_same(file, identity, path) == 0;
}

static bool open_linked_debug_file(struct object_file *debug,
                                   const struct object_identity *identity, Elf *loaded)
{
    static const struct {
        const char *above, *below;
    } places[] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(loaded, &checksum);
    const int folder_length = (int)(basename(identity->path) - identity->path);
    char path[2 * PATH_MAX];

    for (size_t i = 0; link && i < sizeof places / sizeof *places; i++) {
        snprintf(path, sizeof path, "%s%.*s%s%s", places[i].above, folder_length, identity->path,
                 places[i].below, link);
        if (strcmp(path, identity->path) != 0 &&
            (identity->build_id_size ? open_if_same(debug, identity, path) == 0
                                     : open_if_checksum(debug, checksum, path)))
            return true;
    }
    return false;
}

/* The process may see other files than we do, as in a container, or run one that is deleted. */
static bool open_through_process(struct object_file *file, const struct object_identity *identity,
                                 int pid)
{
    char in_root[PATH_MAX + 32], executable[32];

    snprintf(in_root, sizeof in_root, "/proc/%d/root%s", pid, identity->path);
    snprintf(executable, sizeof executable, "/proc/%d/exe", pid);
    return open_if_same(file, identity, in_root) == 0 ||
           open_if_same(file, identity, executable) == 0;
}

int object_open_loaded(struct object_file *file, const struct object_identity *identity, int pid)
{
    int error = open_if_same(file, identity, identity->path);

    return error && pid && open_through_process(file, identity, pid) ? 0 : error;
}

bool object_open_debug(struct object_file *debug, const struct object_identity *identity,
                       Elf *loaded)
{
    return open_installed_debug_file(debug, identity) ||
           open_linked_debug_file(debug, identity, loaded);
}

int object_open(struct object_file *file, const struct object_identity *identity, int pid)
{
    struct object_file debug;

    if (open_installed_debug_file(file, identity))
        return 0;
    int error = object_open_loaded(file, identity, pid);
    if (!error && open_linked_debug_file(&debug, identity, file->elf)) {
        object_close(file);
        *file = debug;
    }
    return error;
}

void object_close(struct object_file *file)
{
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct object_file){.fd = -1};
}

bool object_was_overwritten(const struct object_file *file)
{
    struct stat status;

    return fstat(file->fd, &status) != 0 || modified_ns(&status) != file->modified_ns;
}

bool object_next_section(Elf *elf, struct section *section)
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    while ((section->handle = elf_nextscn(elf, section->handle)))
        if (gelf_getshdr(section->handle, &section->header) &&
            (section->name = elf_strptr(elf, names, section->header.sh_name)))
            return true;
    return false;
}
