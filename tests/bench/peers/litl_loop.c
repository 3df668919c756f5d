/* A regular probe with one parameter. LiTL is given the CPU's counter, the cheapest clock. */
#include <litl_timer.h>
#include <litl_write.h>

#include "tests/bench/peers/peer.h"

static litl_write_trace_t *trace;

static litl_time_t now(void)
{
    return shm_read_counter();
}

static void open_trace(void)
{
    trace = litl_write_init_trace(PEER_BUFFER_BYTES);
    litl_set_timing_method(now);
    litl_write_set_filename(trace, "./trace"); /* It crashes on a name without a slash. */
    litl_write_buffer_flush_on(trace);
}

static void close_trace(void)
{
    litl_write_finalize_trace(trace);
}

#define EVENT(i) litl_write_probe_reg_1(trace, 0x101, i)
#include "tests/bench/loop.h"
