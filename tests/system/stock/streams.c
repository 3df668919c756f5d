/* Moves bytes in the ways whose results mislead. Each way has a descriptor of its own, from 30. */
#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

static char data[5000];

static void take_all_below(int fd)
{
    while (dup(0) < fd)
        continue;
    close(fd);
}

static void pipes_and_wide_streams(void)
{
    take_all_below(30);

    FILE *in = popen("head -c 5000 /dev/zero", "r");

    assert(fileno(in) == 30 && fread(data, 1, sizeof data, in) == sizeof data);

    FILE *wide = fdopen(dup2(open("wide", O_RDWR | O_CREAT, 0600), 31), "r+");

    assert(fwprintf(wide, L"%d", 1234567) == 7);
    rewind(wide);
    assert(fgetwc(wide) == L'1');

    FILE *out = popen("cat >/dev/null", "w");

    assert(fileno(out) == 33 && fwrite(data, 1, 300, out) == 300 && pclose(out) == 0);
}

static void datagrams(void)
{
    struct iovec part = {data, 10};
    struct mmsghdr batch[] = {{.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}},
                              {.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}}};
    int ends[2];

    assert(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);

    int out = dup2(ends[0], 40), in = dup2(ends[1], 41);

    assert(send(out, data, 100, 0) == 100 && send(out, data, 200, 0) == 200);
    assert(recv(in, data, 100, MSG_PEEK) == 100 && recv(in, data, 7, MSG_TRUNC) == 100);
    assert(recvmsg(in, &batch[0].msg_hdr, MSG_PEEK) == 10);
    assert(recvmsg(in, &batch[0].msg_hdr, MSG_TRUNC) == 200);
    assert(sendmmsg(out, batch, 2, 0) == 2 && recvmmsg(in, batch, 2, 0, NULL) == 2);
    assert(recvmsg(in, NULL, MSG_TRUNC) == -1);
}

static void splices(void)
{
    int first[2], second[2];
    eventfd_t value;

    assert(pipe(first) == 0 && pipe(second) == 0);
    assert(vmsplice(dup2(first[1], 50), &(struct iovec){data, 9}, 1, 0) == 9);
    assert(tee(first[0], dup2(second[1], 51), 100, 0) == 9);
    assert(eventfd_read(dup2(eventfd(1, 0), 52), &value) == 0);
}

static void cut_short(void)
{
    FILE *file = fdopen(dup2(open("short", O_WRONLY | O_CREAT, 0600), 60), "w");

    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){11, 11});
    fwrite(data, 1, 20, file);
    assert(fflush(file) == EOF);
}

int main(void)
{
    pipes_and_wide_streams();
    datagrams();
    splices();
    cut_short();
    _exit(0);
}
