#include "libproducer/adapters/common/adapter.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* Volatile, since compilers assume that malloc() reads none of the program's variables. */
THREAD_LOCAL volatile unsigned corering_adapter_busy;
THREAD_LOCAL bool corering_adapter_idle;

/* The linker provides these. Every adapter has at least one WRAPPER. */
extern struct adapter_next __start_adapter_nexts[] __attribute__((visibility("hidden")));
extern struct adapter_next __stop_adapter_nexts[] __attribute__((visibility("hidden")));

struct adapter_work adapter_work_begin(void)
{
    struct adapter_work work = {.error = errno};

    corering_adapter_busy++;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &work.cancel_state);
    return work;
}

void adapter_work_end(struct adapter_work work)
{
    corering_adapter_busy--;
    pthread_setcancelstate(work.cancel_state, NULL);
    errno = work.error;
}

void *adapter_allocate(size_t size)
{
    int error = errno;

    corering_adapter_busy++;

    void *block = malloc(size);

    corering_adapter_busy--;
    errno = error;
    return block;
}

void adapter_release(void *block)
{
    corering_adapter_busy++;
    free(block);
    corering_adapter_busy--;
}

void *adapter_look_up(struct adapter_next *next)
{
    int error = errno;

    corering_adapter_busy++;

    void *function = dlsym(RTLD_NEXT, next->symbol);

    if (!function)
        dlerror(); /* Or the program would find our failure there. */
    atomic_store_explicit(&next->function, function, memory_order_relaxed);
    corering_adapter_busy--;
    errno = error;
    return function;
}

__attribute__((constructor(101))) void adapter_look_up_all(void)
{
    for (struct adapter_next *next = __start_adapter_nexts; next < __stop_adapter_nexts; next++)
        adapter_next(next);
}

cr_name adapter_intern(struct adapter_name *name)
{
    if (!cr_attached())
        return NULL;

    cr_name interned = cr_intern(name->text);

    if (name->activity != CR_UNCLASSIFIED)
        cr_classify(interned, name->activity);
    /* [name] Pairs with the load in adapter_name(). */
    atomic_store_explicit(&name->interned, interned, memory_order_release);
    return interned;
}

void adapter_emit(struct adapter_kind *kind, cr_name name, const cr_arg *args, unsigned count)
{
    /* [kind] Pairs with the store below: the kind comes with its description. */
    cr_kind defined = atomic_load_explicit(&kind->defined, memory_order_acquire);

    /* Reading PAPI counters at a span calls read() and malloc(). */
    corering_adapter_busy++;
    if (!defined) {
        defined = cr_define(kind->shape, kind->fields);
        /* [kind] Pairs with the load above. */
        atomic_store_explicit(&kind->defined, defined, memory_order_release);
    }
    cr_emit(defined, name, args, count);
    corering_adapter_busy--;
}
