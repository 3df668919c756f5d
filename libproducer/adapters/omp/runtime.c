#include "libproducer/adapters/omp/runtime.h"

#include <dlfcn.h>
#include <string.h>

#include "libproducer/adapters/common/binding.h"
#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/common/needed.h"
#include "libproducer/adapters/omp/gomp.h"

#define CALLER_CACHE_BITS 3
#define SAMPLE "omp_get_thread_num" /* Every runtime has it, and it is not wrapped. */

extern const char *const __stop_omp_functions[] __attribute__((visibility("hidden")));

/* Never freed. A runtime that is loaded again at another address gets another. */
static struct known_runtime {
    struct runtime runtime;
    const struct link_map *object;
    const void *sample;
    struct known_runtime *earlier;
} * _Atomic latest_known;

static const struct runtime *_Atomic linked_runtime; /* Loaded at the start, so all bind to it. */

static THREAD_LOCAL struct caller {
    const struct link_map *object;
    const struct runtime *runtime;
    unsigned generation;
} callers[1u << CALLER_CACHE_BITS];

static size_t function_count(void)
{
    size_t count = ((uintptr_t)__stop_omp_functions - (uintptr_t)__start_omp_functions) /
                   sizeof *__start_omp_functions;

    return count < RUNTIME_MAX_FUNCTIONS ? count : RUNTIME_MAX_FUNCTIONS;
}

static const struct runtime *runtime_in(const struct link_map *object)
{
    const void *sample = loaded_address(object, SAMPLE, NULL);

    if (!sample)
        return NULL;
    /* [known runtime] Pairs with the exchange below: the entry is complete. */
    for (struct known_runtime *known = latest_known; known; known = known->earlier) {
        if (known->object == object && known->sample == sample)
            return &known->runtime;
    }

    struct known_runtime *known = adapter_allocate(sizeof *known);

    if (!known)
        return NULL;
    *known = (struct known_runtime){.object = object, .sample = sample};
    for (size_t i = 0; i < function_count(); i++)
        known->runtime.functions[i] = loaded_address(object, __start_omp_functions[i], NULL);
    known->runtime.has_ompt = loaded_address(object, "__kmpc_fork_call", NULL);
    /* [known runtime] Pairs with the load above. */
    while (!atomic_compare_exchange_weak(&latest_known, &known->earlier, known))
        continue;
    return &known->runtime;
}

static THREAD_LOCAL const struct link_map *bound_runtime;

static bool find_bound_runtime(const struct loaded_reference *reference)
{
    const char *symbol = reference->symbol;

    if (strncmp(symbol, "omp_get_", 8) != 0 && strncmp(symbol, "omp_init_", 9) != 0 &&
        strncmp(symbol, "GOMP_", 5) != 0 && strncmp(symbol, "__kmpc_", 7) != 0)
        return false;
    bound_runtime = loaded_holding(*reference->word);
    return bound_runtime && bound_runtime != reference->object &&
           !binding_is_adapter(bound_runtime);
}

/* Only the loader knows which of several runtimes came with RTLD_GLOBAL, and so goes first. */
static const struct link_map *global_runtime(void)
{
    struct adapter_work work = adapter_work_begin();
    const void *sample = dlsym(RTLD_NEXT, SAMPLE);

    adapter_work_end(work);
    return loaded_holding(sample);
}

/* Wrapped calls must go where the object's other calls go, or every thread would think itself
 * alone. */
static const struct runtime *find_runtime(const struct link_map *object)
{
    const struct runtime *bound =
        loaded_visit_references(object, find_bound_runtime) ? runtime_in(bound_runtime) : NULL;

    if (bound)
        return bound;

    const struct link_map *first = needed_anywhere(SAMPLE, NULL);

    if (!needed_anywhere(SAMPLE, first))
        return runtime_in(first);
    return runtime_in(global_runtime() ?: needed_by(object, SAMPLE));
}

/* For a tail call, which returns to an object that knows nothing of OpenMP. */
static const struct runtime *any_runtime(void)
{
    static const struct runtime none = {.has_ompt = true};

    if (gomp_scope()->runtime)
        return gomp_scope()->runtime;
    for (struct known_runtime *known = latest_known; known; known = known->earlier) {
        if (loaded_holding(known->sample) == known->object)
            return &known->runtime;
    }
    return runtime_in(needed_anywhere(SAMPLE, NULL)) ?: &none;
}

const struct runtime *runtime_for(const void *code)
{
    const struct runtime *runtime = linked_runtime;

    if (runtime)
        return runtime;

    const struct link_map *object = loaded_holding(code);

    if (!object || object == loaded_holding(&linked_runtime))
        return any_runtime();

    struct caller *caller = &callers[adapter_hash((uintptr_t)object, CALLER_CACHE_BITS)];
    unsigned generation = code_generation;

    if (object == gomp_scope()->object)
        return gomp_scope()->runtime;
    if (caller->object != object || caller->generation != generation)
        *caller = (struct caller){object, find_runtime(object), generation};
    return caller->runtime ? caller->runtime : any_runtime();
}

/* By RTLD_NEXT, since other preloaded libraries may stand between the adapter and the runtime. */
__attribute__((constructor)) static void find_linked_runtime(void)
{
    static struct runtime linked;
    const struct link_map *object = needed_anywhere(SAMPLE, NULL) ? global_runtime() : NULL;

    if (!object)
        return;

    struct adapter_work work = adapter_work_begin();

    for (size_t i = 0; i < function_count(); i++)
        linked.functions[i] = dlsym(RTLD_NEXT, __start_omp_functions[i]);
    linked.has_ompt = loaded_address(object, "__kmpc_fork_call", NULL);
    linked_runtime = &linked;
    adapter_work_end(work);
}
