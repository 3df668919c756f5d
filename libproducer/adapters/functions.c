/* --trace functions: a span for every call of code compiled with -finstrument-functions. */
#include <unistd.h>

#include "libproducer/adapters/common/code.h"

static _Atomic bool started;

__attribute__((constructor)) static void start(void)
{
    started = true;
}

/* The loader runs a library's ifunc resolvers before it has relocated this one. Until then, no
 * symbol of another object and no thread-local variable can be used. */
static bool is_relocated(void)
{
    static const void *const volatile own_address = (const void *)&own_address;

    return own_address == &own_address;
}

/* Other libraries' constructors may come before ours. The dynamic loader may even call an
 * instrumented malloc() before the C library has an environment. */
static bool may_name(void)
{
    if (!started && !is_relocated())
        return false;
    atomic_signal_fence(memory_order_seq_cst);
    return (started || environ) && !adapter_is_busy() && cr_attached();
}

static cr_name name_function(const void *function)
{
    cr_name name = cr_intern_function(function);

    code_remember((uintptr_t)function, name);
    return name;
}

/* The first call says where the function is, which is what addr2line needs. */
static __attribute__((noinline, cold)) void enter_unknown(const void *function)
{
    if (!may_name())
        return;

    const struct link_map *object = code_object(function);

    EMIT(BEGIN, name_function(function), "object:text offset:address", {.text = code_path(object)},
         {.u = (uintptr_t)function - (object ? object->l_addr : 0)});
}

static __attribute__((noinline, cold)) void leave_unknown(const void *function)
{
    if (may_name())
        cr_end(name_function(function));
}

DEFINE_AS(void, __cyg_profile_func_enter, (void *function, void *caller))
{
    cr_name name = code_recall((uintptr_t)function);

    (void)caller;
    if (name)
        cr_begin(name);
    else
        enter_unknown(function);
}

DEFINE_AS(void, __cyg_profile_func_exit, (void *function, void *caller))
{
    cr_name name = code_recall((uintptr_t)function);

    (void)caller;
    if (name)
        cr_end(name);
    else
        leave_unknown(function);
}
