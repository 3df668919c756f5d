#include "libtrace/write/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum { CHORES = 2, LONGEST_RANGE = 1 << 30 }; /* io_uring takes lengths of 32 bits. */

static bool ring_can_write(struct io_uring *ring)
{
    struct io_uring_probe *probe = io_uring_get_probe_ring(ring);
    bool supported = probe && io_uring_opcode_supported(probe, IORING_OP_WRITE);
    struct io_uring_cqe *done;

    io_uring_free_probe(probe);
    /* A seccomp filter may allow the set-up and still forbid the call that submits. */
    io_uring_prep_nop(io_uring_get_sqe(ring));
    if (!supported || io_uring_submit(ring) != 1 || io_uring_wait_cqe(ring, &done) != 0)
        return false;
    io_uring_cqe_seen(ring, done);
    return true;
}

void queue_init(struct queue *queue, bool try_io_uring)
{
    queue->in_flight = queue->chores = 0;
    queue->has_ring =
        try_io_uring && io_uring_queue_init(QUEUE_DEPTH + CHORES, &queue->ring, 0) == 0;
    if (queue->has_ring && !ring_can_write(&queue->ring))
        queue_free(queue);
}

void queue_free(struct queue *queue)
{
    if (queue->has_ring)
        io_uring_queue_exit(&queue->ring);
    queue->has_ring = false;
}

/* `result` is a count of bytes or a negative errno. Returns whether to go on. */
static bool account(struct write *write, int64_t result)
{
    if (result > 0)
        write->done += result;
    else if (result != -EINTR)
        write->error = result ? (int)-result : EIO;
    return !write->error && write->done < write->data.size;
}

void queue_start(struct queue *queue, struct write *write)
{
    write->error = 0;
    if (queue->has_ring) {
        struct io_uring_sqe *request = io_uring_get_sqe(&queue->ring);

        io_uring_prep_write(request, write->fd, write->data.data + write->done,
                            write->data.size - write->done, write->offset + write->done);
        io_uring_sqe_set_data(request, write);
        write->in_flight = true;
        queue->in_flight++;
        /* If this fails the request stays queued, and queue_reap() submits it. */
        io_uring_submit(&queue->ring);
        return;
    }
    for (bool more = true; more;) {
        ssize_t result = pwrite(write->fd, write->data.data + write->done,
                                write->data.size - write->done, write->offset + write->done);

        more = account(write, result < 0 ? -errno : result);
    }
}

static struct io_uring_sqe *add_chore(struct queue *queue)
{
    queue->in_flight++;
    queue->chores++;
    return io_uring_get_sqe(&queue->ring);
}

void queue_write_back(struct queue *queue, int fd, uint64_t start, uint64_t end)
{
    /* Pages that are still being written are passed over, and go next time. A length of 0 would
     * mean the whole file. */
    const uint32_t dropped = MAX(MIN(start, LONGEST_RANGE), 1);
    const uint64_t dropped_from = start - MIN(start, dropped);

    if (!queue->has_ring) {
        posix_fadvise(fd, (off_t)dropped_from, dropped, POSIX_FADV_DONTNEED);
        sync_file_range(fd, (off_t)start, (off_t)(end - start), SYNC_FILE_RANGE_WRITE);
        return;
    }
    while (queue->chores)
        queue_reap(queue, true);
    struct io_uring_sqe *request = add_chore(queue);
    io_uring_prep_fadvise(request, fd, dropped_from, dropped, POSIX_FADV_DONTNEED);
    io_uring_sqe_set_data(request, NULL);
    io_uring_sqe_set_flags(request, IOSQE_IO_HARDLINK);
    request = add_chore(queue);
    io_uring_prep_sync_file_range(request, fd, MIN(end - start, LONGEST_RANGE), start,
                                  SYNC_FILE_RANGE_WRITE);
    io_uring_sqe_set_data(request, NULL);
    io_uring_submit(&queue->ring);
}

void queue_reap(struct queue *queue, bool wait)
{
    struct io_uring_cqe *done;

    if (!queue->in_flight)
        return;
    if (wait && io_uring_peek_cqe(&queue->ring, &done) != 0 &&
        io_uring_submit_and_wait(&queue->ring, 1) < 0)
        usleep(1000);
    while (io_uring_peek_cqe(&queue->ring, &done) == 0) {
        struct write *write = io_uring_cqe_get_data(done);
        int result = done->res;

        io_uring_cqe_seen(&queue->ring, done);
        queue->in_flight--;
        if (!write) {
            queue->chores--;
            continue;
        }
        write->in_flight = false;
        if (account(write, result))
            queue_start(queue, write);
    }
}

void queue_wait(struct queue *queue)
{
    while (queue->in_flight)
        queue_reap(queue, true);
}
