/* The first Open Trace Format: a counter record, stamped with the CPU's counter. */
#include <open-trace-format/otf.h>

#include "tests/bench/peers/peer.h"

static OTF_FileManager *files;
static OTF_Writer *writer;

static void open_trace(void)
{
    files = OTF_FileManager_open(4);
    writer = OTF_Writer_open("trace", 1, files);
    OTF_Writer_setBufferSizes(writer, PEER_BUFFER_BYTES);
    OTF_Writer_writeDefProcess(writer, 0, 1, "loop", 0);
    OTF_Writer_writeDefCounter(writer, 0, 1, "queue_length", OTF_COUNTER_TYPE_ABS, 0, "");
}

static void close_trace(void)
{
    OTF_Writer_close(writer);
    OTF_FileManager_close(files);
}

#define EVENT(i) OTF_Writer_writeCounter(writer, shm_read_counter(), 1, 1, i)
#include "tests/bench/loop.h"
