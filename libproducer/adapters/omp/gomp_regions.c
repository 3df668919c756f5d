/* GCC's entry points for parallel regions, loops, sections and barriers. */
#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/omp/closing.h"
#include "libproducer/adapters/omp/gomp.h"

typedef unsigned long long ull;

static THREAD_LOCAL struct gomp_scope innermost;
THREAD_LOCAL const void *gomp_passed_call;

struct gomp_scope *gomp_scope(void)
{
    return &innermost;
}

struct gomp_scope gomp_enter(struct gomp_scope scope)
{
    struct gomp_scope outer = innermost;

    innermost = scope;
    return outer;
}

void gomp_leave(struct gomp_scope outer)
{
    depend_free(innermost.children);
    innermost = outer;
}

/* ---- Barriers ---- */

static void end_workshare(void)
{
    cr_end(gomp_scope()->workshare);
    gomp_scope()->workshare = NULL;
}

static cr_name begin_barrier(const struct runtime *runtime, bool ends_workshare)
{
    if (runtime->has_ompt)
        return NULL;
    if (ends_workshare)
        end_workshare();
    return record_barrier_begin(ends_workshare ? IMPLICIT_BARRIER_NAME : BARRIER_NAME,
                                gomp_scope()->region);
}

#define BARRIERS(symbol, ends_workshare)                                                           \
    OMP_WRAPPER(void, symbol, (void))                                                              \
    {                                                                                              \
        const struct runtime *runtime = runtime_for(CALLER);                                       \
        cr_name name = begin_barrier(runtime, ends_workshare);                                     \
                                                                                                   \
        REAL(runtime, symbol)();                                                                   \
        cr_end(name);                                                                              \
    }                                                                                              \
    OMP_WRAPPER(bool, symbol##_cancel, (void))                                                     \
    {                                                                                              \
        const struct runtime *runtime = runtime_for(CALLER);                                       \
        cr_name name = begin_barrier(runtime, ends_workshare);                                     \
        bool cancelled = REAL(runtime, symbol##_cancel)();                                         \
                                                                                                   \
        cr_end(name);                                                                              \
        return cancelled;                                                                          \
    }

#define NOWAIT(symbol)                                                                             \
    OMP_WRAPPER(void, symbol, (void))                                                              \
    {                                                                                              \
        end_workshare();                                                                           \
        REAL(runtime_for(CALLER), symbol)();                                                       \
    }

/* clang-format off */
BARRIERS(GOMP_barrier, false)
BARRIERS(GOMP_loop_end, true)
BARRIERS(GOMP_sections_end, true)
NOWAIT(GOMP_loop_end_nowait)
NOWAIT(GOMP_sections_end_nowait)
/* clang-format on */

/* ---- Regions ---- */

RUNTIME_USES(omp_get_num_threads);
RUNTIME_USES(omp_get_thread_num);
RUNTIME_USES(omp_get_level);
#define ASK(runtime, symbol) (((int (*)(void))RUNTIME_FUNCTION(runtime, symbol))())

struct region {
    void *reductions; /* GOMP_parallel_reductions() reads the first word of the data. */
    gomp_body *body;
    void *data;
    const struct runtime *runtime;
    uint64_t id;
    cr_name name;
    cr_name workshare;
    unsigned members; /* For the first thread alone. */
};

static struct region new_region(const struct runtime *runtime, gomp_body *body, void *data,
                                enum construct combined, const void *call)
{
    return (struct region){
        .body = body,
        .data = data,
        .runtime = runtime,
        .id = record_new_region(),
        .name = record_site(PARALLEL, (void *)body, call),
        .workshare = combined == PARALLEL ? NULL : record_site(combined, (void *)body, call),
    };
}

static bool is_worker(const struct region *region)
{
    return ASK(region->runtime, omp_get_thread_num) != 0;
}

/* Returns the outer scope. */
static struct gomp_scope begin_share(struct region *region)
{
    unsigned members = ASK(region->runtime, omp_get_num_threads);

    if (is_worker(region))
        closing_catch_up();
    else
        region->members = members;
    record_share_begin(region->name, region->id, members);
    cr_begin(region->workshare);
    return gomp_enter((struct gomp_scope){.runtime = region->runtime,
                                          .object = loaded_holding((void *)region->body),
                                          .region = region->id,
                                          .workshare = region->workshare});
}

/* From here the thread goes into libgomp's closing barrier, where it may still run tasks. */
static void reach_closing_barrier(const struct region *region, struct gomp_scope outer)
{
    end_workshare();
    gomp_leave(outer);
    if (is_worker(region))
        closing_hold(region->name, region->id);
    else
        record_barrier_begin(IMPLICIT_BARRIER_NAME, region->id);
}

static void end_region(const struct region *region)
{
    if (region->members > 1)
        closing_release(region->id);
    cr_end(IMPLICIT_BARRIER_NAME);
    record_share_end(region->name, false);
}

static void run_share(void *given)
{
    struct region *region = given;
    struct gomp_scope outer = begin_share(region);

    region->body(region->data);
    reach_closing_barrier(region, outer);
}

#define REGION(symbol, combined, parameters, arguments)                                            \
    OMP_WRAPPER(void, symbol, (gomp_body * body, void *data, unsigned threads, LIST parameters))   \
    {                                                                                              \
        const struct runtime *runtime = runtime_for((void *)body);                                 \
                                                                                                   \
        if (gomp_passes_on(runtime, CALLER))                                                       \
            return REAL(runtime, symbol)(body, data, threads, LIST arguments);                     \
                                                                                                   \
        struct region region = new_region(runtime, body, data, combined, CALLER);                  \
                                                                                                   \
        REAL(runtime, symbol)(run_share, &region, threads, LIST arguments);                        \
        end_region(&region);                                                                       \
    }
#define CHUNKED_REGION(schedule)                                                                   \
    REGION(GOMP_parallel_loop_##schedule, LOOP,                                                    \
           (long start, long end, long step, long chunk, unsigned flags),                          \
           (start, end, step, chunk, flags))
#define RUNTIME_REGION(schedule)                                                                   \
    REGION(GOMP_parallel_loop_##schedule, LOOP, (long start, long end, long step, unsigned flags), \
           (start, end, step, flags))

/* clang-format off */
REGION(GOMP_parallel, PARALLEL, (unsigned flags), (flags))
REGION(GOMP_parallel_sections, SECTIONS, (unsigned count, unsigned flags), (count, flags))
CHUNKED_REGION(static)
CHUNKED_REGION(dynamic)
CHUNKED_REGION(guided)
CHUNKED_REGION(nonmonotonic_dynamic)
CHUNKED_REGION(nonmonotonic_guided)
RUNTIME_REGION(runtime)
RUNTIME_REGION(nonmonotonic_runtime)
RUNTIME_REGION(maybe_nonmonotonic_runtime)
/* clang-format on */

OMP_WRAPPER(unsigned, GOMP_parallel_reductions,
            (gomp_body * body, void *data, unsigned threads, unsigned flags))
{
    const struct runtime *runtime = runtime_for((void *)body);

    if (gomp_passes_on(runtime, CALLER))
        return REAL(runtime, GOMP_parallel_reductions)(body, data, threads, flags);

    struct region region = new_region(runtime, body, data, PARALLEL, CALLER);

    region.reductions = *(void **)data;
    threads = REAL(runtime, GOMP_parallel_reductions)(run_share, &region, threads, flags);
    end_region(&region);
    return threads;
}

/* Before GCC 4.9, the program itself ran the first thread's share, between two calls. */
static THREAD_LOCAL struct split_region {
    struct region region;
    struct gomp_scope outer_scope;
    int level;
    struct split_region *outer;
} * split_region;

OMP_WRAPPER(void, GOMP_parallel_start, (gomp_body * body, void *data, unsigned threads))
{
    const struct runtime *runtime = runtime_for((void *)body);
    struct split_region *split =
        gomp_passes_on(runtime, CALLER) ? NULL : adapter_allocate(sizeof *split);

    if (!split)
        return REAL(runtime, GOMP_parallel_start)(body, data, threads);
    split->region = new_region(runtime, body, data, PARALLEL, CALLER);
    split->outer = split_region;
    split_region = split;
    REAL(runtime, GOMP_parallel_start)(run_share, &split->region, threads);
    split->level = ASK(runtime, omp_get_level);
    split->outer_scope = begin_share(&split->region);
}

OMP_WRAPPER(void, GOMP_parallel_end, (void))
{
    const struct runtime *runtime = runtime_for(CALLER);
    struct split_region *split = split_region;

    /* It also ends the combined forms, whose start is not wrapped. */
    if (!split || split->region.runtime != runtime || split->level != ASK(runtime, omp_get_level))
        return REAL(runtime, GOMP_parallel_end)();
    reach_closing_barrier(&split->region, split->outer_scope);
    REAL(runtime, GOMP_parallel_end)();
    end_region(&split->region);
    split_region = split->outer;
    adapter_release(split);
}

/* ---- Loops and sections ---- */

static const struct runtime *begin_workshare(enum construct construct, const void *call)
{
    const struct runtime *runtime = runtime_for(call);

    if (!gomp_passes_on(runtime, call)) {
        end_workshare();
        gomp_scope()->workshare = record_site(construct, NULL, call);
        cr_begin(gomp_scope()->workshare);
    }
    return runtime;
}

#define WORKSHARE(result, symbol, construct, parameters, arguments)                                \
    OMP_WRAPPER(result, symbol, parameters)                                                        \
    {                                                                                              \
        return REAL(begin_workshare(construct, CALLER), symbol)(LIST arguments);                   \
    }

/* Each loop has a form for long and one for unsigned long long. In the lists, `type` is either. */
#define LOOPS(schedule, parameters, arguments)                                                     \
    WORKSHARE(bool, GOMP_loop_##schedule, LOOP,                                                    \
              (long start, long end, long step, parameters(long)), (start, end, step, arguments))  \
    WORKSHARE(bool, GOMP_loop_ull_##schedule, LOOP,                                                \
              (bool up, ull start, ull end, ull step, parameters(ull)),                            \
              (up, start, end, step, arguments))
#define DOACROSS_LOOPS(schedule, parameters, arguments)                                            \
    WORKSHARE(bool, GOMP_loop_doacross_##schedule, LOOP,                                           \
              (unsigned rank, void *counts, parameters(long)), (rank, counts, arguments))          \
    WORKSHARE(bool, GOMP_loop_ull_doacross_##schedule, LOOP,                                       \
              (unsigned rank, void *counts, parameters(ull)), (rank, counts, arguments))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define UNCHUNKED(type) void *first, void *last
#define CHUNKED(type) type chunk, void *first, void *last
#define GENERAL(type)                                                                              \
    long schedule, type chunk, void *first, void *last, void *reductions, void *memory
/* NOLINTEND(bugprone-macro-parentheses) */
#define UNCHUNKED_ARGUMENTS first, last
#define CHUNKED_ARGUMENTS chunk, first, last
#define GENERAL_ARGUMENTS schedule, chunk, first, last, reductions, memory

/* clang-format off */
LOOPS(static_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(dynamic_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(guided_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(nonmonotonic_dynamic_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(nonmonotonic_guided_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(ordered_static_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(ordered_dynamic_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(ordered_guided_start, CHUNKED, CHUNKED_ARGUMENTS)
LOOPS(runtime_start, UNCHUNKED, UNCHUNKED_ARGUMENTS)
LOOPS(nonmonotonic_runtime_start, UNCHUNKED, UNCHUNKED_ARGUMENTS)
LOOPS(maybe_nonmonotonic_runtime_start, UNCHUNKED, UNCHUNKED_ARGUMENTS)
LOOPS(ordered_runtime_start, UNCHUNKED, UNCHUNKED_ARGUMENTS)
LOOPS(start, GENERAL, GENERAL_ARGUMENTS)
LOOPS(ordered_start, GENERAL, GENERAL_ARGUMENTS)
DOACROSS_LOOPS(static_start, CHUNKED, CHUNKED_ARGUMENTS)
DOACROSS_LOOPS(dynamic_start, CHUNKED, CHUNKED_ARGUMENTS)
DOACROSS_LOOPS(guided_start, CHUNKED, CHUNKED_ARGUMENTS)
DOACROSS_LOOPS(runtime_start, UNCHUNKED, UNCHUNKED_ARGUMENTS)
DOACROSS_LOOPS(start, GENERAL, GENERAL_ARGUMENTS)
WORKSHARE(unsigned, GOMP_sections_start, SECTIONS, (unsigned count), (count))
WORKSHARE(unsigned, GOMP_sections2_start, SECTIONS,
          (unsigned count, void *reductions, void *memory), (count, reductions, memory))
/* clang-format on */
