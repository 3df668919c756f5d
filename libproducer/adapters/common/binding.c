/*
 * A library loaded with RTLD_DEEPBIND prefers what it needs itself, such as the C library, to all
 * that is preloaded. Its references are bound to the adapters afterwards.
 *
 * dlopen() is not wrapped for this, since it searches by who calls it, and returns only after the
 * constructors. Instead every object's _init() calls __gmon_start__, the hook of gprof, if anyone
 * defines it. The loader's lock is held then, or the program has yet to start.
 */
#include "libproducer/adapters/common/binding.h"

#include <errno.h>

#include "libproducer/adapters/common/adapter.h"
#include "libproducer/adapters/common/ranges.h"

#define MEET "corering_adapter_meet"

static const struct link_map *own_object(void)
{
    return loaded_holding((void *)own_object);
}

bool binding_is_adapter(const struct link_map *object)
{
    return object && loaded_symbol(object, MEET, NULL);
}

/* Every library refers to this, never lazily. So where that leads tells how it was loaded. */
WRAPPER(void, __cxa_finalize, (void *library))
{
    NEXT(__cxa_finalize)(library);
    ranges_forget();
}

static const struct link_map *wrapped_defining(const struct link_map *first, const char *symbol,
                                               const char *version)
{
    while (binding_is_adapter(first = loaded_defining(first, symbol, version)))
        first = first->l_next;
    return first;
}

/* The function that the adapters pass the call on to. */
static void *wrapped_function(const char *symbol, const char *version)
{
    return loaded_address(wrapped_defining(own_object(), symbol, version), symbol, version);
}

static bool shows_deep_binding(const struct loaded_reference *reference)
{
    return !reference->is_call && loaded_same_name(reference->symbol, "__cxa_finalize") &&
           *reference->word == wrapped_function(reference->symbol, NULL);
}

static bool is_deeply_bound(const struct link_map *object)
{
    return loaded_visit_references(object, shows_deep_binding);
}

/* Before glibc 2.34, libc and libpthread both define such functions as write(). Either will do. */
static bool are_twins(const struct link_map *one, const struct link_map *other)
{
    const char *libc = "gnu_get_libc_version", *libpthread = "__pthread_get_minstack";

    return one && other && one != other &&
           ((loaded_symbol(one, libc, NULL) && loaded_symbol(other, libpthread, NULL)) ||
            (loaded_symbol(one, libpthread, NULL) && loaded_symbol(other, libc, NULL)));
}

void *binding_target(const struct loaded_reference *reference)
{
    if (!reference->is_call || loaded_holding(*reference->word) != reference->object)
        return *reference->word;

    const char *symbol = reference->symbol, *version = loaded_version(reference);
    const struct link_map *first = wrapped_defining(_r_debug.r_map, symbol, version);
    const struct link_map *second = first ? wrapped_defining(first->l_next, symbol, version) : NULL;

    if (are_twins(first, second))
        second = wrapped_defining(second->l_next, symbol, version);
    /* The loader does not tell in which order it searches for such an object. */
    if (second && is_deeply_bound(reference->object))
        return NULL;
    return loaded_address(first, symbol, version);
}

static void *own_wrapper(const struct loaded_reference *reference)
{
    return loaded_address(own_object(), reference->symbol, loaded_version(reference));
}

static bool passes_by(const struct loaded_reference *reference)
{
    return own_wrapper(reference) && !shows_deep_binding(reference) &&
           !binding_is_adapter(loaded_holding(*reference->word));
}

/* A function of the library's own choice, such as another malloc(), must stay its choice. */
static bool bind_to_adapter(const struct loaded_reference *reference)
{
    if (!passes_by(reference))
        return false;

    void *target = binding_target(reference);
    void *wrapped = wrapped_function(reference->symbol, loaded_version(reference));

    if (target && (target == wrapped || are_twins(loaded_holding(target), loaded_holding(wrapped))))
        loaded_store(reference->object, reference->word, own_wrapper(reference));
    return false;
}

static bool report_passing_by(const struct loaded_reference *reference)
{
    if (!passes_by(reference))
        return false;

    /* What libcorering stands in for too, such as syscall(), is never recorded. */
    const struct link_map *library = loaded_defining(_r_debug.r_map, "cr_attached", NULL);

    if (library && loaded_symbol(library, reference->symbol, NULL))
        return false;
    adapter_notice("calls of %.80s and the like are not recorded in %.300s: it was loaded with "
                   "RTLD_DEEPBIND, and may use another than the program's",
                   reference->symbol, reference->object->l_name);
    return true;
}

/* Code that tests a weak symbol, to learn whether a library such as MPI is there, must not take an
 * adapter for that library. The two hooks are there to be found. */
static bool hide_from_probe(const struct loaded_reference *reference)
{
    const char *symbol = reference->symbol;

    if (!reference->is_call && loaded_is_optional(reference) && *reference->word &&
        !loaded_same_name(symbol, "__gmon_start__") &&
        !loaded_same_name(symbol, "ompt_start_tool") &&
        binding_is_adapter(loaded_holding(*reference->word)) &&
        !wrapped_defining(_r_debug.r_map, symbol, loaded_version(reference)))
        loaded_store(reference->object, reference->word, NULL);
    return false;
}

static void hide_from_probes(const struct link_map *object)
{
    if (!binding_is_adapter(object))
        loaded_visit_references(object, hide_from_probe);
}

/* Each adapter passes it on to the next. */
DEFINE_AS(void, corering_adapter_meet, (const struct link_map *object))
{
    __typeof__(&wrap_corering_adapter_meet) next =
        loaded_address(loaded_defining(own_object()->l_next, MEET, NULL), MEET, NULL);

    ranges_forget();
    if (is_deeply_bound(object)) {
        loaded_visit_references(object, bind_to_adapter);
        loaded_visit_references(object, report_passing_by);
    }
    if (adapter_meet)
        adapter_meet(object);
    if (next)
        next(object);
}

DEFINE_AS(void, __gmon_start__, (void))
{
    int error = errno;

    ranges_forget();

    const struct link_map *object = loaded_holding(__builtin_return_address(0));

    if (object) {
        hide_from_probes(object);
        wrap_corering_adapter_meet(object);
    }
    errno = error;
}

/* A program that is built for gprof has the hook itself, and its libraries may call that one too.
 * Only the first adapter acts on this. */
__attribute__((constructor)) static void do_without_hook(void)
{
    const struct link_map *object = _r_debug.r_map;

    if (loaded_defining(object, MEET, NULL) != own_object())
        return;
    hide_from_probes(object);
    if (loaded_defining(object, "__gmon_start__", NULL) == own_object())
        return;
    while ((object = object->l_next))
        hide_from_probes(object);
    cr_notice("the program is built with -pg, so the calls of any library that it loads with "
              "RTLD_DEEPBIND are not recorded");
}
