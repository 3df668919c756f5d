/* --trace functions: a span for every call of code compiled with -finstrument-functions. */
#include <unistd.h>

#include "libproducer/adapters/common/code.h"

static _Atomic bool started;

__attribute__((constructor)) static void start(void)
{
    started = true;
}

/* Other libraries' constructors may come before ours. The dynamic loader may even call an
 * instrumented malloc() before the C library has an environment. */
static bool may_name(void)
{
    return (started || environ) && !adapter_is_busy() && cr_attached();
}

static cr_name name_function(const void *function)
{
    struct adapter_work work = adapter_work_begin();
    char text[CR_MAX_NAME_BYTES + 2]; /* Over the limit, so that cr_intern() marks the cut. */

    if (!code_function(function, text, sizeof text))
        code_offset(function, text, sizeof text);

    cr_name name = cr_intern(text);

    code_remember((uintptr_t)function, name);
    adapter_work_end(work);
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
