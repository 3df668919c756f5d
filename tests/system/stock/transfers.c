/* Each kind of transfer once, each with a size of its own. The file is descriptor 20. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char data[64];
    volatile size_t unknown = 1; /* So that a fortified build checks at run time. */
    struct iovec parts[] = {{data, 1}, {data, 2}};
    int ends[2], failed = argc != 2;
    int fd = dup2(open(argv[1], O_RDWR | O_CREAT, 0600), 20);

    errno = EDOM;
    failed |= write(fd, data, 40) != 40;
    failed |= pwrite(fd, data, 2, 0) != 2;
    failed |= writev(fd, parts, 2) != 3;
    failed |= fsync(fd) | fdatasync(fd);
    failed |= pread(fd, data, 4 * unknown, 0) != 4;
    failed |= preadv2(fd, parts, 2, 0, 0) != 3;
    lseek(fd, 38, SEEK_SET);
    failed |= read(fd, data, 64 * unknown) != 5;
    failed |= errno != EDOM;
    failed |= write(99, data, 1) != -1 || errno != EBADF;

    failed |= socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    failed |= send(dup2(ends[0], 21), data, 6, 0) != 6;
    failed |= recv(dup2(ends[1], 22), data, 64 * unknown, 0) != 6;

    FILE *stream = fdopen(fd, "r+");

    for (int i = 0; i < 7; i++)
        fprintf(stream, "%d", i);
    rewind(stream);
    failed |= !fgets(data, 10, stream);
    _exit(failed);
}
