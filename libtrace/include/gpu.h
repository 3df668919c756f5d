/* A GPU's work and the host's calls for it, as told by their fields (CR_FIELDS_GPU_* in
 * corering.h). A device's number counts within its process. */
#ifndef LIBTRACE_INCLUDE_GPU_H
#define LIBTRACE_INCLUDE_GPU_H

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "libtrace/include/event.h"

enum { GPU_DEVICE = 3, GPU_STREAM, GPU_SORT, GPU_WORK_LAUNCH };   /* Arguments of work. */
enum { GPU_CALL_LAUNCH, GPU_AWAITED_DEVICE, GPU_AWAITED_STREAM }; /* Of a call. */
enum gpu_sort { GPU_KERNEL, GPU_COPY, GPU_MEMSET };

static inline bool gpu_has_field(const struct trace_kind *kind, unsigned index, const char *name)
{
    return index < kind->field_count && kind->fields[index].name[0] == name[0] &&
           (kind->fields[index].type == TRACE_UINT || kind->fields[index].type == TRACE_INT) &&
           strcmp(kind->fields[index].name, name) == 0;
}

static inline bool gpu_is_work(const struct trace_event *event)
{
    const struct trace_kind *kind = event->kind;

    return event->type == TRACE_INTERVAL && gpu_has_field(kind, GPU_WORK_LAUNCH, "gpu_launch") &&
           gpu_has_field(kind, GPU_DEVICE, "device") && gpu_has_field(kind, GPU_STREAM, "stream") &&
           gpu_has_field(kind, GPU_SORT, "work");
}

/* The kind of a span's begin. */
static inline bool gpu_is_wait(const struct trace_kind *kind)
{
    return kind && gpu_has_field(kind, GPU_CALL_LAUNCH, "gpu_launch") &&
           gpu_has_field(kind, GPU_AWAITED_DEVICE, "device") &&
           gpu_has_field(kind, GPU_AWAITED_STREAM, "stream");
}

/* The number that the begin of a call shares with the work that it launched. 0 for other events. */
static inline uint64_t gpu_launch_of(const struct trace_event *event)
{
    if (event->type != TRACE_BEGIN)
        return gpu_is_work(event) ? event->args[GPU_WORK_LAUNCH].u : 0;
    return event->arg_count > 0 && gpu_has_field(event->kind, GPU_CALL_LAUNCH, "gpu_launch")
               ? event->args[GPU_CALL_LAUNCH].u
               : 0;
}

/* It is the tracer's own, and no part of the program. */
static inline bool gpu_is_recorder(const struct trace_thread *thread)
{
    return strcmp(thread->name, "corering-gpu") == 0;
}

/* The name of the row that some work belongs on. Empty for other events. */
struct gpu_title {
    char text[56];
};

static inline struct gpu_title gpu_title_of(const struct trace_event *event)
{
    struct gpu_title title = {""};

    if (gpu_is_work(event))
        snprintf(title.text, sizeof title.text, "GPU %" PRIu64 " stream %" PRIu64,
                 event->args[GPU_DEVICE].u, event->args[GPU_STREAM].u);
    return title;
}

#endif
