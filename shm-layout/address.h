/*
 * Reaching a segment that has been removed, as logind does at a user's last logout. A file cannot
 * be given a name again, but a process that holds it open has an address for it under /proc. A
 * symbolic link to that address takes the segment's place. All of it is safe in a signal handler.
 */
#ifndef SHM_LAYOUT_ADDRESS_H
#define SHM_LAYOUT_ADDRESS_H

#include <stdbool.h>

#define SHM_ADDRESS_SIZE 64
/* `corering run` passes its own address on, for programs that start before the link is there. */
#define SHM_ADDRESS_VARIABLE "CORERING_SEGMENT"

/* "/proc/PID/fd/FD". False without /proc. */
bool shm_address_of(int fd, char address[SHM_ADDRESS_SIZE]);

/* Whether it is the address of a removed file that had this path. The process may be long gone,
 * and another have its pid. */
bool shm_address_is_of(const char *address, const char *path);

/* Whether the path is such a link, and this user's. */
bool shm_address_read_link(const char *path, char address[SHM_ADDRESS_SIZE]);

/* Whether the path leads to that open file, by itself or as a link. */
bool shm_path_leads_to(const char *path, int fd);

/* Makes the link, unless the path leads to a segment. */
void shm_address_link(const char *path, int fd);

/* Removes the link if it would lead nowhere once `fd` is closed. */
void shm_address_unlink(const char *path, int fd);

#endif
