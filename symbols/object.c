#include "symbols/object.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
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

static int open_if_same(struct object_file *file, const struct object_identity *identity,
                        const char *path)
{
    struct stat status;

    *file = (struct object_file){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (file->fd < 0)
        return -errno;
    if (fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode))
        file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    if (!file->elf || !is_same_build(identity, file->elf, &status)) {
        object_close(file);
        return -ESTALE;
    }
    file->modified_ns = modified_ns(&status);
    return 0;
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

static void follow_debug_link(struct object_file *file, const struct object_identity *identity)
{
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &checksum);
    const int folder_length = (int)(basename(identity->path) - identity->path);
    struct object_file debug;
    char path[2 * PATH_MAX];

    if (!link)
        return;
    snprintf(path, sizeof path, "%.*s%s", folder_length, identity->path, link);
    if (open_if_same(&debug, identity, path) != 0)
        return;
    object_close(file);
    *file = debug;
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

int object_open(struct object_file *file, const struct object_identity *identity, int pid)
{
    elf_version(EV_CURRENT);
    if (open_installed_debug_file(file, identity))
        return 0;
    int error = open_if_same(file, identity, identity->path);
    if (error && !(pid && open_through_process(file, identity, pid)))
        return error;
    follow_debug_link(file, identity);
    return 0;
}

void object_close(struct object_file *file)
{
    elf_end(file->elf);
    close(file->fd);
}

bool object_was_overwritten(const struct object_file *file)
{
    struct stat status;

    return fstat(file->fd, &status) != 0 || modified_ns(&status) != file->modified_ns;
}
