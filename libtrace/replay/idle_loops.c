#include "libtrace/replay/idle_loops.h"

#include <string.h>

#include "libtrace/include/arrays.h"
#include "libtrace/include/name_glob.h"

enum reach {
    ITSELF,     /* With the C library, and with code of its own object that has no symbol. */
    WITH_CALLS, /* With all that it calls, so it must never run the program's work. */
};

/* The innermost frame that matches decides, by the first row. Globs are separated by spaces, and
 * a function without a symbol is called OBJECT+0xOFFSET. */
static const struct rule {
    const char *objects; /* File names; NULL for any. */
    const char *functions;
    enum replay_part part;
    enum reach reach;
    const char *caller; /* NULL for any. */
} rules[] = {
    /* MPI. Programs call its clock in their own loops. */
    {NULL, "MPI_Wti* PMPI_Wti* mpi_wti* pmpi_wti* ompi_wti*", REPLAY_WORK, WITH_CALLS, NULL},
    {NULL,
     "MPI_Test* PMPI_Test* MPI_I*probe PMPI_I*probe MPI_Win_test PMPI_Win_test "
     "MPI_Request_get_status PMPI_Request_get_status corering_mpi_Test* corering_mpi_I*probe",
     REPLAY_POLLING, WITH_CALLS, NULL},
    {NULL,
     "MPI_Init* PMPI_Init* MPI_Finalize PMPI_Finalize MPI_Pack* PMPI_Pack* MPI_Unpack* "
     "PMPI_Unpack* MPI_Type_* PMPI_Type_* MPI_File_* PMPI_File_*",
     REPLAY_OVERHEAD, WITH_CALLS, NULL},
    {NULL, "MPI_[A-Z][a-z]* PMPI_[A-Z][a-z]*", REPLAY_SPINNING, WITH_CALLS, NULL},
    /* MPI's entry points are often lost to a tail call. */
    {"libmpi.so* libmpich*.so* libmpi_*.so* libopen-pal.so* mca_*.so libuc[ptsm].so* libfabric.so*",
     "*", REPLAY_SPINNING, ITSELF, NULL},

    /* The C library. */
    {NULL,
     "sched_yield __sched_yield __GI___sched_yield thrd_yield *pthread_*_trylock "
     "*pthread_rwlock_try* *sem_trywait mtx_trylock",
     REPLAY_POLLING, WITH_CALLS, NULL},
    {NULL, "*pthread_spin_lock", REPLAY_SPINNING, WITH_CALLS, NULL},

    /* OpenMP. Distributions strip both runtimes, whose time is nearly all in waits. */
    {"libgomp*",
     "GOMP_loop_*_next GOMP_loop_*_start GOMP_task GOMP_taskloop* gomp_iter_* gomp_loop_*",
     REPLAY_OVERHEAD, ITSELF, NULL},
    {"libomp* libiomp*", "__kmpc_dispatch_* __kmp_dispatch_* __kmpc_omp_task __kmp*_task_alloc",
     REPLAY_OVERHEAD, ITSELF, NULL},
    {NULL, "omp_get_* __kmp_elapsed* __kmp_read_system_time", REPLAY_WORK, ITSELF, NULL},
    {NULL, "omp_test_lock* omp_test_nest_lock*", REPLAY_POLLING, ITSELF, NULL},
    {NULL,
     "gomp_*barrier_wait* gomp_mutex_lock_slow gomp_sem_wait_slow gomp_ptrlock_get_slow "
     "GOMP_barrier* GOMP_critical_* GOMP_ordered_start GOMP_doacross_*wait omp_set_*lock* "
     "*kmp_flag*wait* *__kmp_wait* __kmp_*barrier* __kmp_acquire_* __kmp_yield __kmpc_barrier "
     "__kmpc_critical*",
     REPLAY_SPINNING, ITSELF, NULL},
    {"libgomp* libomp* libiomp*", "*+0x*", REPLAY_SPINNING, ITSELF, NULL},

    /* TBB. */
    {NULL,
     "tbb::*receive_or_steal_task* tbb::*atomic_backoff* tbb::*spin_wait_* tbb::*machine_pause* "
     "tbb::*prolonged_pause*",
     REPLAY_SPINNING, ITSELF, NULL},
    {"libtbb.so*", "*+0x*", REPLAY_SPINNING, ITSELF, NULL},

    /* OpenBLAS. Its kernels may lack symbols too, but a thread does not start in them. */
    {NULL, "blas_thread_server exec_blas_async_wait", REPLAY_SPINNING, ITSELF, NULL},
    {"libopenblas*", "*+0x*", REPLAY_SPINNING, ITSELF, "start_thread libc.so*+0x*"},

    /* Rust. */
    {NULL,
     "*rayon_core::sleep::* *rayon_core::*find_work* *rayon_core::*WorkerThread*steal* "
     "*crossbeam_utils::backoff::* *crossbeam_deque::*::steal*",
     REPLAY_SPINNING, WITH_CALLS, NULL},
    {NULL, "*rayon_core::*wait_until_cold* *std::sys::*lock_contended*", REPLAY_SPINNING, ITSELF,
     NULL},

    /* Go. */
    {NULL,
     "runtime.find[Rr]unnable runtime.stealWork runtime.procyield* runtime.osyield* "
     "sync.runtime_doSpin",
     REPLAY_SPINNING, WITH_CALLS, NULL},
    {NULL, "runtime.Gosched runtime.gosched_m", REPLAY_POLLING, WITH_CALLS, NULL},
};

static const struct rule users_rule = {NULL, NULL, REPLAY_SPINNING, WITH_CALLS, NULL};

#define SYSTEM_OBJECTS "libc.so* libc-*.so libpthread* *vdso* libcorering*"

struct known_function {
    const struct rule *rule;
    bool is_known, is_system, lacks_symbol;
};

static bool matches(const char *globs, const char *separator, const char *text)
{
    g_auto(GStrv) list = g_strsplit(globs, separator, 0);

    for (char **glob = list; *glob; glob++) {
        if (name_matches(*glob, text))
            return true;
    }
    return false;
}

static const struct rule *find_rule(const struct trace_reader *reader,
                                    const struct trace_function *function)
{
    struct trace_summary summary;
    const char *last = "";

    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++) {
        const char *globs = trace_stream_at(reader, i)->idle_loops;

        if (!globs || !*globs || g_str_equal(globs, last))
            continue;
        if (matches(globs, "\n", function->name->text))
            return &users_rule;
        last = globs;
    }
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if ((!rule->objects || matches(rule->objects, " ", basename(function->object))) &&
            matches(rule->functions, " ", function->name->text))
            return rule;
    }
    return NULL;
}

static struct known_function look_up(struct idle_loops *loops, const struct trace_reader *reader,
                                     const struct trace_function *function)
{
    struct known_function *known =
        ELEMENT(loops->by_function, struct known_function, function->index);

    if (!known->is_known)
        *known = (struct known_function){find_rule(reader, function), true,
                                         matches(SYSTEM_OBJECTS, " ", basename(function->object)),
                                         strstr(function->name->text, "+0x") != NULL};
    return *known;
}

/* A rule for a whole object gives way to one for a function further out. */
static enum replay_part walk(struct idle_loops *loops, const struct trace_reader *reader,
                             const struct trace_call *call)
{
    enum replay_part by_object = REPLAY_WORK;
    const char *own_object = NULL;
    bool is_itself = true, is_innermost = true;

    for (; call; call = call->caller) {
        const struct known_function known = look_up(loops, reader, call->function);
        const struct rule *rule = known.rule;

        if (!known.is_system && own_object && strcmp(own_object, call->function->object) != 0)
            is_itself = false;
        if (rule && rule->reach == WITH_CALLS)
            return rule->part;
        if (rule && is_itself && rule->functions[strspn(rule->functions, "*+0x")])
            return rule->part;
        if (known.is_system)
            continue;
        if (rule && is_innermost &&
            (!rule->caller ||
             (call->caller && matches(rule->caller, " ", call->caller->function->name->text))))
            by_object = rule->part;
        is_innermost = false;
        own_object = call->function->object;
        is_itself &= known.lacks_symbol || call->kind == TRACE_FRAME_INLINED;
    }
    return by_object;
}

enum replay_part idle_loops_judge(struct idle_loops *loops, const struct trace_reader *reader,
                                  const struct trace_call *call)
{
    if (!loops->by_call) {
        loops->by_function = ZEROED_ARRAY(struct known_function);
        loops->by_call = ZEROED_ARRAY(uint8_t);
    }

    uint8_t *part = ELEMENT(loops->by_call, uint8_t, call->index);
    if (!*part)
        *part = walk(loops, reader, call);
    return *part;
}

void idle_loops_clear(struct idle_loops *loops)
{
    g_clear_pointer(&loops->by_function, g_array_unref);
    g_clear_pointer(&loops->by_call, g_array_unref);
}
