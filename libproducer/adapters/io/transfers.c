/* --trace io: a span for every read, write and sync, with its descriptor and bytes. */
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "libproducer/adapters/io/span.h"

/* The parameter `fd` is the one recorded. Variants of a call share its name. `bytes` is worked out
 * from `result`, and only if the call succeeded: then its pointers are good. */
#define IO(type, symbol, text, parameters, arguments, bytes)                                       \
    WRAPPER(type, symbol, parameters)                                                              \
    {                                                                                              \
        struct io_span span = io_begin(NAME_IF_ON(text, CR_IO), fd);                               \
        type result = NEXT(symbol)(LIST arguments);                                                \
                                                                                                   \
        io_end(span, result < 0 ? 0 : (bytes), result < 0);                                        \
        return result;                                                                             \
    }
#define TRANSFER(...) IO(ssize_t, __VA_ARGS__, result)
#define RECEIVE(...) IO(ssize_t, __VA_ARGS__, received(result, size, flags))

/* A peek leaves the data for the next call. With MSG_TRUNC the result is the datagram's length,
 * however little of it there was room for. */
static size_t received(size_t result, size_t room, int flags)
{
    return flags & MSG_PEEK ? 0 : MIN(result, room);
}

static size_t received_into(size_t result, const struct msghdr *message, int flags)
{
    size_t room = flags & MSG_TRUNC ? 0 : result;

    for (size_t i = 0; room < result && i < message->msg_iovlen; i++)
        room += message->msg_iov[i].iov_len;
    return received(result, room, flags);
}

static size_t batch_bytes(const struct mmsghdr *messages, int count, int receive_flags)
{
    size_t bytes = 0;

    for (int i = 0; i < count; i++)
        bytes += received_into(messages[i].msg_len, &messages[i].msg_hdr, receive_flags);
    return bytes;
}

#define PLAIN(symbol) TRANSFER(symbol, #symbol, (int fd, void *data, size_t size), (fd, data, size))
#define VECTOR(symbol)                                                                             \
    TRANSFER(symbol, #symbol, (int fd, const struct iovec *parts, int count), (fd, parts, count))
#define COPY(symbol)                                                                               \
    TRANSFER(symbol, #symbol,                                                                      \
             (int from, off64_t *from_at, int fd, off64_t *at, size_t size, unsigned flags),       \
             (from, from_at, fd, at, size, flags))
#define SYNC(symbol) IO(int, symbol, #symbol, (int fd), (fd), 0)

#define AT_OFFSET(way, suffix, offset_type)                                                        \
    TRANSFER(p##way##suffix, "p" #way, (int fd, void *data, size_t size, offset_type at),          \
             (fd, data, size, at))                                                                 \
    TRANSFER(p##way##v##suffix, "p" #way "v",                                                      \
             (int fd, const struct iovec *parts, int count, offset_type at),                       \
             (fd, parts, count, at))

#define WITH_FLAGS(symbol, text, offset_type)                                                      \
    TRANSFER(symbol, text,                                                                         \
             (int fd, const struct iovec *parts, int count, offset_type at, int flags),            \
             (fd, parts, count, at, flags))

/* clang-format off */
PLAIN(read)
PLAIN(write)
VECTOR(readv)
VECTOR(writev)
AT_OFFSET(read, , long)
AT_OFFSET(read, 64, off64_t)
AT_OFFSET(write, , long)
AT_OFFSET(write, 64, off64_t)
WITH_FLAGS(preadv2, "preadv", long)
WITH_FLAGS(preadv64v2, "preadv", off64_t)
WITH_FLAGS(pwritev2, "pwritev", long)
WITH_FLAGS(pwritev64v2, "pwritev", off64_t)

IO(int, eventfd_read, "read", (int fd, uint64_t *value), (fd, value), sizeof *value)
IO(int, eventfd_write, "write", (int fd, uint64_t value), (fd, value), sizeof value)

RECEIVE(recv, "recv", (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
RECEIVE(recvfrom, "recvfrom",
        (int fd, void *data, size_t size, int flags, void *peer, socklen_t *peer_size),
        (fd, data, size, flags, peer, peer_size))
IO(ssize_t, recvmsg, "recvmsg", (int fd, struct msghdr *message, int flags), (fd, message, flags),
   received_into(result, message, flags))
IO(int, recvmmsg, "recvmmsg",
   (int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout),
   (fd, messages, count, flags, timeout), batch_bytes(messages, result, flags))
TRANSFER(send, "send", (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
TRANSFER(sendmsg, "sendmsg", (int fd, struct msghdr *message, int flags), (fd, message, flags))
IO(int, sendmmsg, "sendmmsg", (int fd, struct mmsghdr *messages, unsigned count, int flags),
   (fd, messages, count, flags), batch_bytes(messages, result, 0))
TRANSFER(sendto, "sendto",
         (int fd, void *data, size_t size, int flags, void *peer, socklen_t peer_size),
         (fd, data, size, flags, peer, peer_size))

COPY(copy_file_range)
COPY(splice)
TRANSFER(tee, "tee", (int from, int fd, size_t size, unsigned flags), (from, fd, size, flags))
TRANSFER(vmsplice, "vmsplice", (int fd, const struct iovec *parts, size_t count, unsigned flags),
         (fd, parts, count, flags))
TRANSFER(sendfile, "sendfile", (int fd, int from, long *at, size_t size), (fd, from, at, size))
TRANSFER(sendfile64, "sendfile", (int fd, int from, off64_t *at, size_t size), (fd, from, at, size))

SYNC(fsync)
SYNC(fdatasync)
SYNC(syncfs)
IO(int, sync_file_range, "sync_file_range", (int fd, off64_t at, off64_t size, unsigned flags),
   (fd, at, size, flags), 0)

/* What -D_FORTIFY_SOURCE turns the calls into. */
TRANSFER(__read_chk, "read", (int fd, void *data, size_t size, size_t room), (fd, data, size, room))
TRANSFER(__pread_chk, "pread", (int fd, void *data, size_t size, long at, size_t room),
         (fd, data, size, at, room))
TRANSFER(__pread64_chk, "pread", (int fd, void *data, size_t size, off64_t at, size_t room),
         (fd, data, size, at, room))
RECEIVE(__recv_chk, "recv", (int fd, void *data, size_t size, size_t room, int flags),
        (fd, data, size, room, flags))
RECEIVE(__recvfrom_chk, "recvfrom",
        (int fd, void *data, size_t size, size_t room, int flags, void *peer, socklen_t *peer_size),
        (fd, data, size, room, flags, peer, peer_size))
/* clang-format on */

WRAPPER(int, msync, (void *address, size_t size, int flags))
{
    struct io_span span = io_begin(NAME_IF_ON("msync", CR_IO), -1);
    int result = NEXT(msync)(address, size, flags);

    io_end(span, 0, result < 0);
    return result;
}

WRAPPER(void, sync, (void))
{
    struct io_span span = io_begin(NAME_IF_ON("sync", CR_IO), -1);

    NEXT(sync)();
    io_end(span, 0, false);
}
