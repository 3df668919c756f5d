/* A metric event, stamped with the CPU's counter. */
#include <otf2/otf2.h>
#include <stdlib.h>

#include "tests/bench/peers/peer.h"

enum { CHUNK_BYTES = OTF2_CHUNK_SIZE_EVENTS_DEFAULT, CHUNKS = PEER_BUFFER_BYTES / CHUNK_BYTES };

static const OTF2_Type type = OTF2_TYPE_INT64;
static OTF2_Archive *archive;
static OTF2_EvtWriter *writer;

static OTF2_FlushType flush(void *context, OTF2_FileType file, OTF2_LocationRef location,
                            void *caller, bool last)
{
    (void)context, (void)file, (void)location, (void)caller, (void)last;
    return OTF2_FLUSH;
}

/* Left to itself it would fault in 128 MiB before its first write, which is slower. */
static char pool[CHUNKS][CHUNK_BYTES];
static unsigned granted;

static void *grant(void *context, OTF2_FileType file, OTF2_LocationRef location, void **own,
                   uint64_t size)
{
    (void)context, (void)file, (void)location, (void)own, (void)size;
    return granted < CHUNKS ? pool[granted++] : NULL;
}

static void take_back(void *context, OTF2_FileType file, OTF2_LocationRef location, void **own,
                      bool last)
{
    (void)context, (void)file, (void)location, (void)own, (void)last;
    granted = 0;
}

static void open_trace(void)
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = flush};
    static const OTF2_MemoryCallbacks memory = {grant, take_back};

    archive = OTF2_Archive_Open(".", "trace", OTF2_FILEMODE_WRITE, CHUNK_BYTES, CHUNK_BYTES,
                                OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    writer = OTF2_Archive_GetEvtWriter(archive, 0);
}

static void close_trace(void)
{
    uint64_t events;

    OTF2_EvtWriter_GetNumberOfEvents(writer, &events);
    OTF2_Archive_CloseEvtWriter(archive, writer);
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, 0));
    OTF2_Archive_CloseDefFiles(archive);

    OTF2_GlobalDefWriter *out = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteString(out, 0, "queue_length");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, 0, 0, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_GlobalDefWriter_WriteLocationGroup(out, 0, 0, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
                                            OTF2_UNDEFINED_LOCATION_GROUP);
    OTF2_GlobalDefWriter_WriteLocation(out, 0, 0, OTF2_LOCATION_TYPE_CPU_THREAD, events, 0);
    OTF2_GlobalDefWriter_WriteMetricMember(out, 0, 0, 0, OTF2_METRIC_TYPE_USER,
                                           OTF2_METRIC_ABSOLUTE_POINT, type, OTF2_BASE_DECIMAL, 0,
                                           0);
    OTF2_GlobalDefWriter_WriteMetricClass(out, 0, 1, &(OTF2_MetricMemberRef){0},
                                          OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
    OTF2_Archive_Close(archive);
}

#define EVENT(i)                                                                                   \
    OTF2_EvtWriter_Metric(writer, NULL, shm_read_counter(), 0, 1, &type,                           \
                          &(OTF2_MetricValue){.signed_int = (i)})
#include "tests/bench/loop.h"
