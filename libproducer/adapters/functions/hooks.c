/* --trace functions: a span for every call of code compiled with -finstrument-functions. */
#include <unistd.h>

#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/functions/frames.h"
#include "libproducer/adapters/functions/namesakes.h"

/* For arm64, Clang's __builtin_dwarf_cfa() is only the frame pointer. */
#if defined(__clang__) && defined(__aarch64__)
#define CALLERS_SP ((uintptr_t)__builtin_sponentry())
#else
#define CALLERS_SP ((uintptr_t)__builtin_dwarf_cfa())
#endif

static _Atomic bool started;

__attribute__((constructor)) static void start(void)
{
    started = true;
}

/* Other libraries' constructors may come before ours. The dynamic loader may even call an
 * instrumented malloc() before the C library has an environment. */
static bool may_name(void)
{
    if (!started && !loaded_is_relocated())
        return false;
    atomic_signal_fence(memory_order_seq_cst);
    return (started || environ) && !adapter_is_busy() && cr_attached();
}

/* Until then there are no frames, and thread-local variables may not be there either. */
static _Atomic bool has_named;

/* The first call says where the function is, which is what addr2line needs. */
static void enter_unknown(struct frame *frame)
{
    if (!may_name())
        return;

    bool is_shared = namesakes_share(frame->function);
    const void *function = is_shared ? namesake_at(frame->function, frame->site) : frame->function;
    const struct link_map *object = loaded_holding(function);

    has_named = true;
    frame->name = cr_intern_function(function);
    code_remember((uintptr_t)(is_shared ? frame->site : function), frame->name);
    if (frame->name && frames_push(frame))
        EMIT(BEGIN, frame->name, "object:text offset:address", {.text = code_path(object)},
             {.u = (uintptr_t)function - (object ? object->l_addr : 0)});
}

/* `name` is NULL where the first look has not found it. */
static __attribute__((noinline)) void enter_slowly(const void *function, const void *caller,
                                                   uintptr_t sp, const void *site, cr_name name)
{
    struct frame frame = {sp, function, caller, site, name};

    if (!name)
        frame.name = code_recall((uintptr_t)function) ?: code_recall((uintptr_t)site);
    if (!frame.name)
        enter_unknown(&frame);
    else if ((!name && frames_push_quickly(frame)) || frames_push(&frame))
        cr_begin(frame.name);
}

DEFINE_AS(void, __cyg_profile_func_enter, (void *function, void *caller))
{
    cr_name name = code_recall_within((uintptr_t)function, 1);
    uintptr_t sp = CALLERS_SP;
    const void *site = __builtin_return_address(0);

    if (name && frames_push_quickly((struct frame){sp, function, caller, site, name}))
        cr_begin(name);
    else
        enter_slowly(function, caller, sp, site, name);
}

DEFINE_AS(void, __cyg_profile_func_exit, (void *function, void *caller))
{
    (void)caller;
    if (!atomic_load_explicit(&has_named, memory_order_relaxed))
        return;

    cr_name name = frames_pop_quickly(function, CALLERS_SP);

    if (name)
        cr_end(name);
    else
        frames_return(function, CALLERS_SP);
}
