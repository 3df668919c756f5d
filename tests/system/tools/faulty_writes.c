/* Preloaded into collectord: pwrite() is short, or fails with the errno in the file $FAULT. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    const char *path = getenv("FAULT");
    FILE *fault = path ? fopen(path, "re") : NULL;
    char text[16] = "";

    if (!fault)
        return syscall(SYS_pwrite64, fd, buf, n > 1000 ? 1000 : n, offset);
    errno = fgets(text, sizeof text, fault) ? (int)strtol(text, NULL, 10) : EIO;
    fclose(fault);
    return -1;
}
