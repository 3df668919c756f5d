#include "libproducer/adapters/cuda/records.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#include "libproducer/adapters/cuda/launches.h"

/* Each release has its own version of a record, but since CUDA 11.0 they have only grown at the
 * end. So these types of that release describe the start of all. */
typedef CUpti_ActivityKernel5 kernel_record;
typedef CUpti_ActivityMemcpy3 copy_record;
typedef CUpti_ActivityMemcpyPtoP2 peer_copy_record;
typedef CUpti_ActivityMemset2 memset_record;

enum { MAX_DEVICES = 64, NAME_BITS = 14, NAME_PROBES = 8 };
/* The demangler takes up to some 100 bytes of stack for each one, and a thread may have 2 MiB. */
enum { LONGEST_DEMANGLED = 8192 };
enum { KERNEL, COPY, MEMSET }; /* As in CR_FIELDS_GPU_WORK. */

struct launch launches[LAUNCHES_KEPT];

static uint64_t behind_ns[MAX_DEVICES];

struct work {
    uint64_t start, end;
    uint32_t device, stream, launch;
};

#define WORK_OF(record)                                                                            \
    ((struct work){(record)->start, (record)->end, (record)->deviceId, (record)->streamId,         \
                   (record)->correlationId})

void records_start_batch(void)
{
    memset(behind_ns, 0, sizeof behind_ns);
}

/* CUPTI interpolates a device's times, and may put work before its launch. The rest of the batch
 * moves with it, which keeps lengths and order. */
static void follow_launch(struct work *work)
{
    uint64_t *behind = &behind_ns[work->device % MAX_DEVICES];
    const cr_time launched = launches_time(work->launch);

    if (launched > work->start + *behind)
        *behind = launched - work->start;
    work->start += *behind;
    work->end += *behind;
}

static bool emit(struct adapter_kind *kind, cr_name name, int sort, struct work work,
                 const cr_arg *own, unsigned count)
{
    enum { COMMON = 7 };

    if (work.start == 0 || work.end < work.start)
        return false;
    follow_launch(&work);

    cr_arg args[3 + CR_MAX_FIELDS] = {
        {.u = ((uint64_t)work.device + 1) << 32 | work.stream},
        {.u = work.start},
        {.u = work.end},
        {.u = work.device},
        {.u = work.stream},
        {.i = sort},
        {.u = work.launch},
    };
    memcpy(args + COMMON, own, count * sizeof *own);
    adapter_emit(kind, name, args, COMMON + count);
    return true;
}

static cr_name demangled(const char *symbol)
{
    const int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
    char *text = strlen(symbol) <= LONGEST_DEMANGLED ? cplus_demangle_v3(symbol, options) : NULL;
    const cr_name name = cr_intern(text ? text : symbol);

    free(text);
    return name;
}

/* By the text, since the address of a name may be used again when its module is unloaded. */
static cr_name kernel_name(const char *symbol)
{
    static struct known {
        char *symbol;
        cr_name name;
    } known[(1 << NAME_BITS) + NAME_PROBES];
    uint64_t hash = 0;

    if (!symbol || !*symbol)
        return NAME("(unnamed kernel)", CR_UNCLASSIFIED);
    for (const char *at = symbol; *at; at++)
        hash = 31 * hash + (unsigned char)*at;

    struct known *entry = &known[adapter_hash(hash, NAME_BITS)];
    for (int probe = 0; probe < NAME_PROBES; probe++, entry++) {
        if (!entry->symbol)
            *entry = (struct known){strdup(symbol), demangled(symbol)};
        if (entry->symbol && strcmp(entry->symbol, symbol) == 0)
            return entry->name;
    }
    return demangled(symbol);
}

static bool take_kernel(const kernel_record *kernel)
{
    static struct adapter_kind kind = {CR_SHAPE_INTERVAL,
                                       CR_FIELDS_GPU_WORK
                                       " graph:uint grid_x:int grid_y:int grid_z:int "
                                       "block_x:int block_y:int block_z:int",
                                       NULL};
    const cr_arg own[] = {{.u = kernel->graphId}, {kernel->gridX},  {kernel->gridY},
                          {kernel->gridZ},        {kernel->blockX}, {kernel->blockY},
                          {kernel->blockZ}};

    return emit(&kind, kernel_name(kernel->name), KERNEL, WORK_OF(kernel), own, COUNT(own));
}

/* An array is memory of the device. */
static cr_name copy_name(unsigned direction)
{
    switch (direction) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return NAME("copy host to device", CR_UNCLASSIFIED);
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return NAME("copy device to host", CR_UNCLASSIFIED);
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
        return NAME("copy within device", CR_UNCLASSIFIED);
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return NAME("copy between devices", CR_UNCLASSIFIED);
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return NAME("copy within host", CR_UNCLASSIFIED);
    default:
        return NAME("copy", CR_UNCLASSIFIED);
    }
}

static bool take_copy(struct work work, unsigned direction, uint64_t bytes, bool is_pageable)
{
    static struct adapter_kind kind = {CR_SHAPE_INTERVAL,
                                       CR_FIELDS_GPU_WORK " bytes:uint pageable:uint", NULL};

    return emit(&kind, copy_name(direction), COPY, work,
                (cr_arg[]){{.u = bytes}, {.u = is_pageable}}, 2);
}

static bool take_memset(const memset_record *set)
{
    static struct adapter_kind kind = {CR_SHAPE_INTERVAL,
                                       CR_FIELDS_GPU_WORK " bytes:uint fill:uint", NULL};

    return emit(&kind, NAME("memset on device", CR_UNCLASSIFIED), MEMSET, WORK_OF(set),
                (cr_arg[]){{.u = set->bytes}, {.u = set->value}}, 2);
}

bool records_take(const CUpti_Activity *record)
{
    const copy_record *copy = (const void *)record;
    const peer_copy_record *peer = (const void *)record;

    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return take_kernel((const void *)record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return take_copy(WORK_OF(copy), copy->copyKind, copy->bytes,
                         copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                             copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return take_copy(WORK_OF(peer), peer->copyKind, peer->bytes, false);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return take_memset((const void *)record);
    default:
        return true;
    }
}
