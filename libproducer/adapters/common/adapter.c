#include "libproducer/adapters/common/adapter.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "libproducer/adapters/common/calls.h"
#include "libproducer/adapters/common/loader_error.h"

/* Volatile, since compilers assume that malloc() reads none of the program's variables. */
THREAD_LOCAL volatile unsigned corering_adapter_busy;
THREAD_LOCAL bool corering_adapter_idle;

/* The linker provides these. Every adapter has at least one WRAPPER. */
extern struct adapter_next __start_adapter_nexts[] __attribute__((visibility("hidden")));
extern struct adapter_next __stop_adapter_nexts[] __attribute__((visibility("hidden")));

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void libc_free(void *block) __asm__("__libc_free");

static void abandon_work(const struct open_call *call)
{
    loader_error_put_back_in_haste((void *)call->subject);
    pthread_setcancelstate(call->number, NULL);
}

struct adapter_work adapter_work_begin(void)
{
    struct adapter_work work = {.error = errno};

    adapter_is_busy(); /* Notices the end of a vfork(), so that it is not part of what is kept. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &work.cancel_state);
    work.loader_error = loader_error_set_aside();
    work.depth = calls_open(abandon_work, work.loader_error, work.cancel_state);
    corering_adapter_busy++;
    return work;
}

void adapter_work_end(struct adapter_work work)
{
    loader_error_put_back(work.loader_error);
    corering_adapter_busy--;
    calls_drop(work.depth);
    pthread_setcancelstate(work.cancel_state, NULL);
    errno = work.error;
}

void *adapter_allocate(size_t size)
{
    int error = errno;
    void *block = libc_malloc(size);

    errno = error;
    return block;
}

void adapter_release(void *block)
{
    int error = errno;

    libc_free(block);
    errno = error;
}

/* Not as adapter work: a sanitizer that is still starting cannot take pthread_setcancelstate(). */
void *adapter_look_up(struct adapter_next *next)
{
    int error = errno;
    void *pending = loader_error_set_aside();

    corering_adapter_busy++;

    void *function = dlsym(RTLD_NEXT, next->symbol);

    if (!function)
        dlerror(); /* Or the program would find our failure there. */
    atomic_store_explicit(&next->function, function, memory_order_relaxed);
    loader_error_put_back(pending);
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

cr_kind adapter_define(struct adapter_kind *kind)
{
    cr_kind defined = cr_define(kind->shape, kind->fields);

    /* [kind] Pairs with the load in adapter_emit(). */
    atomic_store_explicit(&kind->defined, defined, memory_order_release);
    return defined;
}

void adapter_notice(const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cr_notice(text);
}
