#include "libproducer/adapters/omp/runtime.h"

#include <dlfcn.h>
#include <string.h>

#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/omp/gomp.h"

#define MAX_RUNTIMES 32
#define CALLER_CACHE_BITS 3

extern const char *const __stop_omp_functions[] __attribute__((visibility("hidden")));

static struct known_runtime {
    struct runtime runtime;
    const struct link_map *_Atomic object; /* Set last. */
} known[MAX_RUNTIMES];
static _Atomic unsigned known_count;

static const struct runtime *_Atomic linked_runtime; /* Loaded at the start, so all bind to it. */
static const struct runtime *_Atomic latest_runtime;

static THREAD_LOCAL struct caller {
    const struct link_map *object;
    const struct runtime *runtime;
    unsigned generation;
} callers[1u << CALLER_CACHE_BITS];

static bool is_own(const struct link_map *object)
{
    return object == code_object(&known_count);
}

static void *look_up(void *library, const char *symbol)
{
    void *function = dlsym(library, symbol);

    return function && !is_own(code_object(function)) ? function : NULL;
}

/* `library` is a handle, or RTLD_NEXT. Returns NULL if it leads to no runtime. */
static const struct runtime *runtime_in(void *library)
{
    void *sample = look_up(library, "omp_get_thread_num");
    const struct link_map *object = code_object(sample ? sample : look_up(library, "omp_set_lock"));

    if (!object)
        return NULL;
    for (unsigned i = 0; i < MAX_RUNTIMES; i++) {
        if (known[i].object == object)
            return &known[i].runtime;
    }

    unsigned index = known_count++;

    if (index >= MAX_RUNTIMES)
        return NULL;

    struct runtime *runtime = &known[index].runtime;
    size_t count = ((uintptr_t)__stop_omp_functions - (uintptr_t)__start_omp_functions) /
                   sizeof *__start_omp_functions;

    for (size_t i = 0; i < count && i < RUNTIME_MAX_FUNCTIONS; i++)
        runtime->functions[i] = look_up(library, __start_omp_functions[i]);
    runtime->has_ompt = code_object(look_up(library, "__kmpc_fork_call")) == object;
    /* The addresses must stay good. */
    dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    known[index].object = object;
    return runtime;
}

/* The object itself, or one that it needs. */
static const struct runtime *runtime_below(const struct link_map *object)
{
    void *library = *object->l_name ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    const struct runtime *runtime = library ? runtime_in(library) : NULL;

    if (library)
        code_close_quietly(library);
    return runtime;
}

static uintptr_t dynamic_value(const struct link_map *object, int tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* The loader adds the base to these, unless the section is read-only. */
static const void *dynamic_table(const struct link_map *object, int tag)
{
    uintptr_t value = dynamic_value(object, tag);

    return (const void *)(value && value < object->l_addr ? value + object->l_addr : value);
}

/* Where the loader has bound the object's calls that are not wrapped, such as omp_get_thread_num.
 * Wrapped calls must go to the same runtime, or every thread would think itself alone. */
static const struct link_map *bound_runtime(const struct link_map *object, int table, int size)
{
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *strings = dynamic_table(object, DT_STRTAB);
    const ElfW(Rela) *relocations = dynamic_table(object, table);
    size_t count = dynamic_value(object, size) / sizeof *relocations;

    for (size_t i = 0; symbols && strings && relocations && i < count; i++) {
        const char *name = strings + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;

        if (strncmp(name, "omp_get_", 8) != 0 && strncmp(name, "omp_init_", 9) != 0 &&
            strncmp(name, "GOMP_", 5) != 0)
            continue;

        const struct link_map *target =
            code_object(*(void **)(object->l_addr + relocations[i].r_offset));

        if (target && target != object && !is_own(target))
            return target;
    }
    return NULL;
}

static const struct runtime *find_runtime(const struct link_map *object)
{
    struct adapter_work work = adapter_work_begin();
    const struct link_map *bound = bound_runtime(object, DT_JMPREL, DT_PLTRELSZ);

    if (!bound)
        bound = bound_runtime(object, DT_RELA, DT_RELASZ);

    const struct runtime *runtime = bound ? runtime_below(bound) : NULL;

    /* Nothing is bound yet, so search as the loader will. */
    if (!runtime)
        runtime = runtime_in(RTLD_NEXT);
    if (!runtime)
        runtime = runtime_below(object);
    if (runtime)
        latest_runtime = runtime;
    dlerror();
    adapter_work_end(work);
    return runtime;
}

/* For a tail call, which returns to an object that knows nothing of OpenMP. */
static const struct runtime *any_runtime(void)
{
    static const struct runtime none = {.has_ompt = true};

    if (gomp_scope()->runtime)
        return gomp_scope()->runtime;
    for (struct link_map *object = _r_debug.r_map; object && !latest_runtime;
         object = object->l_next)
        find_runtime(object);

    const struct runtime *runtime = latest_runtime;

    return runtime ? runtime : &none;
}

const struct runtime *runtime_for(const void *code)
{
    const struct runtime *runtime = linked_runtime;

    if (runtime)
        return runtime;

    const struct link_map *object = code_object(code);

    if (!object || is_own(object))
        return any_runtime();

    struct caller *caller = &callers[adapter_hash((uintptr_t)object, CALLER_CACHE_BITS)];
    unsigned generation = code_generation;

    /* Searching takes the loader's lock. A library's constructor runs with it held, and would wait
     * for ever on a worker that needed it. */
    if (object == gomp_scope()->object)
        return gomp_scope()->runtime;
    if (caller->object != object || caller->generation != generation)
        *caller = (struct caller){object, find_runtime(object), generation};
    return caller->runtime ? caller->runtime : any_runtime();
}

__attribute__((constructor)) static void find_linked_runtime(void)
{
    struct adapter_work work = adapter_work_begin();

    linked_runtime = runtime_in(RTLD_NEXT);
    dlerror();
    adapter_work_end(work);
}
