/* The OMPT tool, for LLVM's and Intel's runtimes. */
#include <omp-tools.h>
#include <stdlib.h>

#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/common/needed.h"
#include "libproducer/adapters/omp/closing.h"
#include "libproducer/adapters/omp/gomp.h"

/* The names that OpenMP 5.1 deprecates are the ones that LLVM 14 reports. */
#define SYNC_BARRIER 1
#define SYNC_BARRIER_IMPLICIT 2

/* From LLVM 19 on, a loop comes with its schedule. Older headers lack these. */
#define WORK_LOOP_STATIC 10
#define WORK_LOOP_OTHER 13

struct region {
    uint64_t id;
    cr_name name;
    const void *call;
};

/* A share of a region, or an explicit task. It may outlive its region's description. */
struct task {
    struct region region;
    cr_name name;
    cr_name workshare;
    cr_name wait;
    cr_name taskloop; /* The one that it is part of, or met last. */
    cr_track id;      /* 0 for a share. */
    bool is_worker;
    bool has_workers;
    bool is_running;
    bool has_run;
    struct task *parent; /* Valid while this one is being created. */
    struct depend_history *children;
};

static struct task *task_of(const ompt_data_t *data)
{
    return data ? data->ptr : NULL;
}

static void set_task(ompt_data_t *data, struct task task)
{
    struct task *stored = adapter_allocate(sizeof task);

    if (stored)
        *stored = task;
    data->ptr = stored;
}

static void free_task(ompt_data_t *data)
{
    depend_free(task_of(data)->children);
    adapter_release(data->ptr);
    data->ptr = NULL;
}

static const void *in_program(const void *call)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char _etext[] __attribute__((visibility("hidden")));
    const bool is_in_wrapper =
        (uintptr_t)call >= (uintptr_t)__ehdr_start && (uintptr_t)call < (uintptr_t)_etext;

    return is_in_wrapper && gomp_passed_call ? gomp_passed_call : call;
}

/* ---- Regions ---- */

static void on_parallel_begin(ompt_data_t *encountering, const ompt_frame_t *frame,
                              ompt_data_t *parallel, unsigned requested, int flags,
                              const void *call)
{
    /* The league of a teams construct has no shares of its own. */
    struct region *region = flags & ompt_parallel_league ? NULL : adapter_allocate(sizeof *region);

    (void)encountering, (void)frame, (void)requested;
    if (region)
        *region = (struct region){record_new_region(),
                                  record_site(PARALLEL, NULL, in_program(call)), call};
    parallel->ptr = region;
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *encountering, int flags,
                            const void *call)
{
    (void)encountering, (void)flags, (void)call;
    adapter_release(parallel->ptr);
    parallel->ptr = NULL;
}

static void end_workshare(struct task *task)
{
    cr_end(task->workshare);
    task->workshare = NULL;
}

static void end_share(struct task *task)
{
    end_workshare(task);
    if (task->is_running)
        record_share_end(task->region.name, task->is_worker);
    task->is_running = false;
}

static void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                             ompt_data_t *data, unsigned members, unsigned index, int flags)
{
    if (endpoint == ompt_scope_begin) {
        const struct region *region = parallel && flags & ompt_task_implicit ? parallel->ptr : NULL;

        if (index != 0 && region)
            closing_catch_up();
        set_task(data, (struct task){.region = region ? *region : (struct region){0},
                                     .is_worker = index != 0,
                                     .has_workers = region && index == 0 && members > 1,
                                     .is_running = region});
        if (region && task_of(data))
            record_share_begin(region->name, region->id, members);
    } else if (task_of(data)) {
        end_share(task_of(data));
        free_task(data);
    }
}

static void on_work(ompt_work_t type, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *data, uint64_t count, const void *call)
{
    struct task *task = task_of(data);
    bool is_loop = type == ompt_work_loop || (type >= WORK_LOOP_STATIC && type <= WORK_LOOP_OTHER);

    (void)parallel, (void)count;
    if (task && type == ompt_work_taskloop && endpoint == ompt_scope_begin)
        task->taskloop = gomp_taskloop_name;
    if (!task || (!is_loop && type != ompt_work_sections))
        return;
    end_workshare(task);
    if (endpoint == ompt_scope_begin) {
        task->workshare = record_site(is_loop ? LOOP : SECTIONS, NULL, in_program(call));
        cr_begin(task->workshare);
    }
}

static bool closes_region(int kind, const struct task *task, const void *call)
{
    return kind == ompt_sync_region_barrier_implicit_parallel ||
           (kind == SYNC_BARRIER_IMPLICIT && (!call || call == task->region.call));
}

static void begin_barrier(int kind, struct task *task, const void *call)
{
    bool is_explicit = kind == ompt_sync_region_barrier_explicit || kind == SYNC_BARRIER;

    end_workshare(task);
    /* A worker hears no more until the next region begins, however much later that is. */
    if (task->is_worker && closes_region(kind, task, call)) {
        closing_hold(task->region.name, task->region.id);
        task->is_running = false;
        return;
    }
    task->wait =
        record_barrier_begin(is_explicit ? BARRIER_NAME : IMPLICIT_BARRIER_NAME, task->region.id);
}

static void on_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *data, const void *call)
{
    struct task *task = task_of(data);

    (void)parallel;
    if (!task || kind == ompt_sync_region_reduction)
        return;
    if (endpoint != ompt_scope_begin) {
        if (task->has_workers && closes_region(kind, task, call))
            closing_release(task->region.id);
        cr_end(task->wait);
        task->wait = NULL;
    } else if (kind == ompt_sync_region_taskwait || kind == ompt_sync_region_taskgroup) {
        task->wait = kind == ompt_sync_region_taskwait ? TASKWAIT_NAME : TASKGROUP_NAME;
        cr_begin(task->wait);
    } else if (task->is_running) {
        begin_barrier(kind, task, call);
    }
}

/* ---- Tasks ---- */

static const struct link_map *runtime_object;

static void on_task_create(ompt_data_t *encountering, const ompt_frame_t *frame, ompt_data_t *data,
                           int flags, int has_dependences, const void *call)
{
    (void)frame, (void)has_dependences;
    data->ptr = NULL;
    if (!(flags & ompt_task_explicit))
        return;

    cr_name taskloop =
        gomp_taskloop_name && loaded_holding(call) == runtime_object ? gomp_taskloop_name : NULL;
    cr_name name = taskloop ? taskloop : record_site(TASK, NULL, in_program(call));

    set_task(data, (struct task){.name = name,
                                 .taskloop = taskloop,
                                 .id = record_task_create(name),
                                 .parent = task_of(encountering)});
}

static enum depend_access access_of(ompt_dependence_type_t type)
{
    return type == ompt_dependence_type_in              ? DEPEND_IN
           : type == ompt_dependence_type_mutexinoutset ? DEPEND_MUTEXINOUTSET
           : type == ompt_dependence_type_inoutset      ? DEPEND_INOUTSET
                                                        : DEPEND_OUT;
}

/* Unlike task_dependence, this also comes when the earlier task has finished. */
static void on_dependences(ompt_data_t *data, const ompt_dependence_t *dependences, int count)
{
    struct task *task = task_of(data);

    if (!task || !task->parent || task->has_run)
        return;
    for (int i = 0; i < count; i++)
        depend_add(&task->parent->children, task->name, task->id, dependences[i].variable.ptr,
                   access_of(dependences[i].dependence_type));
}

/*
 * A thread runs a task on top of the one that it was running, which stays on its stack. Only an
 * untied task steps aside, and that shows as a switch back to the task below it.
 */
static void on_task_schedule(ompt_data_t *prior_data, ompt_task_status_t status,
                             ompt_data_t *next_data)
{
    struct task *prior = task_of(prior_data), *next = task_of(next_data);

    /* A worker whose share has ended may still be given tasks. */
    if (next) {
        corering_adapter_idle = next->is_worker && !next->is_running;
        gomp_taskloop_name = next->taskloop;
    }
    if (status == ompt_task_complete || status == ompt_task_cancel || status == ompt_task_detach) {
        if (!prior || !prior->id)
            return;
        if (prior->is_running)
            record_task_finish(prior->name, prior->id);
        else
            cr_track_step(prior->name, prior->id, CR_DESTROY);
        free_task(prior_data);
    } else if (status == ompt_task_switch || status == ompt_task_yield) {
        if (next && next->id && !next->is_running) {
            cr_track_step(next->name, next->id, next->has_run ? CR_RESUME : CR_RUN);
            next->is_running = next->has_run = true;
        } else if (prior && prior->id && prior->is_running && prior != next) {
            cr_track_step(prior->name, prior->id, CR_SUSPEND);
            prior->is_running = false;
        }
    }
}

/* ---- Locks ---- */

static THREAD_LOCAL cr_name lock_wait;

static bool is_lock(ompt_mutex_t kind, enum lock_type *type)
{
    *type = kind == ompt_mutex_critical    ? CRITICAL
            : kind == ompt_mutex_nest_lock ? NEST_LOCK
                                           : SIMPLE_LOCK;
    return !gomp_testing_lock && (*type != SIMPLE_LOCK || kind == ompt_mutex_lock);
}

static void on_mutex_acquire(ompt_mutex_t kind, unsigned hint, unsigned implementation,
                             ompt_wait_id_t lock, const void *call)
{
    enum lock_type type;

    (void)hint, (void)implementation;
    if (kind == ompt_mutex_ordered)
        cr_begin(ORDERED_NAME);
    else if (is_lock(kind, &type))
        lock_wait = record_lock_request(type, (const void *)lock, in_program(call));
}

static void on_mutex_acquired(ompt_mutex_t kind, ompt_wait_id_t lock, const void *call)
{
    enum lock_type type;

    (void)call;
    if (kind == ompt_mutex_ordered)
        cr_end(ORDERED_NAME);
    else if (is_lock(kind, &type))
        record_lock_acquired(type, (const void *)lock, lock_wait);
    lock_wait = NULL;
}

static void on_mutex_released(ompt_mutex_t kind, ompt_wait_id_t lock, const void *call)
{
    enum lock_type type;

    (void)call;
    if (is_lock(kind, &type))
        record_lock_release(type, (const void *)lock);
}

/* Stands in for the two above when a thread already has the lock. */
static void on_nest_lock(ompt_scope_endpoint_t endpoint, ompt_wait_id_t lock, const void *call)
{
    (endpoint == ompt_scope_begin ? on_mutex_acquired : on_mutex_released)(ompt_mutex_nest_lock,
                                                                           lock, call);
}

/* ---- The tool ---- */

static int initialize(ompt_function_lookup_t look_up, int device, ompt_data_t *tool)
{
    static const struct {
        ompt_callbacks_t event;
        void *function;
    } callbacks[] = {
        {ompt_callback_parallel_begin, on_parallel_begin},
        {ompt_callback_parallel_end, on_parallel_end},
        {ompt_callback_implicit_task, on_implicit_task},
        {ompt_callback_work, on_work},
        {ompt_callback_sync_region_wait, on_wait},
        {ompt_callback_task_create, on_task_create},
        {ompt_callback_dependences, on_dependences},
        {ompt_callback_task_schedule, on_task_schedule},
        {ompt_callback_mutex_acquire, on_mutex_acquire},
        {ompt_callback_mutex_acquired, on_mutex_acquired},
        {ompt_callback_mutex_released, on_mutex_released},
        {ompt_callback_nest_lock, on_nest_lock},
    };
    ompt_set_callback_t set_callback = (ompt_set_callback_t)look_up("ompt_set_callback");

    (void)device, (void)tool;
    runtime_object = loaded_holding((void *)look_up);
    for (size_t i = 0; set_callback && i < COUNT(callbacks); i++)
        set_callback(callbacks[i].event, (ompt_callback_t)callbacks[i].function);
    return set_callback != NULL;
}

static void finalize(ompt_data_t *tool)
{
    (void)tool;
}

/* The runtime would go on to these. Under ThreadSanitizer it loads Archer, without which a correct
 * program is full of false races. */
static bool is_other_tool_due(void)
{
    const char *libraries = getenv("OMP_TOOL_LIBRARIES");

    return (libraries && *libraries) || needed_anywhere("__tsan_init", NULL);
}

/* A runtime takes one tool, and the program's own goes first. */
WRAPPER(ompt_start_tool_result_t *, ompt_start_tool, (unsigned version, const char *runtime))
{
    static ompt_start_tool_result_t tool = {.initialize = initialize, .finalize = finalize};

    __auto_type next = (__typeof__(&wrap_ompt_start_tool))next_ompt_start_tool.function;
    ompt_start_tool_result_t *other = next ? next(version, runtime) : NULL;

    if (!other && !is_other_tool_due())
        return cr_attached() ? &tool : NULL;
    cr_notice("OpenMP is not recorded: LLVM's runtime takes one tool, and the program has another");
    return other;
}
