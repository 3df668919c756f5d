#include "shm-layout/address.h"

#include <sys/stat.h>
#include <unistd.h>

#include "shm-layout/segment.h"
#include "shm-layout/text.h"

#define PROC "/proc/"
#define REMOVED " (deleted)"

static bool read_link(const char *path, char *target, size_t size)
{
    ssize_t length = readlink(path, target, size - 1);

    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool shm_address_of(int fd, char address[SHM_ADDRESS_SIZE])
{
    char pid[16];

    /* Not getpid(): /proc may be that of an outer namespace. */
    if (!read_link(PROC "self", pid, sizeof pid))
        return false;
    *shm_put_decimal(stpcpy(stpcpy(stpcpy(address, PROC), pid), "/fd/"), fd) = '\0';
    return true;
}

bool shm_address_is_of(const char *address, const char *path)
{
    char target[2 * SHM_PATH_SIZE], expected[SHM_PATH_SIZE + sizeof REMOVED];

    if (!address || !read_link(address, target, sizeof target))
        return false;
    /* The folder may go by another name in the holder's mount namespace. */
    stpcpy(stpcpy(expected, strrchr(path, '/')), REMOVED);
    return strcmp(strrchr(target, '/') ?: "", expected) == 0;
}

bool shm_address_read_link(const char *path, char address[SHM_ADDRESS_SIZE])
{
    struct stat link;

    return lstat(path, &link) == 0 && link.st_uid == geteuid() &&
           read_link(path, address, SHM_ADDRESS_SIZE) && strncmp(address, PROC, strlen(PROC)) == 0;
}

bool shm_path_leads_to(const char *path, int fd)
{
    struct stat named, opened;

    return stat(path, &named) == 0 && fstat(fd, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

void shm_address_link(const char *path, int fd)
{
    char address[SHM_ADDRESS_SIZE];

    if (shm_address_read_link(path, address) && !shm_address_is_of(address, path))
        unlink(path);
    /* This fails wherever the name is taken, and then there is nothing to do. */
    if (shm_address_of(fd, address) && shm_address_is_of(address, path) &&
        symlink(address, path) != 0)
        return;
}

void shm_address_unlink(const char *path, int fd)
{
    char linked[SHM_ADDRESS_SIZE], own[SHM_ADDRESS_SIZE];

    if (shm_address_read_link(path, linked) && shm_address_of(fd, own) && strcmp(linked, own) == 0)
        unlink(path);
}
