/* What adapters share: standing in for a library's function, and recording without recursion. */
#ifndef ADAPTERS_COMMON_ADAPTER_H
#define ADAPTERS_COMMON_ADAPTER_H

#include <corering.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "libproducer/adapters/common/shapes.h"

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define CALLER __builtin_return_address(0)
#define LIST(...) __VA_ARGS__ /* Takes the parentheses off a list. */

/* Nonzero while this thread does the tracer's own work, which no adapter records. Every adapter
 * defines it, and the dynamic loader binds them all to the first. */
extern EXPORT THREAD_LOCAL volatile unsigned corering_adapter_busy;

void adapter_notice_return_from_vfork(void);

static inline bool adapter_is_busy(void)
{
    if (__builtin_expect(!corering_adapter_busy, 1))
        return false;
    adapter_notice_return_from_vfork();
    return corering_adapter_busy;
}

/* Shared in the same way. Set from a vfork() until the parent is noticed to be back. */
extern EXPORT THREAD_LOCAL volatile pid_t corering_adapter_vfork_parent;

/* Shared in the same way. An OpenMP worker that sleeps between regions is idle, not waiting. */
extern EXPORT THREAD_LOCAL bool corering_adapter_idle;

/* Brackets work that calls into the C library or the dynamic loader: keeps errno and what
 * dlerror() has to say, and holds cancellation off. */
struct adapter_work {
    int error;
    int cancel_state;
    unsigned depth;
    void *loader_error;
};

struct adapter_work adapter_work_begin(void);
void adapter_work_end(struct adapter_work work);

/* malloc() and free(), out of sight of adapters and sanitizers. */
void *adapter_allocate(size_t size);
void adapter_release(void *block);

/* ---- Wrappers ---- */

/* Defines wrap_SYMBOL, exported as SYMBOL. Its own C name keeps it clear of the inline and
 * redirected declarations in the system's headers. */
#define DEFINE_AS(result, symbol, parameters)                                                      \
    EXPORT result wrap_##symbol parameters __asm__(#symbol);                                       \
    result wrap_##symbol parameters

struct adapter_next {
    const char *symbol;
    void *_Atomic function;
};

/* As DEFINE_AS, and NEXT(symbol) is then the function that it hides. These are all looked up when
 * the adapter loads, since dlsym() takes a lock and is not for signal handlers. */
#define WRAPPER(result, symbol, parameters)                                                        \
    USES_NEXT(symbol);                                                                             \
    DEFINE_AS(result, symbol, parameters)
#define NEXT(symbol) ((__typeof__(&wrap_##symbol))adapter_next(&next_##symbol))

/* For a function that is not wrapped, but called in the place of one that is. By its name it might
 * reach a sanitizer in the executable, which has already seen the wrapped call. */
#define USES_NEXT(symbol)                                                                          \
    static struct adapter_next next_##symbol                                                       \
        __attribute__((section("adapter_nexts"), used)) = {#symbol, NULL}
#define NEXT_UNWRAPPED(symbol) ((__typeof__(&(symbol)))adapter_next(&next_##symbol))

void *adapter_look_up(struct adapter_next *next);
void adapter_look_up_all(void);

static inline void *adapter_next(struct adapter_next *next)
{
    void *function = atomic_load_explicit(&next->function, memory_order_relaxed);

    return function ? function : adapter_look_up(next);
}

/* ---- Events ---- */

struct adapter_name {
    const char *text;
    enum cr_activity activity;
    _Atomic cr_name interned;
};

cr_name adapter_intern(struct adapter_name *name);

static inline cr_name adapter_name(struct adapter_name *name)
{
    /* [name] Pairs with the store in adapter_intern(): the name comes with its session. */
    cr_name interned = atomic_load_explicit(&name->interned, memory_order_acquire);

    return interned ? interned : adapter_intern(name);
}

static inline cr_name adapter_name_if_on(struct adapter_name *name)
{
    if (adapter_is_busy())
        return NULL;

    cr_name interned = adapter_name(name);

    return cr_enabled(interned) ? interned : NULL;
}

/* Whether PAPI counters are read at the spans of a name. */
static inline bool adapter_is_counted(cr_name name)
{
    return name && __atomic_load_n(&name->state, __ATOMIC_RELAXED) == CR_NAME_COUNTED;
}

#define NAME_SITE(look_up, text, activity)                                                         \
    ({                                                                                             \
        static struct adapter_name name_here = {text, activity, NULL};                             \
        look_up(&name_here);                                                                       \
    })

/* The classified name for a literal. The second is NULL where the call is not to be recorded. */
#define NAME(text, activity) NAME_SITE(adapter_name, text, activity)
#define NAME_IF_ON(text, activity) NAME_SITE(adapter_name_if_on, text, activity)

struct adapter_kind {
    enum cr_shape shape;
    const char *fields;
    _Atomic cr_kind defined;
};

cr_kind adapter_define(struct adapter_kind *kind);

static inline void adapter_emit(struct adapter_kind *kind, cr_name name, const cr_arg *args,
                                unsigned count)
{
    /* [kind] Pairs with the store in adapter_define(): the kind comes with its description. */
    cr_kind defined = atomic_load_explicit(&kind->defined, memory_order_acquire);

    cr_emit(defined ? defined : adapter_define(kind), name, args, count);
}

/* Records nothing for a null name. The values are initializers of cr_arg. */
#define EMIT(shape, name, fields, ...)                                                             \
    do {                                                                                           \
        static struct adapter_kind kind_here = {CR_SHAPE_##shape, fields, NULL};                   \
        cr_name name_given = (name);                                                               \
        if (name_given) {                                                                          \
            const cr_arg args_given[] = {__VA_ARGS__};                                             \
            adapter_emit(&kind_here, name_given, args_given, COUNT(args_given));                   \
        }                                                                                          \
    } while (0)

/* cr_notice() with a format. */
void adapter_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Once in a process. Safe in a signal handler. */
#define NOTICE_ONCE(text)                                                                          \
    do {                                                                                           \
        static atomic_flag told = ATOMIC_FLAG_INIT;                                                \
        if (!atomic_flag_test_and_set_explicit(&told, memory_order_relaxed))                       \
            cr_notice(text);                                                                       \
    } while (0)

/* Fibonacci hashing: the top `bits` bits depend on all of the key. */
static inline size_t adapter_hash(uint64_t key, unsigned bits)
{
    return key * 0x9e3779b97f4a7c15u >> (64 - bits);
}

#endif
