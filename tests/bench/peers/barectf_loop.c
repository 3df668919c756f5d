/*
 * The tracer that barectf generates from barectf.yaml, for one thread and the CPU's counter. A full
 * packet is written to the file, as in its own Linux platform.
 */
#include <barectf.h>
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "tests/bench/peers/peer.h"

static struct barectf_bench_ctx context;
static uint8_t packet[256 << 10]; /* It is faster with one that stays in the cache. */
static int fd;

static uint64_t now(void *unused)
{
    (void)unused;
    return shm_read_counter();
}

static int is_full(void *unused)
{
    (void)unused;
    return 0;
}

static void open_packet(void *unused)
{
    (void)unused;
    barectf_bench_open_packet(&context);
}

static void close_packet(void *unused)
{
    (void)unused;
    barectf_bench_close_packet(&context);
    if (write(fd, packet, sizeof packet) != sizeof packet)
        err(1, "trace");
}

static void open_trace(void)
{
    fd = creat("trace", 0666);
    barectf_init(&context, packet, sizeof packet,
                 (struct barectf_platform_callbacks){now, is_full, open_packet, close_packet},
                 NULL);
    open_packet(NULL);
}

static void close_trace(void)
{
    if (barectf_packet_is_open(&context))
        close_packet(NULL);
}

#define EVENT(i) barectf_trace_queue_length(&context, i)
#include "tests/bench/loop.h"
