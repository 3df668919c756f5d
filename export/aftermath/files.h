/* OpenStream's binary traces, version 15, and the records that they are written from. A thread is
 * one of Aftermath's CPUs. */
#ifndef EXPORT_AFTERMATH_FILES_H
#define EXPORT_AFTERMATH_FILES_H

#include "export/exporter.h"

enum record_type { STATE, TRANSFER, TASK, POINT, COUNTER_NAME, FRAME_PLACE, CPU_PLACE, GLOBAL };
enum transfer_kind { STOLEN = 1, PUSHED, READ, WRITTEN };
enum task_kind { CREATED, STARTS, ENDS, DESTROYED };

/* What is running: the "address" of its function, and its instance. */
struct running {
    uint64_t function, frame;
};

struct record {
    enum record_type type;
    uint32_t kind;
    struct running running;
    uint64_t values[3];      /* By type: see write_record(). */
    const struct row *other; /* Of a transfer. If NULL, `worker` may say. */
    int64_t worker;
};

struct aftermath {
    struct export *export;
    GArray *counter_ids; /* By series. */
    uint32_t runtime_ids_taken, papi_ids, other_ids;
    GPtrArray *functions;    /* Names, by their index. */
    GHashTable *last_on_cpu; /* Rows, by host and CPU. */
    GHashTable *workers;     /* Rows, by process and worker number. */
};

/* The format knows functions only by address. */
static inline uint64_t aftermath_address(const struct cr_trace_name *name)
{
    return name->index + 1;
}

void aftermath_write(struct aftermath *aftermath);

#endif
