/* Calls in which a thread waits for descriptors, as a server does for its requests. A call that
 * cannot wait is not recorded. */
#undef _FORTIFY_SOURCE
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "libproducer/adapters/pthread/span.h"

#define POLL(symbol, text, parameters, arguments, may_wait)                                        \
    WRAPPER(int, symbol, parameters)                                                               \
    {                                                                                              \
        if (!(may_wait) || corering_adapter_idle)                                                  \
            return NEXT(symbol)(LIST arguments);                                                   \
                                                                                                   \
        cr_name name = NAME_IF_ON(text, CR_WAITING);                                               \
                                                                                                   \
        return SPAN(name, begin_poll(name, (int64_t)count), NEXT(symbol)(LIST arguments),          \
                    error_of_poll(result));                                                        \
    }

static void begin_poll(cr_name name, int64_t count)
{
    EMIT(BEGIN, name, "descriptors:int", {.i = count});
}

static int error_of_poll(int result)
{
    return result < 0 ? errno : result == 0 ? ETIMEDOUT : 0;
}

static bool allows_wait(const struct timespec *time)
{
    return !time || time->tv_sec || time->tv_nsec;
}

/* clang-format off */
POLL(poll, "poll", (struct pollfd *fds, nfds_t count, int ms), (fds, count, ms), ms != 0)
POLL(ppoll, "poll",
     (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask),
     (fds, count, time, mask), allows_wait(time))
POLL(select, "select", (int count, fd_set *in, fd_set *out, fd_set *urgent, struct timeval *time),
     (count, in, out, urgent, time), !time || time->tv_sec || time->tv_usec)
POLL(pselect, "select",
     (int count, fd_set *in, fd_set *out, fd_set *urgent, const struct timespec *time,
      const sigset_t *mask),
     (count, in, out, urgent, time, mask), allows_wait(time))
POLL(epoll_wait, "epoll_wait", (int fd, struct epoll_event *events, int count, int ms),
     (fd, events, count, ms), ms != 0)
POLL(epoll_pwait, "epoll_wait",
     (int fd, struct epoll_event *events, int count, int ms, const sigset_t *mask),
     (fd, events, count, ms, mask), ms != 0)

/* What -D_FORTIFY_SOURCE turns the calls into. */
POLL(__poll_chk, "poll", (struct pollfd *fds, nfds_t count, int ms, size_t room),
     (fds, count, ms, room), ms != 0)
POLL(__ppoll_chk, "poll",
     (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask,
      size_t room),
     (fds, count, time, mask, room), allows_wait(time))
/* clang-format on */
