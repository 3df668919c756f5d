/* GCC's entry points for tasks. */
#include <string.h>

#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/omp/gomp.h"

/* From GCC's gomp-constants.h: part of the ABI between the compiler and libgomp. */
#define TASK_FLAG_DEPEND (1u << 3)
#define TASKLOOP_FLAG_NOGROUP (1u << 11)
#define TASKLOOP_FLAG_REDUCTION (1u << 12)
#define TASK_FLAG_DETACH (1u << 13)
enum { DEPOBJ_IN = 1, DEPOBJ_MUTEXINOUTSET = 4, DEPOBJ_INOUTSET = 5 };

typedef void gomp_copy(void *to, void *from);

/*
 * libgomp is given this in place of the task's data, which follows it. It copies both and hands
 * them to run_task(). It also reads and writes the first words of what it takes for the data:
 * a detach event, or a taskloop's bounds and reductions.
 */
struct task {
    uint64_t first_words[3];
    uint32_t written_bytes; /* Of those, to pass on. */
    uint32_t data_offset;
    gomp_body *body;
    gomp_copy *copy;
    void *source; /* The program's own data, valid while the task is being created. */
    size_t source_size;
    const struct runtime *runtime;
    uint64_t region;
    cr_name name;
    cr_track id; /* 0 for the tasks of a taskloop, which libgomp makes out of sight. */
};

static void run_task(void *given)
{
    struct task *task = given;
    void *data = (char *)given + task->data_offset;
    /* No creation is recorded for those, as its time would be a guess. */
    cr_track id = task->id ? task->id : record_task_create(NULL);
    bool was_idle = corering_adapter_idle;
    struct gomp_scope outer =
        gomp_enter((struct gomp_scope){.runtime = task->runtime,
                                       .object = loaded_holding((void *)task->body),
                                       .region = task->region});

    memcpy(data, task->first_words, task->written_bytes);
    corering_adapter_idle = false;
    cr_track_step(task->name, id, CR_RUN);
    task->body(data);
    record_task_finish(task->name, id);
    corering_adapter_idle = was_idle;
    gomp_leave(outer);
}

static void copy_task(void *to, void *from)
{
    struct task *task = memcpy(to, from, sizeof *task);
    void *data = (char *)to + task->data_offset;

    /* A detach event: the copy function decides where it belongs. */
    if (task->id && task->written_bytes) {
        memcpy(task->source, task->first_words, task->written_bytes);
        task->written_bytes = 0;
    }
    task->copy(data, task->source);
}

/* The arguments that every way of creating tasks starts with, and their replacements. */
struct creation {
    void *data;
    gomp_copy *copy;
    long size;
    long alignment;
};

static struct task describe_task(const struct runtime *runtime, gomp_body *body, const void *call,
                                 struct creation *creation)
{
    long alignment = creation->alignment > 8 ? creation->alignment : 8;
    struct task task = {
        .data_offset = (sizeof task + alignment - 1) & -alignment,
        .body = body,
        .copy = creation->copy,
        .source = creation->data,
        .source_size = creation->size,
        .runtime = runtime,
        .region = gomp_scope()->region,
        .name = record_site(TASK, (void *)body, call),
    };

    creation->size += task.data_offset;
    creation->alignment = alignment;
    /* Never add one: libgomp would then run tasks that have been cancelled. */
    creation->copy = task.copy ? copy_task : NULL;
    return task;
}

/* Where a task and its data are put together. */
struct package {
    void *allocated;
    _Alignas(16) char small[256];
};

/* Returns what to give libgomp as the data, or NULL for want of memory. */
static void *pack_task(struct task *task, const struct creation *creation, struct package *package)
{
    size_t size = creation->size + creation->alignment;
    char *room = package->small;

    package->allocated = NULL;
    if (task->copy)
        return task;
    if (size > sizeof package->small && !(room = package->allocated = adapter_allocate(size)))
        return NULL;
    room += -(uintptr_t)room & (creation->alignment - 1);
    memcpy(room, task, sizeof *task);
    if (task->source)
        memcpy(room + task->data_offset, task->source, task->source_size);
    return room;
}

static enum depend_access access_of_depobj(uintptr_t kind)
{
    return kind == DEPOBJ_IN              ? DEPEND_IN
           : kind == DEPOBJ_MUTEXINOUTSET ? DEPEND_MUTEXINOUTSET
           : kind == DEPOBJ_INOUTSET      ? DEPEND_INOUTSET
                                          : DEPEND_OUT;
}

/* The list is {total, outs, addresses...} or {0, total, outs, mutexinoutsets, ins, addresses...}.
 * In the second form, what is left over are depend objects: {address, kind}. */
static void record_dependences(const struct task *task, const uintptr_t *list)
{
    bool is_short = list[0] != 0;
    size_t total = is_short ? list[0] : list[1];

    if (total == 0)
        return;

    size_t outs_end = is_short ? list[1] : list[2];
    size_t mutexes_end = is_short ? outs_end : outs_end + list[3];
    size_t ins_end = is_short ? total : mutexes_end + list[4];
    const uintptr_t *items = list + (is_short ? 2 : 5);

    for (size_t i = 0; i < total; i++) {
        const uintptr_t *item = (const uintptr_t *)items[i];
        enum depend_access access = i < outs_end      ? DEPEND_OUT
                                    : i < mutexes_end ? DEPEND_MUTEXINOUTSET
                                    : i < ins_end     ? DEPEND_IN
                                                      : access_of_depobj(item[1]);

        depend_add(&gomp_scope()->children, task->name, task->id,
                   i < ins_end ? item : (const void *)item[0], access);
    }
}

/* Older compilers pass fewer arguments. The flags say which are there. */
OMP_WRAPPER(void, GOMP_task,
            (gomp_body * body, void *data, gomp_copy *copy, long size, long alignment,
             bool may_defer, unsigned flags, uintptr_t *depend, int priority, void *detach))
{
    const struct runtime *runtime = runtime_for((void *)body);
    __typeof__(&wrap_GOMP_task) create = REAL(runtime, GOMP_task);

    if (gomp_passes_on(runtime, CALLER))
        return create(body, data, copy, size, alignment, may_defer, flags, depend, priority,
                      detach);

    struct creation creation = {data, copy, size, alignment};
    struct task task = describe_task(runtime, body, CALLER, &creation);
    struct package package;

    task.id = record_task_create(task.name);
    task.written_bytes = flags & TASK_FLAG_DETACH && data ? sizeof(void *) : 0;
    if (flags & TASK_FLAG_DEPEND && task.name)
        record_dependences(&task, depend);

    void *packed = pack_task(&task, &creation, &package);

    if (!packed)
        return create(body, data, copy, size, alignment, may_defer, flags, depend, priority,
                      detach);
    create(run_task, packed, creation.copy, creation.size, creation.alignment, may_defer, flags,
           depend, priority, detach);
    adapter_release(package.allocated);
}

/* The bounds are passed on untouched, so one type serves for the signed and unsigned forms. */
#define TASKLOOP_PARAMETERS                                                                        \
    gomp_body *body, void *data, gomp_copy *copy, long size, long alignment, unsigned flags,       \
        unsigned long count, int priority, uint64_t start, uint64_t end, uint64_t step
#define TASKLOOP_REST flags, count, priority, start, end, step

static void taskloop(const struct runtime *runtime, void (*create)(TASKLOOP_PARAMETERS),
                     const void *call, TASKLOOP_PARAMETERS)
{
    if (runtime->has_ompt) {
        gomp_taskloop_name = record_site(TASK, (void *)body, call);
        return create(body, data, copy, size, alignment, TASKLOOP_REST);
    }

    struct creation creation = {data, copy, size, alignment};
    struct task task = describe_task(runtime, body, call, &creation);
    struct package package;

    task.written_bytes = 2 * sizeof start;
    if (flags & TASKLOOP_FLAG_REDUCTION)
        task.first_words[2] = ((const uint64_t *)data)[2];

    void *packed = pack_task(&task, &creation, &package);
    cr_name wait = flags & TASKLOOP_FLAG_NOGROUP ? NULL : TASKGROUP_NAME;

    if (!packed)
        return create(body, data, copy, size, alignment, TASKLOOP_REST);
    cr_begin(wait);
    create(run_task, packed, creation.copy, creation.size, creation.alignment, TASKLOOP_REST);
    cr_end(wait);
    adapter_release(package.allocated);
}

#define TASKLOOP(symbol)                                                                           \
    OMP_WRAPPER(void, symbol, (TASKLOOP_PARAMETERS))                                               \
    {                                                                                              \
        const struct runtime *runtime = runtime_for((void *)body);                                 \
                                                                                                   \
        taskloop(runtime, REAL(runtime, symbol), CALLER, body, data, copy, size, alignment,        \
                 TASKLOOP_REST);                                                                   \
    }

THREAD_LOCAL cr_name gomp_taskloop_name;

/* Clang's call for the same. */
OMP_WRAPPER(void, __kmpc_taskloop,
            (void *place, int thread, void *task, int may_defer, void *start, void *end,
             int64_t step, int nogroup, int schedule, uint64_t grain, void *copy))
{
    gomp_taskloop_name = record_site(TASK, NULL, CALLER);
    REAL(runtime_for(CALLER), __kmpc_taskloop)
    (place, thread, task, may_defer, start, end, step, nogroup, schedule, grain, copy);
}

#define WAIT(symbol, name, parameters, arguments)                                                  \
    OMP_WRAPPER(void, symbol, parameters)                                                          \
    {                                                                                              \
        const struct runtime *runtime = runtime_for(CALLER);                                       \
        cr_name wait = runtime->has_ompt ? NULL : (name);                                          \
                                                                                                   \
        cr_begin(wait);                                                                            \
        REAL(runtime, symbol)(LIST arguments);                                                     \
        cr_end(wait);                                                                              \
    }

/* clang-format off */
TASKLOOP(GOMP_taskloop)
TASKLOOP(GOMP_taskloop_ull)
WAIT(GOMP_taskwait, TASKWAIT_NAME, (void), ())
WAIT(GOMP_taskwait_depend, TASKWAIT_NAME, (void *depend), (depend))
WAIT(GOMP_taskgroup_end, TASKGROUP_NAME, (void), ())
WAIT(GOMP_ordered_start, ORDERED_NAME, (void), ())
/* clang-format on */
