/*
 * A probe with one parameter, stamped with the CPU's counter. FxT's headers cannot be installed
 * beside LiTL's, so its calls are declared here.
 */
#include <stdlib.h>

#include "tests/bench/peers/peer.h"

void fut_set_filename(const char *name);
void enable_fut_flush(void);
int64_t fut_setup(uint64_t words, unsigned key_mask, unsigned thread);
unsigned long *fut_getstampedbuffer(unsigned long code, int size);
void fut_commitstampedbuffer(int size);
uint64_t fut_endup(const char *name);
uint64_t fut_getstamp(void);

/* A record is a time, a thread, a code and the parameter. The code ends in their number plus 1. */
enum { RECORD_BYTES = 32, CODE = 0x101 << 8 | 2 };

/* A program may replace the library's clock in this way. */
uint64_t fut_getstamp(void)
{
    return shm_read_counter();
}

static void open_trace(void)
{
    fut_set_filename("trace");
    enable_fut_flush();
    if (fut_setup(PEER_BUFFER_BYTES / sizeof(long), 0xffff, 1) < 0)
        exit(1);
}

static void close_trace(void)
{
    fut_endup("trace");
}

#define EVENT(i)                                                                                   \
    (*fut_getstampedbuffer(CODE, RECORD_BYTES) = (i), fut_commitstampedbuffer(RECORD_BYTES))
#include "tests/bench/loop.h"
