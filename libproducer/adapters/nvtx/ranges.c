#include "libproducer/adapters/nvtx/ranges.h"

#include <pthread.h>

#include "libproducer/adapters/nvtx/thread_names.h"

enum { MAX_DEPTH = 256, MAX_STARTED = 1 << 16, MAX_PROBES = 64 };

/* ---- Events ---- */

/* clang-format off */
#define KINDS(shape) {                                                \
    [PAYLOAD_NONE] = {shape, CR_FIELDS_RANGE, NULL},                  \
    [PAYLOAD_UINT] = {shape, CR_FIELDS_RANGE " payload:uint", NULL},  \
    [PAYLOAD_INT] = {shape, CR_FIELDS_RANGE " payload:int", NULL},    \
    [PAYLOAD_FLOAT] = {shape, CR_FIELDS_RANGE " payload:float", NULL}}
/* clang-format on */

static struct adapter_kind marks[] = KINDS(CR_SHAPE_MARK), begins[] = KINDS(CR_SHAPE_BEGIN),
                           intervals[] = KINDS(CR_SHAPE_INTERVAL);

static void emit(struct adapter_kind *kinds, const struct annotation *annotation)
{
    thread_names_take();
    adapter_emit(&kinds[annotation->type], annotation->name,
                 (cr_arg[]){{.u = annotation->category}, annotation->payload},
                 1 + (annotation->type != PAYLOAD_NONE));
}

void ranges_mark(struct annotation annotation)
{
    emit(marks, &annotation);
}

/* ---- Push and pop ---- */

struct stack {
    unsigned depth, hidden; /* The second counts ranges beyond MAX_DEPTH. */
    struct pushed {
        nvtxDomainHandle_t domain;
        int level;
        struct annotation annotation;
    } ranges[MAX_DEPTH];
};

/* On the heap, since thread-local storage is taken from the stack of every thread. */
static THREAD_LOCAL struct stack *own_stack;
static pthread_key_t stack_key;
static bool has_stack_key;

static void free_stack(void *stack)
{
    own_stack = NULL;
    adapter_release(stack);
}

static void make_stack_key(void)
{
    has_stack_key = pthread_key_create(&stack_key, free_stack) == 0;
}

static struct stack *make_stack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct adapter_work work = adapter_work_begin();

    pthread_once(&once, make_stack_key);
    own_stack = adapter_allocate(sizeof *own_stack);
    if (own_stack)
        own_stack->depth = own_stack->hidden = 0;
    if (has_stack_key)
        pthread_setspecific(stack_key, own_stack);
    adapter_work_end(work);
    return own_stack;
}

static struct pushed *innermost(struct stack *stack, nvtxDomainHandle_t domain)
{
    for (unsigned i = stack->depth; i-- > 0;) {
        if (stack->ranges[i].domain == domain)
            return &stack->ranges[i];
    }
    return NULL;
}

int ranges_push(nvtxDomainHandle_t domain, struct annotation annotation)
{
    struct stack *stack = own_stack ? own_stack : make_stack();

    if (!stack)
        return NVTX_NO_PUSH_POP_TRACKING;
    if (stack->depth == MAX_DEPTH) {
        NOTICE_ONCE("NVTX ranges that nest more than 256 deep are left out");
        return (int)(MAX_DEPTH + stack->hidden++);
    }

    const struct pushed *outer = innermost(stack, domain);
    const int level = outer ? outer->level + 1 : 0;
    stack->ranges[stack->depth++] = (struct pushed){domain, level, annotation};
    emit(begins, &annotation);
    return level;
}

int ranges_pop(nvtxDomainHandle_t domain)
{
    struct stack *stack = own_stack;

    if (stack && stack->hidden)
        return (int)(MAX_DEPTH + --stack->hidden);

    struct pushed *range = stack ? innermost(stack, domain) : NULL;
    if (!range)
        return -1;

    /* Each domain has a stack of its own, but spans nest. So later ranges of other domains are
     * cut in two here. */
    const int level = range->level;
    for (unsigned i = stack->depth--; i-- > (unsigned)(range - stack->ranges);)
        cr_end(stack->ranges[i].annotation.name);
    for (; range < stack->ranges + stack->depth; range++) {
        *range = range[1];
        emit(begins, &range->annotation);
    }
    return level;
}

/* ---- Start and end ---- */

#define CHANGING UINT64_MAX

static struct started {
    _Atomic uint64_t id; /* 0 if it is free. */
    cr_time at;
    struct annotation annotation;
} started[MAX_STARTED];

nvtxRangeId_t ranges_start(struct annotation annotation)
{
    static _Atomic uint64_t last_id;

    for (int probe = 0; probe < MAX_PROBES; probe++) {
        const uint64_t id = atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1;
        struct started *range = &started[id % MAX_STARTED];

        /* [free] Pairs with the store in ranges_end(), which has read the place by then. */
        if (!atomic_compare_exchange_strong(&range->id, &(uint64_t){0}, CHANGING))
            continue;
        range->annotation = annotation;
        range->at = cr_now();
        /* [open] Pairs with the exchange in ranges_end(). */
        atomic_store_explicit(&range->id, id, memory_order_release);
        return id;
    }
    NOTICE_ONCE("too many NVTX ranges were started and not ended, so some are left out");
    return 0;
}

void ranges_end(nvtxRangeId_t id)
{
    struct started *range = &started[id % MAX_STARTED];

    /* [open] Pairs with the store in ranges_start(). */
    if (id == 0 || id == CHANGING || !atomic_compare_exchange_strong(&range->id, &id, CHANGING))
        return;

    const struct annotation *annotation = &range->annotation;
    thread_names_take();
    adapter_emit(&intervals[annotation->type], annotation->name,
                 (cr_arg[]){{0},
                            {.u = range->at},
                            {.u = cr_now()},
                            {.u = annotation->category},
                            annotation->payload},
                 4 + (annotation->type != PAYLOAD_NONE));
    /* [free] Pairs with the exchange in ranges_start(). */
    atomic_store_explicit(&range->id, 0, memory_order_release);
}
