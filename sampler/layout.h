/* The records that the kernel writes for the events that events.c opens. */
#ifndef SAMPLER_LAYOUT_H
#define SAMPLER_LAYOUT_H

#include <linux/perf_event.h>
#include <stdint.h>

#include "symbols/machine.h"

#define LAYOUT_SAMPLE_TYPE                                                                         \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

#if defined(__x86_64__)
#define LAYOUT_REGISTERS 0xff01ffull /* All but the flags and segments. */
#define LAYOUT_STACK_POINTER 7       /* Its place among them. */
#else
#define LAYOUT_REGISTERS 0x1ffffffffull
#define LAYOUT_STACK_POINTER 31
#endif

enum { LAYOUT_MAX_STACK_SIZE = 63 * 1024 }; /* A record's size has 16 bits. */

/* It follows the header of a sample, and ends every other record. */
struct record_origin {
    int32_t pid, tid;
    uint64_t time;
    uint64_t event_id; /* Of the event that we opened. */
    uint64_t timer_id; /* Of that event itself, or of the copy that a thread has inherited. */
};

/* After the stack comes the number of its bytes that the kernel could copy. */
struct record_sample {
    struct perf_event_header header;
    struct record_origin origin;
    uint64_t abi; /* If it is 0, the registers and the stack are missing. */
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_size;
    uint8_t stack[];
};

struct record_task {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
};

struct record_name {
    struct perf_event_header header;
    int32_t pid, tid;
    char name[];
};

struct record_mapping {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t start, size, file_position;
    union {
        struct {
            uint64_t device, inode, generation;
        };
        struct {
            uint8_t build_id_size, reserved[3], build_id[20];
        };
    };
    uint32_t protection, flags;
    char path[];
};

struct record_lost {
    struct perf_event_header header;
    uint64_t event_id, count;
};

#endif
