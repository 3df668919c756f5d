/* Paraver's .prv and .row, and the records that they are written from. A process is one of its
 * tasks, and a row one of that task's threads. */
#ifndef EXPORT_PARAVER_FILES_H
#define EXPORT_PARAVER_FILES_H

#include "export/common/communicators.h"
#include "export/exporter.h"
#include "export/paraver/labels.h"

enum record_kind { STATE = 1, EVENT, MESSAGE };

struct place {
    const struct row *row;
    int32_t cpu;
};

struct line {
    enum record_kind kind;
    uint32_t count;
    struct place place;
    struct place receiver;
    int64_t numbers[]; /* Those that follow the time or, in a message, the receiver. */
};

struct node {
    const struct cr_trace_stream *stream;
    uint32_t number, first_cpu, cpu_count;
};

struct paraver {
    struct export *export;
    struct pcf *pcf;
    struct communicators communicators;
    GArray *calls;         /* By name. */
    GArray *nodes;         /* By stream. */
    GHashTable *own_types; /* By struct cr_trace_field or struct cr_trace_kind. */
};

/* Also makes sure that the row's node has that CPU. */
struct place paraver_place(struct paraver *paraver, const struct row *row, int32_t cpu);

void paraver_write(struct paraver *paraver);

#endif
